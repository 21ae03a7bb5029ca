"""Any process may die at any moment, and nothing is lost or paid for twice."""

import asyncio
import errno
import os

import pytest

from events import vocabulary as v
from events.state.view import RunView
from events.store.blobs import Blobs
from ops.runs import steering
from ops.testing import Reply, call
from subagent_worker.closing import publish_so_far
from subagent_worker.tools import memory
from subagent_worker.worker import SET_ASIDE_AFTER, SUSPECT_AFTER
from subagent_worker.workspace import files
from tests.support.machine import eventually, wait_for
from tests.support.scripts import bash, dispatch, play, report, write
from tests.support.tally import blocked, counted, ran, unblock

CHECK = "test -f a"
SHORT_LEASE = 0.3


async def test_a_command_outlives_its_worker_and_runs_once(world):
    world.setenv(PERENNIAL_LEASE_SECONDS=SHORT_LEASE)
    view = await world.start(
        play(subagent=[blocked("build"), write("a"), report()]), CHECK, solo=True
    )
    await eventually(lambda: ran(view))

    await world.process("worker").kill()
    await world.spawn("worker")
    unblock(view)
    await world.settle(view)

    assert (view.run.state, ran(view)) == ("achieved", ["build"])
    assert world.api.requests[1].latest == "freed"


async def test_a_call_and_a_command_of_five_leases_are_each_made_once(world):
    world.setenv(PERENNIAL_LEASE_SECONDS=1)
    world.serve(play(subagent=[Reply(counted("slow", "sleep 5"), delay=5), write("a"), report()]))
    for _ in range(2):
        await world.spawn("worker")

    view = await world.run(None, CHECK, solo=True, flags={"review": "false"})

    assert (len(world.api.requests), ran(view)) == (3, ["slow"])
    assert len(await world.events(view, v.Claimed)) == 1


async def test_a_worker_that_froze_before_its_write_cannot_make_it_later(world, monkeypatch):
    world.setenv(PERENNIAL_LEASE_SECONDS=SHORT_LEASE)
    land, frozen = files.move_into_place, []

    def freeze_the_first(*arguments):
        if not frozen:
            frozen.append(arguments)
            wait_for(lambda: len(frozen) > 1)
        land(*arguments)

    monkeypatch.setattr(files, "move_into_place", freeze_the_first)
    script = play(subagent=[write("a", "old\n"), write("a", "new\n"), blocked("x"), report()])
    view = await world.start(script, CHECK, solo=True)
    await eventually(lambda: frozen)
    await world.process("worker").kill()
    await world.spawn("worker")
    await eventually(lambda: ran(view))

    land(*frozen[0])
    frozen.append("thawed")
    unblock(view)

    assert world.result(await world.settle(view), "a") == "new\n"


async def test_a_worker_that_froze_before_publishing_cannot_undo_a_later_publication(world):
    script = play(
        lead=[dispatch("A"), dispatch("B"), call("ask", question="Good?")],
        A=[[write("a"), report()]],
        B=[[write("b"), report()]],
    )
    view = await world.run(script, CHECK)
    entries = await view.log.read(view.run.id)
    first_merge = next(each for each in entries if isinstance(each.event, v.Merged))
    frozen = RunView(view.log, view.run.id)
    frozen.absorb(entries[: first_merge.position])

    await publish_so_far(frozen)

    await view.refresh()
    assert view.run.is_published
    assert await world.events(view, v.Published) == [v.Published(view.run.branch.head, True)]


async def test_a_drained_worker_hands_its_agent_over_at_once(world):
    world.setenv(PERENNIAL_LEASE_SECONDS=3600)
    view = await world.start(
        play(subagent=[blocked("build"), write("a"), report()]), CHECK, solo=True
    )
    await eventually(lambda: ran(view))

    await world.process("worker").drain()
    await world.spawn("worker")
    unblock(view)

    assert ((await world.settle(view)).run.state, ran(view)) == ("achieved", ["build"])


async def test_redis_is_killed_in_mid_run(world):
    view = await world.start(
        play(subagent=[blocked("build"), write("a"), report()]), CHECK, solo=True
    )
    await eventually(lambda: ran(view))

    world.redis.kill()
    unblock(view)
    await eventually(lambda: list(view.files.commands_dir.glob("subagent/*/outcome*")))
    world.redis.start()

    assert (await world.settle(view)).run.state == "achieved"
    assert (len(world.api.requests), len(await world.events(view, v.ToolFinished))) == (4, 4)


async def test_a_pause_between_calls_gives_each_one_result_and_the_message_comes_after(world):
    script = play(subagent=[[counted("a"), blocked("b"), counted("c")], write("a"), report()])
    view = await world.start(script, CHECK, solo=True)
    await eventually(lambda: ran(view) == ["a", "b"])
    await steering.pause(view)
    await world.until(view, lambda run: run.agents["subagent"].state == "paused")

    await steering.say(world.session, view, "Mind the gap")
    unblock(view)
    await steering.resume(world.session, view)
    await world.settle(view)

    results, notice = world.api.requests[1].messages[-2:]
    assert [block["type"] for block in results["content"]] == ["tool_result"] * 3
    assert notice["role"] == "system" and "Mind the gap" in notice["content"][0]["text"]
    assert ran(view) == ["a", "b", "c"]


@pytest.mark.parametrize("how", ["report", "cancel"])
async def test_a_background_command_ends_with_its_agent_or_its_run(world, how):
    held = 'exec 9> "$PERENNIAL_WORKBENCH/lock"; flock 9; echo up >> "$PERENNIAL_WORKBENCH/ran"'
    server = bash(f"{held}; setsid sleep 600 & wait", background=True)
    view = await world.start(
        play(subagent=[server, blocked("x"), write("a"), report()]), CHECK, solo=True
    )
    await eventually(lambda: ran(view) == ["up", "x"])
    lock = ["flock", "-n", view.files.workbench / "lock", "true"]
    assert await (await asyncio.create_subprocess_exec(*lock)).wait() == 1

    if how == "cancel":
        await steering.cancel(view)
    unblock(view)
    await world.settle(view)

    assert await (await asyncio.create_subprocess_exec(*lock)).wait() == 0


async def test_wait_returns_the_end_of_a_background_command(world):
    build = blocked("build")
    build["input"]["background"] = True
    view = await world.start(
        play(subagent=[build, call("wait"), write("a"), report()]), CHECK, solo=True
    )
    await world.until(
        view, lambda run: run.agents.live and run.agents.live["subagent"].action.startswith("wait")
    )

    unblock(view)
    await world.settle(view)

    assert world.api.requests[2].latest.endswith("has ended.\nfreed")


async def test_a_step_that_always_crashes_fails_its_agent_alone(world, monkeypatch):
    def explode(*_, **__):
        raise RuntimeError("A bug")

    monkeypatch.setattr(memory, "index_of", explode)
    script = play(
        lead=[[dispatch("doomed one"), dispatch("fine one")], report()],
        doomed=[write("half"), call("recall", query="boom")],
        fine=[write("a"), report()],
    )

    view = await world.run(script, CHECK)

    assert view.run.state == "achieved" and view.run.agents["sub-1"].ending.set_aside
    news = world.requests("lead")[1].results[0].text
    assert "Set aside" in news and "half (added)" in news and "recall sub-1" in news


async def test_an_agent_whose_command_outlasts_many_workers_is_not_set_aside(world):
    world.setenv(PERENNIAL_LEASE_SECONDS=SHORT_LEASE)
    view = await world.start(
        play(subagent=[blocked("build"), write("a"), report()]), CHECK, solo=True
    )
    await eventually(lambda: ran(view))
    agent = (await world.until(view, lambda run: run.agents.live)).run.agents["subagent"]

    for _ in range(SET_ASIDE_AFTER + 1):
        await world.process("worker").kill()
        await view.refresh()
        last = view.run.position
        await world.spawn("worker")
        await world.until(
            view, lambda _, last=last: agent.claim > last and agent.crashes < SUSPECT_AFTER
        )
    unblock(view)

    assert ((await world.settle(view)).run.state, ran(view)) == ("achieved", ["build"])


async def test_a_worker_logs_each_claim_and_ending_with_its_ids(world, caplog):
    caplog.set_level("INFO", "subagent_worker.worker")

    view = await world.run(play(subagent=[write("a"), report()]), CHECK, solo=True)

    lines = [
        (each.message, each.run, each.agent) for each in caplog.records if each.module == "worker"
    ]
    assert lines == [
        (text, view.run.id, agent)
        for agent in ("subagent", "judge")
        for text in ("Claimed", "Ended: reported")
    ]


@pytest.mark.parametrize("where", ["blob", "edit"])
async def test_a_full_disk_pauses_the_run_and_the_old_file_survives(world, monkeypatch, where):
    fsync, full = os.fsync, []

    def fsync_until_full(descriptor):
        path = os.readlink(f"/proc/self/fd/{descriptor}")  # noqa: PTH115
        if full and {"blob": "/blobs/", "edit": "/.perennial-"}[where] in path:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        fsync(descriptor)

    def fill(_):
        full.extend([True] * (len(world.api.requests) == 2))
        return call("edit", path="a", old="old", new="new")

    monkeypatch.setattr(os, "fsync", fsync_until_full)
    view = await world.run(
        play(subagent=[write("a", "old\n"), fill, report()]), "grep new a", solo=True
    )

    assert "No space left" in view.run.paused
    assert (view.files.workspaces / "1" / "files" / "a").read_text() == "old\n"
    assert all(view.blobs.get(reply.reply) for reply in await world.events(view, v.Replied))
    full.clear()
    await steering.resume(world.session, view)
    assert (await world.settle(view)).run.state == "achieved"


async def parked_and_forgotten(world):
    """A run whose agent waits for an answer, with no worker that remembers it; its first reply."""
    script = play(subagent=[call("ask", question="Ready?"), write("a"), report()])
    view = await world.run(script, CHECK, solo=True)
    await world.process("worker").drain()
    (reply,) = await world.events(view, v.Replied)
    return view, view.blobs.folder / reply.reply


@pytest.mark.parametrize("harm", ["missing", "damaged"])
async def test_a_missing_or_damaged_blob_pauses_the_run_until_it_is_restored(world, harm):
    view, blob = await parked_and_forgotten(world)
    content = blob.read_bytes()
    blob.unlink() if harm == "missing" else blob.write_bytes(b"[]")
    await world.spawn("worker", lease_seconds=SHORT_LEASE)

    await steering.answer(world.session, view, "Yes")
    await world.settle(view)

    assert f"{blob} is {harm}" in view.run.paused and len(world.api.requests) == 1
    blob.write_bytes(content)
    await steering.resume(world.session, view)
    assert (await world.settle(view)).run.state == "achieved"


async def test_a_blob_that_this_host_cannot_see_yet_is_waited_for(world, monkeypatch):
    view, blob = await parked_and_forgotten(world)
    hidden, get, looks = blob.rename(blob.with_name("elsewhere")), Blobs.get, []
    monkeypatch.setattr(Blobs, "get", lambda self, name: looks.append(name) or get(self, name))
    await world.spawn("worker", lease_seconds=60)

    await steering.answer(world.session, view, "Yes")
    await eventually(lambda: looks.count(blob.name) >= 2)
    hidden.rename(blob)

    assert (await world.settle(view)).run.state == "achieved"
    assert world.api.requests[1].turn == 1
