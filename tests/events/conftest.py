from contextlib import aclosing

import pytest

from events import vocabulary as v
from events.store.connection import connect
from events.store.home import Home
from events.store.log import Log
from events.store.pairing import pair
from tests.support.machine import RedisServer


@pytest.fixture
async def log(tmp_path):
    """A log in a real Redis, in which the run "r" has just started."""
    with RedisServer(tmp_path / "redis") as server:
        async with aclosing(connect(server.url, retries=0)) as redis:
            log = Log(redis, Home(tmp_path / "home"))
            await pair(redis, log.home)
            await log.append("r", [v.RunStarted(v.FORMAT, "A task", "spec", "base")], seen=0)
            yield log
