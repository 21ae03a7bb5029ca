import gc

import pytest

from ops.stack import host
from tests.support.shell import PersonsShell
from tests.support.world import World

# A loopback for each sandbox takes a tenth of a test's time, and the tests in these folders are not
# about what commands can reach. The real processes that they start still have one.
WITHOUT_PASTA = ("delivery", "extending", "fleet", "forge", "history", "judge", "runs", "web")


def pytest_configure():
    gc.set_threshold(100_000)  # As in the command, whose processes these tests hold as tasks.


def pytest_collection_finish():
    gc.freeze()  # Or each full collection walks every module and test.


@pytest.fixture(autouse=True)
def _shares_loopback(request, monkeypatch):
    if request.path.parent.name in WITHOUT_PASTA:
        monkeypatch.setattr(host, "PROGRAMS", host.PROGRAMS._replace(pasta=None))


@pytest.fixture
async def world(tmp_path, monkeypatch):
    async with World(tmp_path, monkeypatch) as made:
        yield made
        # Whatever else a test is about, nothing may be sent that the real API would refuse.
        assert made.api is None or made.api.rejections == []


@pytest.fixture
def shell(tmp_path):
    with PersonsShell(tmp_path) as made:
        yield made
