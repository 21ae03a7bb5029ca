import pytest

from subagent_worker.files import Filesystem
from subagent_worker.sandbox import Walls


@pytest.fixture
def work(tmp_path):
    folder = tmp_path / "state/work"
    folder.mkdir(parents=True)
    return folder


@pytest.fixture
def files(work):
    with Filesystem.of_host(Walls(writable=(work,), hidden=(work.parent,))) as host:
        yield host
