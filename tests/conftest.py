import gc

import pytest

from tests.support.shell import PersonsShell
from tests.support.world import World

# A loopback for each sandbox takes a tenth of a test's time. Of the tests with a `world`, only
# those in these folders are about what commands can reach.
WITH_OWN_LOOPBACK = ("environment", "extending", "hosts")


def pytest_configure():
    gc.set_threshold(100_000)  # As in the command, whose processes these tests hold as tasks.


def pytest_collection_finish():
    gc.freeze()  # Or each full collection walks every module and test.


@pytest.fixture
async def world(request, tmp_path, monkeypatch):
    async with World(tmp_path, monkeypatch) as made:
        if request.path.parent.name not in WITH_OWN_LOOPBACK:
            made.setenv(PERENNIAL_PRIVATE_LOOPBACK="false")
        yield made
        # Whatever else a test is about, nothing may be sent that the real API would refuse.
        assert made.api is None or made.api.rejections == []


@pytest.fixture
def shell(tmp_path):
    with PersonsShell(tmp_path) as made:
        yield made
