import pytest

from subagent_worker.sandbox import Walls


@pytest.fixture
def work(tmp_path):
    folder = tmp_path / "state/work"
    folder.mkdir(parents=True)
    return folder


@pytest.fixture
def walls(work):
    return Walls(writable=(work,), hidden=(work.parent,))


@pytest.fixture
def desk(work):
    folder = work.with_name("desk")
    folder.mkdir()
    return folder
