"""The log and the command streams, against a real Redis."""

import asyncio
import time
from contextlib import suppress

import pytest
from msgspec import structs
from redis.exceptions import ResponseError

from events import vocabulary as v
from events.commands import WORK, Command
from events.errors import InputError, NewerFormatError
from events.state.run import RunState
from events.store.consumer import Consumer, Forward
from events.store.home import Home
from events.store.log import ClaimLost, ConflictError, LogReplacedError, Writer
from events.store.pairing import pair
from events.store.streams import GROUP, Member, outstanding, stream_key
from events.text import Text
from tests.support.machine import eventually

PAUSED = v.RunPaused("why")
ROUTINE = v.Claimed("a", "worker")


@pytest.fixture
async def consume(log):
    tasks = []

    def start(name, handle, slots=4, lease=30.0):
        consumer = Consumer(
            log.redis, Member(name, "worker", slots), [WORK], lease, asyncio.Event()
        )
        tasks.append(asyncio.create_task(consumer.serve(handle)))
        return consumer, tasks[-1]

    yield start
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)


async def queue(log, *subjects, at=0.0):
    commands = [Command(WORK, "r", subject, at) for subject in subjects]
    await log.append("r", [ROUTINE], seen=1, commands=commands)


async def work_left(log):
    return [command for command in await outstanding(log.redis) if command.stream == WORK]


async def test_of_concurrent_deciders_exactly_one_wins(log):
    results = await asyncio.gather(
        *(log.append("r", [PAUSED], seen=1) for _ in range(10)), return_exceptions=True
    )

    assert sum(isinstance(result, ConflictError) for result in results) == 9
    assert len(await log.read("r")) == 2


async def test_an_agents_routine_does_not_outdate_a_decision(log):
    await log.append("r", [ROUTINE], seen=1, writer=Writer("a", 0), exclusive=False)

    (entry,) = await log.append("r", [PAUSED], seen=1)

    assert entry.position == 3


async def test_a_fenced_writer_appends_and_queues_nothing(log):
    await log.append("r", [ROUTINE], seen=1, writer=Writer("a", 0))

    with pytest.raises(ClaimLost):
        await log.append(
            "r", [PAUSED], seen=2, writer=Writer("a", 0), commands=[Command(WORK, "r")]
        )

    assert [entry.event for entry in await log.read("r", agent="a")] == [ROUTINE]
    assert len(await log.read("r")) == 2
    assert await work_left(log) == []


@pytest.mark.parametrize("writer", [None, Writer("a", 0)])
async def test_an_append_whose_reply_was_lost_lands_once(log, monkeypatch, writer):
    script = log._append

    async def sent_twice(*call):
        await script(*call)
        return await script(*call)

    monkeypatch.setattr(log, "_append", sent_twice)
    (entry,) = await log.append("r", [PAUSED], seen=1, writer=writer)

    assert entry.position == 2
    assert len(await log.read("r")) == 2


async def test_after_a_cancelled_call_the_next_gets_its_own_reply(log):
    for turns in range(30):
        length = len(await log.read("r"))
        append = asyncio.create_task(log.append("r", [PAUSED], seen=length))
        for _ in range(turns):
            await asyncio.sleep(0)
        was_pending = append.cancel()
        with suppress(asyncio.CancelledError, ConflictError):
            await append
        assert append.cancelled() == was_pending
        assert await log.redis.echo(f"turn {turns}") == f"turn {turns}"

    positions = [entry.position for entry in await log.read("r")]
    assert positions == list(range(1, len(positions) + 1))


async def test_no_event_exceeds_two_kilobytes(log):
    with pytest.raises(ValueError, match="too big"):
        await log.append("r", [v.Said(Text("x" * 2048))], seen=1)


async def test_an_archived_log_reads_as_before_and_an_append_brings_it_back(log):
    log.home.run("r").root.mkdir(parents=True)
    await log.append("r", [ROUTINE, ROUTINE], seen=1, writer=Writer("a", 0))
    before = await log.read("r")

    assert await log.archive("r")
    assert await log.redis.xlen("perennial:log:r") == 1
    assert (await log.read("r"), await log.read("r", 1)) == (before, before[1:])

    await log.append("r", [PAUSED], seen=3)
    assert (await log.read("r"))[:3] == before
    assert await log.read("r", agent="a") == before[1:]


async def test_a_newer_format_is_named_and_left_alone(log, tmp_path):
    entry = '{"position":2,"at":0,"writer":null,"event":{"type":"from_the_future"}}'
    await log.redis.xadd("perennial:log:r", {"entry": entry}, id="2-0")
    (tmp_path / "home.json").write_text('{"id": "x", "format": 2}')
    await log.redis.hset("perennial:meta", "format", "2")

    with pytest.raises(NewerFormatError, match="Run r"):
        await log.read("r")
    with pytest.raises(NewerFormatError):
        RunState.of("r", [v.Entry(1, 0, None, v.RunStarted(2, "", "", ""))])
    with pytest.raises(NewerFormatError, match="The home"):
        Home(tmp_path).identify()
    with pytest.raises(NewerFormatError, match="Redis"):
        await pair(log.redis, log.home)
    assert await log.redis.xlen("perennial:log:r") == 2


async def test_a_redis_serves_one_home(log, tmp_path):
    with pytest.raises(InputError, match="belongs to the home"):
        await pair(log.redis, Home(tmp_path / "another"))


async def test_a_subject_is_never_held_twice_and_no_wake_up_is_lost(log, consume):
    entered, release = [], asyncio.Event()

    async def handle(command):
        entered.append(release.is_set())
        await release.wait()

    consume("one", handle)
    consume("two", handle)
    await queue(log, "a")
    await eventually(lambda: entered)
    for _ in range(3):
        await queue(log, "a")
    release.set()

    async def drained():
        return not await work_left(log)

    await eventually(drained)
    assert entered == [False, True]
    assert await log.redis.xlen(stream_key(WORK)) == 0


async def test_a_timer_survives_in_redis_and_fires_no_sooner_than_set(log, consume):
    fired, due = [], time.time() + 0.3

    async def handle(_):
        fired.append(time.time())

    await queue(log, "a", at=due)
    consume("one", handle)

    assert (await eventually(lambda: fired))[0] >= due


async def test_reclaiming_follows_its_cursor_past_a_deleted_entry(log, consume):
    subjects, handled = [f"a{n}" for n in range(300)], set()
    await queue(log, *subjects)
    await log.redis.xgroup_create(stream_key(WORK), GROUP, id="0")
    ((_, entries),) = await log.redis.xreadgroup(GROUP, "dead", {stream_key(WORK): ">"})
    await log.redis.xdel(stream_key(WORK), entries[5][0])

    async def handle(command):
        handled.add(command.subject)

    consume("heir", handle, lease=0.2)

    await eventually(lambda: handled == set(subjects) - {"a5"})
    await queue(log, "a5")
    await eventually(lambda: handled == set(subjects))


async def test_a_stopping_consumer_hands_its_claims_back_without_waiting_for_the_lease(
    log, consume
):
    holders = []

    async def until_stopped(_):
        holders.append("first")
        await first.stopping.wait()
        raise ClaimLost

    async def handle(_):
        holders.append("second")

    first, serving = consume("first", until_stopped, lease=3600)
    await queue(log, "a")
    await eventually(lambda: holders)
    first.stopping.set()
    await serving
    consume("second", handle, lease=3600)

    await eventually(lambda: holders == ["first", "second"])


async def plain_command(redis):
    await redis.echo("stale")


async def refused_command(redis):
    with suppress(ResponseError):
        await redis.execute_command("NO-SUCH-COMMAND")


async def pipeline(redis):
    await redis.pipeline().echo("stale").execute()


@pytest.mark.parametrize("send", [plain_command, refused_command, pipeline])
async def test_a_task_that_talks_to_redis_can_be_cancelled_at_any_moment(log, send):
    for turns in range(10):
        task = asyncio.create_task(send(log.redis))
        for _ in range(turns):
            await asyncio.sleep(0)

        was_running = task.cancel()
        await asyncio.wait([task])

        assert task.cancelled() == was_running
        assert await log.redis.echo("fresh") == "fresh"


async def test_a_task_that_is_cancelled_while_it_runs_as_by_ctrl_c_is_cancelled(log):
    async def interrupted():
        await log.redis.ping()
        asyncio.current_task().cancel()  # A signal's handler does this between any two lines.
        await log.redis.ping()

    await asyncio.wait([task := asyncio.create_task(interrupted())])

    assert task.cancelled()


async def test_a_forwarded_command_comes_back_if_its_new_holder_is_dead(log, consume):
    handled = []

    async def forward_once(command):
        handled.append(command.subject)
        return Forward("dead") if len(handled) == 1 else None

    consume("one", forward_once, lease=0.2)
    await queue(log, "a")

    await eventually(lambda: handled == ["a", "a"])


async def test_no_append_lands_on_a_history_that_its_writer_has_not_read(log):
    (first,) = await log.read("r")
    (lost,) = await log.append("r", [ROUTINE], seen=1)
    await log.purge("r")
    await log.install("r", [first, structs.replace(lost, at=lost.at + 1)])

    with pytest.raises(LogReplacedError):
        await log.append("r", [PAUSED], seen=2, last_read=lost)

    assert [
        each.position
        for each in await log.append("r", [PAUSED], seen=2, last_read=first, catch_up=True)
    ] == [
        2,
        3,
    ]
