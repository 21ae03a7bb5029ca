"""A full disk or a full Redis pauses a run with its cause, and is never a verdict."""

import shutil

import pytest
from redis.exceptions import RedisError

from events import vocabulary as v
from events.store.log import Log
from ops import gc
from ops.runs import status, steering
from ops.runs.session import open_session
from tests.e2e.fleet.support import finished_run
from tests.e2e.hosts.support import Gate
from tests.support.scripts import play, report, write

DISK = 100 * 2**30


@pytest.fixture
def free(monkeypatch):
    """Its last element is how many bytes the disk has left."""
    left, usage = [DISK], shutil.disk_usage("/")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(total=DISK, free=left[-1]))
    return left


async def test_a_nearly_full_disk_pauses_an_agent_before_it_spends_more(world, free):
    def fill(_):
        free.append(2**20)
        return write("a")

    view = await world.run(play(subagent=[fill, report()]), "test -f a", solo=True)

    assert "No space left on the disk" in view.run.paused and len(world.api.requests) == 1
    free.append(DISK)
    await steering.resume(world.session, view)
    assert (await world.settle(view)).run.state == "achieved"


async def test_a_check_that_fills_the_disk_and_frees_it_again_is_no_verdict(world, free):
    free.append(200 * 2**20)
    (full := world.folder / "full").write_text("yes")
    check = f"test -f a && if grep -q yes {full}; then echo full > /dev/full; fi"
    script = play(subagent=[[write("a"), report()]])

    view = await world.run(script, check, solo=True, flags={"rounds": 1})

    assert "No space left on the disk" in view.run.paused
    assert [each.result for each in await world.events(view, v.CheckRan)] == ["fail"]  # At first.
    full.write_text("no")
    await steering.resume(world.session, view)
    assert (await world.settle(view)).run.state == "achieved"


async def test_a_full_redis_keeps_what_was_paid_for_and_gc_still_works(world):
    old, redis = await finished_run(world), world.session.log.redis
    world.api.script = play(subagent=[gate := Gate(write("b")), report()])
    view = await world.start(None, "test -f b", solo=True)
    await gate.reached()

    await redis.config_set("maxmemory", 1)
    gate.is_open = True
    await world.settle(view)

    async with open_session(world.session.config, print) as session:
        assert "maxmemory" in status.status(await session.find("last"))["reason"]
        assert [each.result for each in await gc.free_all(session, force=False)] == ["freed"]
        assert old.files.archive.exists()
        assert (await gc.purge(session, old, force=False)).result == "purged"
    await redis.config_set("maxmemory", 0)
    await steering.resume(world.session, view)
    assert (await world.settle(view)).run.state == "achieved"
    assert len(gate.requests) == 1


async def test_a_purge_that_was_killed_is_finished_by_the_next_gc(world, monkeypatch):
    view, purge = await finished_run(world), Log.purge

    async def killed(log, run):
        await purge(log, run)
        raise RedisError

    with monkeypatch.context() as patch, pytest.raises(RedisError):
        patch.setattr(Log, "purge", killed)
        await gc.purge(world.session, view, force=False)
    assert view.files.root.exists()

    (finished,) = await gc.free_all(world.session, force=False)

    assert (finished.id, finished.result) == (view.run.id, "purged")
    assert not view.files.root.exists()
    assert await gc.free_all(world.session, force=False) == []
