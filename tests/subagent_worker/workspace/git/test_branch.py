"""The branch holds what the person's own git would have committed."""

import os

import pytest

from events.errors import ReportableError
from subagent_worker.workspace.git import Filters

BRANCH = "perennial/x"
SECRET = "the launch code"


def publish(run, work):
    assert run.repository.publish(work, BRANCH, Filters({"PATH": os.environ["PATH"]}))


def changed(person):
    return person.sh(f"git diff --name-only HEAD {BRANCH}").split()


def holds_in_plain_text(person, text):
    return person.sh(f"git cat-file --batch-all-objects --batch | grep -ac '{text}' || :") != "0"


@pytest.fixture(params=["git-crypt", "a script of the project's"])
def encrypted(request, person):
    person.sh("git init -q")
    if request.param == "git-crypt":
        person.sh("git-crypt init")
    else:
        person.sh("git config filter.git-crypt.clean 'sh tools/rot13.sh'")
    rules = {".gitattributes": "secret* filter=git-crypt\n", "tools/rot13.sh": "tr a-z n-za-m\n"}
    person.commit(rules | {"secret": SECRET, "a": "1\n"})
    assert not holds_in_plain_text(person, SECRET)


def test_an_untouched_encrypted_file_keeps_its_blob(person, encrypted, start):
    run = start()
    publish(run, run.work(f"grep '{SECRET}' secret > /dev/null && echo 2 > a"))
    assert changed(person) == ["a"] and not holds_in_plain_text(person, SECRET)


@pytest.mark.parametrize(
    "trick",
    [
        "true",
        "rm .gitattributes",
        "echo 'secret* -filter' > .gitattributes",
        "echo 'secret* filter=other' > .gitattributes",
        "echo 'touch ~/ran; cat' > tools/rot13.sh",
    ],
)
def test_no_agent_can_get_plain_text_past_a_filter(person, home, encrypted, start, trick):
    person.write({"secret": f"{SECRET}, not yet committed"})
    run = start()
    first = run.work(trick)
    work = run.work("""echo more >> secret; cp secret 'secret "né" [2]*'""", first)
    publish(run, work)
    publish(run, work)

    assert not holds_in_plain_text(person, SECRET) and not (home / "ran").exists()
    theirs = person.sh("echo more >> secret; git hash-object secret")
    assert person.sh(f"git rev-parse {BRANCH}:secret") == theirs


def test_a_filter_that_fails_or_may_not_run_publishes_nothing(person, encrypted, start):
    run = start()
    work = run.work("echo more >> secret")
    with pytest.raises(ReportableError, match="needs your git filter git-crypt"):
        run.repository.publish(work, BRANCH)
    person.sh("git config filter.git-crypt.clean false; git config filter.git-crypt.required no")
    with pytest.raises(ReportableError, match="filter"):
        publish(run, work)
    assert not holds_in_plain_text(person, SECRET)


def test_a_filter_that_never_gives_the_same_bytes_still_moves_the_branch_forward(person, start):
    person.sh("git init -q; git config filter.salt.clean 'head -c 9 /dev/urandom; cat'")
    person.commit({".gitattributes": "a filter=salt\n", "a": "1"})
    run = start()
    first = run.work("echo 2 > a")
    publish(run, first)
    publish(run, run.work("touch b", first))
    assert changed(person) == ["a", "b"]


def test_large_files_are_pointers_to_their_whole_content(person, start):
    person.sh("git init -q; git lfs install --local; git lfs track '*.bin'")
    person.commit({"kept.bin": "kept", "grown.bin": "small"})
    run = start()
    publish(run, run.work("seq 50000 > grown.bin; seq 9 > new.bin"))
    assert changed(person) == ["grown.bin", "new.bin"]
    assert person.sh(f"git show {BRANCH}:new.bin").startswith("version https://git-lfs")
    assert person.sh(f"git checkout -q {BRANCH}; tail -1 grown.bin") == "50000"


def test_one_edited_line_is_one_changed_line_whatever_the_line_endings_and_modes(person, start):
    person.commit({"a": "1\n2\n3\n", "b": "1\n", "dos": "1\r\n2\r\n"})
    person.sh("git config core.autocrlf true; git config core.fileMode false")
    person.sh("rm a b; git checkout -q .; chmod +x a b dos")
    run = start()
    publish(run, run.work("sed -i s/2/two/ a dos"))
    assert person.sh(f"git diff --numstat --summary HEAD {BRANCH}") == "1\t1\ta\n1\t1\tdos"


@pytest.mark.parametrize("flag", ["--skip-worktree", "--assume-unchanged"])
def test_a_file_that_the_persons_git_overlooks_stays_as_it_is(person, start, flag):
    person.commit({"local": "default\n", "a": "1"}).sh(f"git update-index {flag} local")
    person.write({"local": f"{SECRET}\n"})
    run = start()
    publish(run, run.work("echo more >> local; echo 2 > a"))
    assert changed(person) == ["a"] and run.origin.unwatched == ("local",)
    assert not holds_in_plain_text(person, SECRET)


def test_untracked_files_stay_off_the_branch_unless_the_run_changes_them(person, start):
    person.commit({"edited": "1", "a": "1"})
    person.write({"edited": "2", "staged": "", "notes": SECRET, "draft": "1", "undone": "1"})
    person.sh("git add staged")
    run = start()
    first = run.work("echo 2 > draft; echo 2 > undone")
    publish(run, run.work("printf 1 > undone", first))
    assert changed(person) == ["draft", "edited", "staged"]
    assert (run.origin.uncommitted, run.origin.untracked) == (
        ("edited", "staged"),
        ("draft", "notes", "undone"),
    )
    assert not holds_in_plain_text(person, SECRET)


def test_a_filter_that_opens_its_file_by_name_cannot_drop_the_work_in_silence(person, start):
    person.sh("git init -q; git config filter.rot.clean 'tr a-z n-za-m < %f'")
    person.commit({".gitattributes": "secret filter=rot\n", "secret": "old\n"})
    run = start()
    work = run.work("echo new > secret")
    with pytest.raises(ReportableError, match="filter"):
        publish(run, work)
    person.sh("git config filter.rot.clean 'echo %f; tr a-z n-za-m'")
    publish(run, work)
    assert person.sh(f"git show {BRANCH}:secret") == "secret\narj"


def test_a_nested_repositorys_filtered_file_is_not_published(person, folder, start):
    person.commit({"a": "1"})
    inner = folder(person / "infra")
    inner.sh("git init -q; git config filter.rot.clean 'tr a-z n-za-m'")
    inner.commit({".gitattributes": "secret filter=rot\n", "secret": SECRET})
    run = start()
    with pytest.raises(ReportableError, match="infra/secret needs the git filter rot"):
        publish(run, run.work("echo more >> infra/secret"))


def test_a_file_that_a_submodule_overlooks_stays_off_the_branch(person, with_submodule, start):
    person.write({"lib/other.py": SECRET}).sh("git -C lib update-index --skip-worktree other.py")
    run = start()
    publish(run, run.work("echo two > lib/lib.py"))
    assert person.sh(f"git show {BRANCH}:lib/lib.py") == "two"
    assert not holds_in_plain_text(person, SECRET)
