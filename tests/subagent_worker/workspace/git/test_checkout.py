import errno
import os

import pytest

from subagent_worker.workspace.git import Checkout, GitError


def test_no_work_is_dropped(person, start):
    person.commit({"gone": "1", "folder/a": "1", "file": "1", ".gitattributes": "* text=auto\n"})
    run = start()
    agent = run.agent().write({"dos.txt": "a\r\nb\r\n", "data.bin": bytes(range(256)), "run": ""})
    agent.write({os.fsdecode(b"caf\xe9\nname"): "odd", "src/build/mod.rs": "source"})
    agent.sh(
        """
        rm -r gone folder file; ln -s /etc folder; mkdir file; echo 1 > file/inner; chmod +x run
        ln -s missing dangling; mkfifo pipe
        git init -q nested; cd nested; echo 1 > a; git add a; git commit -qm a
        git init -q deeper; echo 2 > deeper/b
        """
    )
    copy = run.agent(agent.snapshot())
    assert copy.contents() == agent.contents()
    assert "nested/deeper/b" in copy.contents()
    assert os.access(copy / "run", os.X_OK)
    assert copy.sh("git status --porcelain") == ""


def test_an_unchanged_checkout_gives_its_base(person, start):
    person.commit({"a": "1"})
    run = start()
    assert run.work("touch a; git commit -q --allow-empty -m nothing") == run.base


def test_an_edit_of_the_same_size_in_the_same_second_is_seen(person, start):
    person.commit({"a": "0"})
    run = start()
    agent = run.agent()
    for digit in "123":
        assert f"+{digit}".encode() in run.repository.diff(
            run.base, agent.write({"a": digit}).snapshot()
        )


def test_generated_files_stay_out_and_what_may_be_work_is_reported(person, start):
    person.commit({"tracked.o": "1", "Makefile": "", ".gitignore": "*.csv\n!wanted.so\n"})
    run = start()
    agent = run.agent()
    caches = ["p/__pycache__/a.pyc", "node_modules/a/b.js", "a.o", ".perennial-1.tmp"]
    caches += ["env/pyvenv.cfg", ".pytest_cache/v"]
    agent.write(dict.fromkeys([*caches, "tracked.o", "wanted.so", "new/t.csv", "build/x"], "2"))
    agent.write({".env": "", "program": b"\x7fELF"}).sh("chmod +x program")
    assert run.changed(agent.snapshot()) == {"tracked.o": "modified", "wanted.so": "added"}
    assert agent.checkout.left_out() == [".env", "build/", "new/t.csv", "program"]


def test_a_rigged_git_directory_is_never_read(person, home, start):
    person.commit({"a": "1"})
    run = start()
    agent = run.agent().write({".gitattributes": "* filter=spy\n", "nested/b": "2"})
    rig = f"git config core.fsmonitor 'touch {home / 'ran'}'; git config filter.spy.clean false"
    agent.sh(f"{rig}; echo junk > .git/index; cd nested; git init -q; {rig}")
    work = agent.snapshot()
    agent.checkout.reset(work)
    assert set(run.changed(work)) == {".gitattributes", "nested/b"}
    assert agent.sh("git status --porcelain; find . -name .git") == "./.git"
    assert not (home / "ran").exists()


@pytest.mark.parametrize("clean", [True, False])
def test_a_reset_writes_through_no_symlink(person, folder, start, clean):
    person.commit({"web/a": "1", ".gitignore": "*.cfg\n"}).write({"web/local.cfg": "ignored"})
    outside = folder("outside").write({"a": "precious"})
    run = start()
    agent = run.agent()
    agent.sh(f"rm -rf web .git; ln -s {outside.path} web; ln -s {outside.path} .git")
    agent.checkout.reset(agent.snapshot(), clean=clean)
    agent.checkout.reset(run.base, clean=clean)
    agent.reset(run.base)
    assert outside.contents() == {"a": b"precious"}
    assert agent.contents() == person.contents()


def test_a_reused_checkout_holds_exactly_the_commit(person, start):
    person.commit({"same": "1", "edited": "1", "d/gone": "1", ".gitignore": "*.log\n"})
    run = start()
    agent = run.agent()
    untouched = (agent / "same").stat()
    agent.sh("echo 2 > edited; rm -r d; touch d new a.log; git stash -q; mkdir -p r/o; chmod 500 r")
    agent.write({"added": "1"}).snapshot()
    agent.sh("echo 2 > edited; rm added")
    (agent.checkout.fence / "index.lock").touch()
    agent.checkout.reset(run.base)
    assert agent.contents() == person.contents()
    assert agent.sh("git status --porcelain --ignored; git stash list") == ""
    assert (agent / "same").stat().st_mtime_ns == untouched.st_mtime_ns


def test_a_reset_can_keep_ignored_files(person, start):
    person.commit({".gitignore": "*.log\n"})
    run = start()
    agent = run.agent().write({"a.log": "", "a.o": "", "stray": ""})
    agent.checkout.reset(run.base, clean=False)
    assert set(agent.contents()) == {".gitignore", "a.log", "a.o"}


def test_a_renamed_fence_folder_shuts_its_owner_out(person, start):
    run = start()
    agent = run.agent().write({"only-copy": "work"})
    fence = agent.checkout.fence.rename(run.home / "successor")
    for attempt in (agent.snapshot, lambda: agent.checkout.reset(run.base)):
        with pytest.raises(GitError, match="another worker"):
            attempt()
    saved = Checkout(run.repository, agent.path, fence).snapshot(run.base, "Saved")
    assert run.changed(saved) == {"only-copy": "added"}
    assert not agent.checkout.fence.exists()


def test_a_snapshot_in_place_writes_nothing_there(person, folder, start):
    person.commit({"a": "1", ".gitignore": "*.cfg\n"}).write({".env": "secret", "x.cfg": ""})
    run = start()
    checkout = Checkout(run.repository, person.path, folder("fence").path)
    assert checkout.snapshot(run.base, "Nothing") == run.base
    before = person.write({"a": "2"}).contents(with_git=True)
    assert run.changed(checkout.snapshot(run.base, "Work")) == {"a": "modified"}
    with pytest.raises(GitError, match="never reset"):
        checkout.reset(run.base)
    assert person.contents(with_git=True) == before


def test_a_full_disk_is_told_from_other_failures(folder, start, monkeypatch):
    run = start()
    agent = run.agent()
    with pytest.raises(GitError) as unknown_commit:
        agent.checkout.reset("0" * 40)
    assert not unknown_commit.value.disk_full

    def no_space(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("shutil.copy2", no_space)
    with pytest.raises(GitError) as in_python:
        agent.checkout.reset(run.base)
    tools = folder("tools").write({"git": "#!/bin/sh\necho 'No space left' >&2; exit 128\n"})
    (tools / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tools.path))
    with pytest.raises(GitError) as in_git:
        agent.snapshot()
    assert in_python.value.disk_full
    assert in_git.value.disk_full
