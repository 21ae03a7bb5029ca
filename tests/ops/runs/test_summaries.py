import shutil

import pytest

from events import vocabulary as v
from events.state.view import RunView
from events.store.connection import connect
from events.store.home import Home
from events.store.log import Log
from ops.runs import summaries
from ops.runs.summaries import Summaries
from tests.support.machine import RedisServer
from tests.support.runs import ENDED, add_run


@pytest.fixture
async def log(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        async with connect(server.url, retries=0) as redis:
            yield Log(redis, Home(tmp_path))


async def listing(log):
    """Each run's state as a new process lists it, and the runs whose logs it read for that."""
    read = []

    def current(run):
        read.append(run)
        return RunView(log, run).latest()

    return [each.shown["state"] for each in await Summaries(log, current).all()], read


async def test_a_stopped_run_is_read_once_and_again_when_it_goes_on(log):
    await add_run(log, "a", ENDED)
    await add_run(log, "b", v.RunPaused("Later."), in_place=True)
    await add_run(log, "c")
    first = await Summaries(log).all()
    await log.archive("a")

    assert await listing(log) == (["cancelled", "paused", "running"], ["c"])
    assert (await Summaries(log).all())[:2] == first[:2]
    assert [each.writes_in for each in first] == [None, "/project", None]

    await log.append("b", [ENDED], seen=2)
    assert await listing(log) == (["cancelled", "cancelled", "running"], ["b", "c"])
    assert (await Summaries(log).all())[1].writes_in is None


async def test_another_entry_at_the_same_position_outdates_a_summary(log):
    await add_run(log, "a", ENDED)
    server, (started, ended) = Summaries(log), await log.read("a")
    await server.all()

    await log.redis.delete("perennial:log:a")
    await log.install("a", [started, v.Entry(2, ended.at, None, v.RunPaused("Restored."))])

    assert await listing(log) == (["paused"], ["a"])
    assert [each.shown["state"] for each in await server.all()] == ["paused"]


async def test_no_damaged_run_hides_the_others(log):
    files = {run: await add_run(log, run, ENDED) for run in "abcdef"}
    await Summaries(log).all()
    await log.archive("a")
    files["a"].archive.unlink()
    shutil.rmtree(files["b"].blobs.folder)
    await log.redis.xadd("perennial:log:c", {"entry": "{torn"}, id="3-0")
    await log.append("d", [v.Claimed("an agent that never started", "worker")], seen=2)
    await log.redis.hset(summaries.KEY, "e", "{torn")

    shown = [each.shown for each in await Summaries(log).all()]

    assert [each["state"] for each in shown] == ["unreadable"] * 4 + ["cancelled"] * 2
    assert "log.jsonl is missing" in shown[0]["reason"] and "back-up" in shown[3]["reason"]


async def test_a_full_redis_still_lists(log):
    await add_run(log, "a", ENDED)
    await log.redis.config_set("maxmemory", 1)

    assert await listing(log) == await listing(log) == (["cancelled"], ["a"])


async def test_a_purge_during_a_listing_leaves_no_summary(log):
    async def read_then_purge(run):
        view = await RunView(log, run).latest()
        await log.purge(run)
        await summaries.forget(log.redis, run)
        return view

    await add_run(log, "a", ENDED)
    await Summaries(log).all()
    await log.append("a", [v.Applied("1" * 40)], seen=2)

    await Summaries(log, read_then_purge).all()

    assert not await log.redis.exists(summaries.KEY)
