from contextlib import closing

import pytest

from subagent_worker.sandbox import Epoch
from subagent_worker.sandbox.supervisor import epoch


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr(epoch, "sync_disk", lambda _: None)  # It would wait for other tests' files.
    return tmp_path / "epoch"


def join(path, *, leaves=False):
    with closing(Epoch(str(path))) as joined:
        if leaves:
            joined.leave()
        return joined.name


def test_an_epoch_lasts_while_anyone_holds_it_and_ends_when_all_are_killed(path):
    with closing(Epoch(str(path))) as first:
        assert join(path) == join(path, leaves=True) == first.name

    assert join(path) != first.name


def test_it_outlasts_the_last_to_leave_but_only_once(path):
    name = join(path, leaves=True)

    assert join(path) == name and join(path) != name


def test_a_copy_from_a_back_up_begins_a_new_one(path):
    name = join(path, leaves=True)
    left_at = path.read_text().split()[-1]

    path.write_text(path.read_text().replace(left_at, str(int(left_at) - 10**9)))  # A second later.

    assert join(path) != name
