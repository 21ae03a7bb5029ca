import msgspec
import pytest

from events.errors import InputError
from subagent_worker.workspace.git import Origin


def test_a_run_starts_from_what_the_person_sees_and_leaves_it_alone(person, start):
    person.commit({"kept": "1", "edited": "1", "deleted": "1", ".gitignore": "*.log\n"})
    person.write({"edited": "2", "staged": "3", "né w/:odd*": "4", "forced.log": "5", "a.log": "6"})
    person.sh("rm deleted; git add -f staged forced.log")
    before = person.contents(with_git=True)
    run = start()
    assert run.agent().contents() == {k: v for k, v in person.contents().items() if k != "a.log"}
    assert person.contents(with_git=True) == before
    assert msgspec.json.decode(msgspec.json.encode(run.origin), type=Origin) == run.origin


def test_a_clean_repository_is_its_own_base_and_may_then_vanish(person, start):
    person.commit({"a": "1"}).sh("git tag -am v1 v1")
    head = person.commit({"a": "2"}).sh("git rev-parse HEAD")
    run = start()
    person.sh("rm -rf .git")
    assert run.base == run.origin.head == head
    assert run.agent().sh("git fsck; git describe").startswith("v1-1-")
    assert not run.repository.publish(run.base, "perennial/x")


@pytest.mark.parametrize(
    "setup",
    [
        "git clone -q ../source .; git checkout -q --detach",
        "git clone -q --depth 1 file://$PWD/../source .",
        "git clone -q --shared ../source .",
        "git clone -q --filter=blob:none file://$PWD/../source .",
        'git -C ../source worktree add -q -b linked "$PWD"',
        "git init -q; cp ../source/a .",
        "git init -q --object-format=sha256; cp ../source/a .; git add a; git commit -qm a",
    ],
)
def test_every_kind_of_repository_goes_the_whole_way(folder, start, setup):
    source = folder("source").commit({"a": "1\n"}).commit({"a": "2\n"})
    source.sh("git config uploadpack.allowFilter true")
    person = folder("with:colon")
    person.sh(setup)
    run = start(person.path)
    work = run.work("echo 3 >> a; git commit -qam mine; git log >/dev/null")
    assert run.repository.publish(work, "perennial/x")
    assert person.sh("git fsck >/dev/null; git show perennial/x:a") == "2\n3"
    run.repository.bundle([work], run.home / "bundle")
    run.repository.unbundle(run.home / "bundle", run.home / "imported")
    run.repository.apply(work)
    assert person.contents() == {"a": b"2\n3\n"}


@pytest.mark.parametrize("files", [{}, {"old": "1"}])
def test_a_plain_folder_works_even_when_empty(person, start, files):
    person.write(files)
    run = start()
    work = run.work("echo hi > new")
    assert not run.origin.is_repository
    assert not run.repository.publish(work, "perennial/x")
    run.repository.apply(work)
    assert set(person.contents(with_git=True)) == {*files, "new"}


def test_a_start_from_a_subdirectory_takes_the_whole_repository(person, start):
    person.commit({"top": "1"}).sh("mkdir -p sub/empty")
    run = start(person / "sub/empty")
    assert (run.origin.root, run.origin.subdirectory) == (str(person.path), "sub/empty")
    assert run.repository.files(run.base) == ["top"]
    assert (run.agent() / "sub/empty").is_dir()


def test_a_folder_that_its_repository_ignores_is_a_plain_one(person, start):
    person.commit({".gitignore": "scratch/\n"}).write({"scratch/a": "1"})
    run = start(person / "scratch")
    assert not run.origin.is_repository
    assert run.repository.files(run.base) == ["a"]


def test_a_missing_directory_is_refused(person, start):
    with pytest.raises(InputError, match="not a directory"):
        start(person / "missing")


def test_the_persons_hooks_signing_and_variables_play_no_part(person, home, start, monkeypatch):
    person.commit({"a": "1\n", ".gitattributes": "a text eol=crlf\n"}).write({"a": "2\n"})
    spy = home.write({"spy": f"#!/bin/sh\ntouch {home.path}/ran\n"}) / "spy"
    spy.chmod(0o755)
    for hook in ("reference-transaction", "post-index-change", "pre-commit", "post-checkout"):
        (person / f".git/hooks/{hook}").symlink_to(spy)
    settings = (
        f"[core]\nfsmonitor = {spy}\nautocrlf = true\n[commit]\ngpgSign = true\n"
        f"[gpg]\nprogram = {spy}\n"
    )
    home.write({".gitconfig": settings})  # With no identity.
    with monkeypatch.context() as patch:
        patch.setenv("GIT_DIR", "/nowhere")
        patch.setenv("GIT_INDEX_FILE", str(person / ".git/index"))
        run = start()
        agent = run.agent()
        assert (agent / "a").read_bytes() == b"2\n"
        work = agent.write({"a": "3\n"}).snapshot()
        assert run.repository.publish(work, "perennial/x")
        run.repository.apply(work)
    agent.sh("git commit -qam mine")
    assert (person / "a").read_bytes() == b"3\n"
    assert not (home / "ran").exists()


def test_the_persons_own_ignore_files_count(person, home, start):
    home.write({".config/git/ignore": "*.mine"})
    person.commit({"a": "1"}).write({".git/info/exclude": "notes", "notes": "", "x.mine": ""})
    run = start()
    assert run.repository.files(run.base) == ["a"]


@pytest.mark.parametrize("rules", ["", ".env*\n!.env.example\nconfig/\n", "!.env\n"])
def test_an_untracked_env_file_is_neither_captured_nor_shown(person, start, rules):
    person.commit({".gitignore": rules, ".env.example": "KEY="})
    person.write({".env": "secret", ".env.local": "secret", "config/.env": "secret"})
    assert set(start().agent().contents()) == {".gitignore", ".env.example"}


@pytest.mark.parametrize("rules", ["", "state/\n"])
def test_a_home_inside_the_directory_is_no_part_of_the_run(person, start, rules):
    person.commit({".gitignore": rules}).write({"state/home/password": "secret"})
    run = start(home=person / "state/home/run", exclude=[person / "state/home"])
    agent = run.agent()
    assert set(agent.contents()) == {".gitignore"}
    env = {"WORKBENCH": str(person / "state/home/run/workbench"), "PATH": str(agent / "bin")}
    assert agent.environment(env) == env


@pytest.mark.usefixtures("with_submodule")
def test_a_submodules_files_are_part_of_the_run(person, start):
    person.write({"lib/lib.py": "dirty\n"})
    assert start().agent().contents() == person.contents()


def test_a_capture_can_be_repeated_over_what_a_crash_left(person, start):
    person.commit({"a": "1"}).write({"b": "2"})
    first = start()
    (first.home / "repository/config").write_text("[cor")
    again = start(home=first.home)
    assert again.repository.files(again.base) == ["a", "b"]
