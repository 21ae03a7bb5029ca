import pytest

from subagent_worker.sandbox import AccessPolicy
from subagent_worker.workspace.files import Filesystem


@pytest.fixture
def work(tmp_path):
    folder = tmp_path / "state/work"
    folder.mkdir(parents=True)
    return folder


@pytest.fixture
def files(work):
    with Filesystem.of_host(AccessPolicy(writable=(work,), hidden=(work.parent,))) as host:
        yield host
