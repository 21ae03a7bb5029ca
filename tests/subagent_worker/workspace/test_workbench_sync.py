"""Copies of the workbench, kept in step through a record such as the log holds."""

import subprocess
from itertools import count

import pytest

from events.store.home import RunFiles
from subagent_worker.workspace.workbench_sync import WorkbenchCopy


class Hosts:
    def __init__(self, folder):
        self.folder, self.record, self._positions = folder, {}, count(1)
        (folder / "blobs").mkdir()

    def run(self, host, command, epoch="first"):
        """Take what is new, run a command, record its changes, and return its output."""
        files = RunFiles(self.folder / host)
        files.blobs = RunFiles(self.folder).blobs
        files.workbench.mkdir(parents=True, exist_ok=True)
        copy = WorkbenchCopy(files, epoch)
        copy.take(self.record)
        done = subprocess.run(["sh", "-ec", command], cwd=files.workbench, capture_output=True)
        assert done.returncode == 0, done.stderr
        for change in copy.changes("agent", self.record):
            self.record[change.path] = (next(self._positions), change)
        return done.stdout.decode().split()


@pytest.fixture
def hosts(tmp_path):
    return Hosts(tmp_path)


def test_a_file_can_become_a_folder_and_a_file_again(hosts):
    hosts.run("a", "echo one > notes")
    assert hosts.run("b", "cat notes; rm notes; mkdir notes; echo two > notes/plan") == ["one"]
    assert hosts.run("a", "cat notes/plan; rm -r notes; echo three > notes") == ["two"]

    assert hosts.run("b", "cat notes") == hosts.run("new", "cat notes") == ["three"]


def test_a_file_that_outgrew_the_record_is_left_alone_after_a_restart(hosts):
    hosts.run("a", "echo small | tee grown again > /dev/null; echo note > kept")
    hosts.run("a", "truncate -s 2M grown; rm again")
    hosts.run("a", "truncate -s 2M again")
    assert hosts.run("b", "ls") == ["kept"]

    sizes = hosts.run("a", "stat -c %s again grown kept", epoch="second")

    assert sizes == [str(2**21), str(2**21), "5"]


def test_no_link_is_followed_in_either_direction(hosts, tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside" / "secret").write_text("hunter2")
    hosts.run("a", f"ln -s {tmp_path}/outside folder; ln -s {tmp_path}/outside/secret link")
    hosts.run("b", "mkdir folder; echo planted > folder/secret")

    hosts.run("a", "true")

    assert (tmp_path / "outside" / "secret").read_text() == "hunter2"
    assert all(blob.read_text() != "hunter2" for blob in (tmp_path / "blobs").iterdir())
