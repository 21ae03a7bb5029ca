import errno
import os
import tracemalloc

import pytest

from events.errors import InputError, ReportableError
from subagent_worker.workspace.git import FileChange, GitError, Repository, applying
from subagent_worker.workspace.git.patches import patch_lines
from subagent_worker.workspace.git.process import BIG_FILE_BYTES

LINES = "".join(f"{n}\n" for n in range(1, 21))
BRANCH = "perennial/x"


def replace_line(number, text, file="a"):
    return f"sed '{number}s/.*/{text}/' {file} > next; cat next > {file}; rm next"


@pytest.fixture
def run(person, start):
    person.commit({"a": LINES, "d/b": "b\n", "image": b"\0base", ".gitignore": "*.log\n"})
    return start()


def merge_both(run, first, second):
    head = run.repository.merge(run.base, run.base, run.work(first), "First")
    return head, run.repository.merge(head, run.base, run.work(second), "Second")


def test_side_by_side_work_becomes_one_commit_each(run):
    _, head = merge_both(run, replace_line(1, "one") + "; mv a moved", replace_line(20, "last"))
    copy = run.agent(head)
    assert (copy / "moved").read_text().split()[::19] == ["one", "last"]
    assert copy.sh("git log --format=%s").split() == ["Second", "First", "change"]


def test_work_that_is_merged_already_adds_no_commit(run):
    head, again = merge_both(run, "echo 1 > new", "echo 1 > new")
    assert again == head == run.repository.merge(head, head, head, "Nothing")


def test_the_original_tests_can_be_put_back(run):
    work = run.work("echo weak > a; rm d/b; touch d/c d2")
    assert run.changed(run.repository.with_originals(work, run.base, ["a", "d"])) == {"d2": "added"}
    assert run.repository.with_originals(work, run.base, []) == work


def test_a_diff_can_be_narrowed_or_summed_up(run):
    work = run.work("echo star > '*'; echo more >> a")
    assert b"+star" in run.repository.diff(run.base, work, ["*"])
    assert b"+more" not in run.repository.diff(run.base, work, ["*"])
    assert b"2 files changed" in run.repository.diff(run.base, work, stat=True)


def test_publishing_adds_only_the_branch(run, person):
    before = person.contents(with_git=True)
    first = run.work("touch one")
    second = run.work("touch two", first)
    assert run.repository.publish(first, BRANCH)
    lock = person.write({f".git/refs/heads/{BRANCH}.lock": ""}) / f".git/refs/heads/{BRANCH}.lock"
    os.utime(lock, (0, 0))  # As a crash left it.
    assert run.repository.publish(second, BRANCH)
    assert run.repository.publish(second, BRANCH)
    assert person.sh(f"git rev-parse {BRANCH}^{{tree}} {BRANCH}~2").split() == [
        run.repository.store.tree_of(second),
        run.base,
    ]
    after = person.contents(with_git=True)
    assert before.items() <= after.items()
    assert all("objects/" in path or path.endswith(BRANCH) for path in after.keys() - before.keys())


@pytest.mark.parametrize("more", ["", "git commit -q --allow-empty -m mine; git checkout -q -"])
def test_a_branch_that_the_person_took_over_is_left_alone(run, person, more):
    first = run.work("touch one")
    run.repository.publish(first, BRANCH)
    theirs = person.sh(f"git checkout -q {BRANCH}\n{more}\ngit rev-parse {BRANCH}")
    assert not run.repository.publish(run.work("touch two", first), BRANCH)
    assert person.sh(f"git rev-parse {BRANCH}") == theirs


@pytest.mark.usefixtures("with_submodule")
def test_a_submodule_is_published_as_a_link_until_it_is_edited(person, start):
    run = start()
    outside = run.work("echo b > a")
    assert run.repository.publish(outside, BRANCH)
    assert (
        person.sh(f"git diff --name-only HEAD {BRANCH}; git rev-list --count ..{BRANCH}") == "a\n1"
    )
    inside = run.work("echo two > lib/lib.py", outside)
    assert run.repository.publish(inside, BRANCH)
    assert person.sh(f"git show {BRANCH}:lib/lib.py {BRANCH}:lib/other.py") == "two\nother"
    run.repository.apply(inside)
    assert person.sh("git -C lib status --porcelain") == "M lib.py"


def test_sparse_and_converted_files_are_published_as_they_were(person, start):
    person.commit({"in/a": "1", "out/b": "1", "x.bat": "a\r\n", ".gitattributes": "*.bat eol=crlf"})
    person.sh("git sparse-checkout set in")
    run = start()
    assert run.agent().contents() == person.contents()
    run.repository.publish(run.work("echo 2 > in/a"), BRANCH)
    assert person.sh(f"git diff --name-only HEAD {BRANCH}") == "in/a"


@pytest.mark.parametrize(
    "command",
    [
        "echo 1 >> a; chmod +x a; rm -r d; mkdir -p x/y; echo 1 > x/y/z; ln -s a link",
        "rm -r a d; mkdir a; echo 1 > a/inner; echo 2 > d",
        "rm -r d image; ln -s . d; ln -s a image",
    ],
)
def test_applying_gives_the_runs_files_and_can_be_repeated(run, person, command):
    work = run.work(command)
    index = (person / ".git/index").read_bytes()
    assert run.repository.apply(work) == run.repository.changes(run.base, work)
    assert run.repository.apply(work) == []
    assert (person / ".git/index").read_bytes() == index
    listing = "find . -name .git -prune -o -print | sort; find . -name a -type f -perm -100"
    copy = run.agent(work)
    assert (person.contents(), person.sh(listing)) == (copy.contents(), copy.sh(listing))


def test_applying_merges_with_what_the_person_did_meanwhile(run, person):
    work = run.work(replace_line(1, "run"))
    person.sh(replace_line(20, "person") + "; chmod 700 a; touch mine")
    assert run.repository.apply(work) == [FileChange("a", "modified")]
    assert run.repository.apply(work) == []
    assert (person / "a").read_text().split()[::19] == ["run", "person"]
    assert (person / "a").stat().st_mode & 0o777 == 0o700
    run.repository.apply(run.work(replace_line(1, "again"), work), since=work)
    assert (person / "a").read_text().split()[::19] == ["again", "person"]


@pytest.mark.parametrize(
    ("the_run", "the_person", "named"),
    [
        (replace_line(1, "run"), replace_line(1, "person"), "a"),
        ("rm a", "echo more >> a", "a"),
        ("echo more >> a", "rm a", "a"),
        (r"printf '\0x' > image", r"printf '\0y' > image", "image"),
        ("echo run > new", "echo untracked > new", "new"),
        ("rm .gitignore; echo run > x.log", "echo ignored > x.log", "x.log"),
        ("rm -r d; echo file > d", "echo ignored > d/x.log", "d"),
        ("mkdir n; touch n/a", "touch n", "n/a"),
        ("mkdir n; touch n/a", "ln -s d n", "n/a"),
    ],
)
def test_a_conflict_is_named_and_nothing_is_applied(run, person, the_run, the_person, named):
    work = run.work(f"{the_run}; touch harmless")
    person.sh(the_person)
    before = person.contents()
    with pytest.raises(ReportableError, match=f"with yours in {named}\\."):
        run.repository.apply(work)
    assert person.contents() == before


def test_a_full_disk_leaves_the_persons_files_as_they_were(run, person, monkeypatch):
    work = run.work("rm d/b; echo 1 > a; echo 2 > z")
    before = person.contents()
    room = iter([True, False])

    def fsync(_):
        if not next(room):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(GitError) as caught:
        run.repository.apply(work)
    assert caught.value.disk_full
    assert person.contents() == before


@pytest.mark.parametrize("step", ["fsync", "unlink", "replace", "rmdir"])
def test_an_apply_that_was_killed_is_finished_by_the_next(run, person, step):
    work = run.work(replace_line(1, "run") + "; rm -r d; mkdir -p x/y; echo 1 > x/y/z; ln -s a l")
    person.sh(replace_line(20, "person"))
    if (child := os.fork()) == 0:
        setattr(os, step, lambda *_, **__: os._exit(9))
        try:
            run.repository.apply(work)
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9

    run.repository.apply(work)

    copy, listing = run.agent(work), "find . -name .git -prune -o -print | sort"
    copy.sh(replace_line(20, "person"))
    assert (person.contents(), person.sh(listing)) == (copy.contents(), copy.sh(listing))


def test_a_big_file_is_applied_and_compared_without_being_held_in_memory(run, person):
    size = BIG_FILE_BYTES + 1
    work = run.work(f"echo 1 > a; yes | head -c {size} > big")

    tracemalloc.start()
    assert len(run.repository.apply(work)) == 2 and run.repository.apply(work) == []
    patch = b"".join(patch_lines(run.repository.store, run.base, work))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < size / 8 and (person / "big").stat().st_size == size
    assert b"\n-20\n" in patch and patch.endswith(b"Binary files /dev/null and b/big differ\n")
    assert patch.count(b"diff --git") == 2


def test_a_file_that_is_too_big_to_merge_is_a_conflict(run, person, monkeypatch):
    work = run.work(replace_line(1, "run"))
    person.sh(replace_line(20, "person"))
    monkeypatch.setattr(applying, "BIG_FILE_BYTES", len(LINES))

    with pytest.raises(ReportableError, match=r"with yours in a\."):
        run.repository.apply(work)


def test_a_lost_object_is_named_and_nothing_is_applied(run, person):
    work = run.work("echo 1 > a; echo lost > z")
    oid, before = run.repository.store.entries(work)["z"].oid, person.contents()
    (run.repository.objects / oid[:2] / oid[2:]).unlink()

    with pytest.raises(GitError, match=f"{oid} .* is missing or damaged"):
        run.repository.apply(work)
    assert person.contents() == before


def test_a_bundle_carries_the_run_but_not_the_persons_history(person, start, tmp_path):
    person.commit({"old": "private"}).sh("git rm -q old")
    person.commit({"a": "1"})
    run = start()
    works = [run.work("touch one"), run.work("touch two")]
    run.repository.bundle(works, tmp_path / "bundle")
    Repository.unbundle(tmp_path / "bundle", tmp_path / "imported")
    run.repository = Repository(tmp_path / "imported", run.origin)
    copy = run.agent(run.repository.merge(works[0], run.base, works[1], "Both"))
    assert set(copy.contents()) == {"a", "one", "two"}
    assert copy.sh("git rev-list --count HEAD") == "3"


def test_a_damaged_or_unsafe_bundle_is_refused(run, folder, tmp_path):
    bundle = tmp_path / "bundle"
    unsafe = folder(run.repository.path).sh(
        f"git commit-tree -m x $(printf '040000 tree %s\\t.git\\n' $(git rev-parse {run.base}:d)"
        " | git mktree)"
    )
    run.repository.bundle([unsafe], bundle)
    with pytest.raises(GitError, match="hasDotgit"):
        Repository.unbundle(bundle, tmp_path / "unsafe")

    run.repository.bundle([], bundle)
    for content, error in [
        (bundle.read_bytes()[:-30], GitError),
        (b"\xffnonsense\n", InputError),
        (b'{"format": 2}\n', InputError),
    ]:
        bundle.write_bytes(content)
        with pytest.raises(error):
            Repository.unbundle(bundle, tmp_path / "damaged")
