"""Durations and deadlines survive a jump of the wall clock, against a real Redis."""

import asyncio
import time

import pytest

from events import clock
from events import vocabulary as v
from events.commands import WORK, Command
from events.state.run import RunState
from events.store.consumer import Consumer
from events.store.streams import Member, members, set_clock
from subagent_worker.agent.spending import out_of_time
from tests.support.machine import eventually

TWO_HOURS = 7200


@pytest.fixture(autouse=True)
def own_clock(monkeypatch):
    monkeypatch.setattr(clock, "_offset", clock._offset)


@pytest.mark.parametrize("jump", [TWO_HOURS, -TWO_HOURS])
async def test_a_jump_on_a_writers_machine_changes_no_duration(log, monkeypatch, jump):
    wall = time.time
    await log.append("r", [v.LimitsSet(hours=1)], seen=1)

    monkeypatch.setattr(time, "time", lambda: wall() + jump)
    (paused,) = await log.append("r", [v.RunPaused("why")], seen=2)

    run = RunState.of("r", await log.read("r"))
    assert out_of_time(run, clock.now()) is None and 0 <= run.seconds(clock.now()) < 600
    assert paused.at - run.created_at == pytest.approx(jump, abs=600)


@pytest.mark.parametrize("jump", [TWO_HOURS, -TWO_HOURS])
async def test_a_jump_on_rediss_machine_is_taken_out_for_every_process(log, monkeypatch, jump):
    """Redis's clock cannot be set, so everything else is moved the other way."""
    wall, handled = time.time(), []
    await log.redis.hset("perennial:clock", "seen", str(wall - jump))
    clock.adopt(wall - jump)
    timers = [
        Command(WORK, "r", "soon", clock.now() + 0.1),
        Command(WORK, "r", "late", clock.now() + 3600),
    ]
    await log.append("r", [v.RunResumed()], seen=1, commands=timers)

    async def handle(command):
        handled.append(command.subject)

    consumer = Consumer(log.redis, Member("one", "worker", 2), [WORK], 30, asyncio.Event())
    serving = asyncio.create_task(consumer.serve(handle))
    await eventually(lambda: handled)

    clock.adopt(wall)  # As a new process begins.
    await set_clock(log.redis)
    assert clock.now() == pytest.approx(wall - jump, abs=600)
    assert handled == ["soon"] and len(await members(log.redis)) == 1
    consumer.stopping.set()
    await serving


async def test_a_time_in_which_nothing_was_up_is_no_jump(log):
    await log.redis.hset("perennial:clock", "seen", str(time.time() - TWO_HOURS))
    consumer = Consumer(log.redis, Member("one", "worker", 1), [WORK], 30, asyncio.Event())
    serving = asyncio.create_task(consumer.serve(None))

    await eventually(lambda: members(log.redis))

    assert await log.redis.hget("perennial:clock", "jumped") == "0" and clock.drift() == 0
    consumer.stopping.set()
    await serving
