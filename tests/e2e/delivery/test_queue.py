"""Runs that wait: for a place, for another run's result, or for the daily budget."""

import re
from threading import Event

import pytest

from events import vocabulary as v
from events.errors import InputError
from events.store import places
from events.store.streams import outstanding
from ops import gc
from ops.reports.markdown import markdown
from ops.runs import status, steering, work
from ops.runs.syncing import sync
from ops.testing import Reply, call
from tests.support.machine import eventually, git
from tests.support.scripts import bash, play, report
from tests.support.world import World


def adds_a_line(gates=None, **first_turns):
    """The task "Add NAME" appends NAME to the changelog, after any gate of that name opens."""

    async def turn(request):
        name = re.search(r"Add (\w+)", request.opening)[1]
        await eventually(lambda: name not in (gates or {}) or gates[name].is_set())
        turns = [*first_turns.get(name, ()), bash(f"echo {name} >> CHANGELOG"), report()]
        return turns[min(request.turn, len(turns) - 1)]

    return play(subagent=turn)


async def add(world, name, check=None, after=None, **flags):
    flags |= {"review": "false", "rounds": "1"}
    check, after = check or f"grep -x {name} CHANGELOG", after and after.run.id
    return await world.start(None, check, task=f"Add {name}", solo=True, after=after, flags=flags)


async def span(world, view):
    entries = await world.session.log.read(view.run.id)
    return [each.at for each in entries if isinstance(each.event, v.Admitted | v.RunEnded)]


async def test_runs_take_turns_in_order_and_a_queued_one_holds_nothing(world):
    world.serve(adds_a_line(gates := {"a": Event()}))
    a = await add(world, "a", max_runs="1")
    b = await add(world, "b", after=a, max_runs="1")
    c, d = [await add(world, name, max_runs="1") for name in "cd"]

    assert [each.run.state for each in (a, b, c, d)] == ["running", *["waiting"] * 3]
    assert "until it is its turn" in status.reason(c)

    async def only_the_first_has_commands():
        return {each.run for each in await outstanding(world.session.log.redis)} == {a.run.id}

    await eventually(only_the_first_has_commands)
    assert not (c.files.workspaces.exists() or c.run.attempts)
    await world.process("coordinator").drain()
    await world.spawn("coordinator")
    gates["a"].set()
    for each in (a, b, c, d):
        assert (await world.settle(each)).run.state == "achieved"

    times = [time for each in (a, b, c, d) for time in await span(world, each)]
    assert times == sorted(times)
    admitted, ended = times[-2:]
    assert d.run.seconds(0) == pytest.approx(ended - admitted, abs=0.1)


@pytest.mark.parametrize("has_store", [False, True])
async def test_a_chain_gives_branches_that_apply_one_after_another(
    tmp_path, monkeypatch, has_store
):
    (tmp_path / "store").mkdir()
    async with World(tmp_path, monkeypatch, has_store and f"file://{tmp_path}/store") as world:
        world.files({"CHANGELOG": "start\n"})
        world.serve(adds_a_line(gates := {"a": Event()}))
        chain = [await add(world, "a")]
        for name in "bc":
            chain.append(await add(world, name, after=chain[-1]))
        world.files({"other.txt": "theirs\n"})
        await sync(world.session, chain[0])
        gates["a"].set()

        for view in chain:
            assert (await world.settle(view)).run.state == "achieved"
            assert (await work.diff(view)).count(b"\n+") == 2  # The header, and its own line.
            await work.apply(view)
        assert (world.project / "CHANGELOG").read_text() == "start\na\nb\nc\n"

        world.files({"CHANGELOG": "start\n", "other.txt": "more\n"})
        await sync(world.session, chain[-1])
        assert (await work.diff(await world.settle(chain[-1]))).count(b"\n+") == 2
        git(world.project, "switch", "-qc", "taken", "main^")
        for view in chain:
            git(world.project, "merge", "-q", "--ff-only", view.spec.branch)


async def test_a_failed_run_holds_back_only_those_that_wait_for_it(world):
    world.serve(adds_a_line())
    a = await add(world, "a", "false", max_runs="1")
    b = await add(world, "b", after=a, max_runs="1")
    c = await add(world, "c", max_runs="1")

    assert (await world.settle(c)).run.state == "achieved"
    await world.until(b, lambda run: "ended not_achieved" in run.queued.reason)
    assert b.run.state == "waiting" and status.summary(b)["needs_person"]
    assert f"## Needs you\n- It starts from run {a.run.id}" in await markdown(b)
    kept = await gc.free(await world.settle(a), force=False)
    assert kept.kept_because == [f"Run {b.run.id} is queued to start from its result."]

    await steering.accept(world.session, a)
    assert (await world.settle(b)).run.state == "achieved"
    assert world.result(b, "CHANGELOG") == "a\nb\n"


async def test_a_run_without_a_limit_counts_against_the_limit_of_another(world):
    world.serve(adds_a_line(gates := {"a": Event()}))
    await world.until(await add(world, "a"), lambda run: run.agents.live)

    b = await add(world, "b", max_runs="1")

    assert b.run.queued
    gates["a"].set()
    assert (await world.settle(b)).run.state == "achieved"


async def test_a_run_that_waits_for_its_person_makes_room_and_queues_again(world):
    asks = [call("ask", question="Which?")]
    world.serve(adds_a_line(gates := {"b": Event()}, a=asks))
    await world.spawn("coordinator", max_runs="1")  # The limit is the stack's, not the runs'.
    a = await world.settle(await add(world, "a"))
    b = await world.until(await add(world, "b"), lambda run: run.agents.live)

    await steering.answer(world.session, a, "That one")
    await world.until(a, lambda run: run.queued)
    cancelled = await world.until(await add(world, "c"), lambda run: run.queued)
    await steering.cancel(cancelled)
    assert a.run.agents["subagent"].turns == 1
    gates["b"].set()

    assert [(await world.settle(each)).run.state for each in (b, a)] == ["achieved"] * 2
    assert (cancelled.run.state, cancelled.run.agents) == ("cancelled", {})


async def test_an_agent_that_missed_its_pause_stops_when_its_run_is_queued(world):
    world.serve(adds_a_line(gates := {"a": Event(), "b": Event()}))
    a, b = [await add(world, name, max_runs="1") for name in "ab"]
    await world.until(a, lambda run: run.budget.reserved_tokens)
    await places.leave(world.session.log.redis, a.run.id, has_ended=False)
    await world.until(b, lambda run: run.admitted)

    await a.append(v.RunPaused("For a moment."), v.RunResumed())

    await world.until(a, lambda run: run.queued and run.agents["subagent"].parked)
    gates["a"].set(), gates["b"].set()
    assert [(await world.settle(each)).run.state for each in (b, a)] == ["achieved"] * 2


async def test_runs_side_by_side_stay_within_one_daily_budget(world):
    def spends(request):  # As much as the request allows.
        return Reply(bash(f"echo {request.turn}"), output_tokens=request.body["max_tokens"])

    world.serve(play(subagent=spends))
    views = [await add(world, name, daily_budget="3") for name in "abc"]
    for view in views:
        await world.until(view, lambda run: run.state == "waiting")

    assert 2.5 < sum(view.run.budget.usd_used for view in views) <= 3
    assert "which is the daily budget" in status.reason(views[0])

    spent = views[0].run.budget.usd_used
    world.configure(daily_budget="4")
    await steering.resume(world.session, views[0])
    await world.until(views[0], lambda run: run.budget.usd_used > spent and run.state == "waiting")
    assert 3.5 < sum(view.run.budget.usd_used for view in views) <= 4


async def test_a_start_that_names_two_beginnings_or_another_project_is_refused(world):
    world.serve(adds_a_line())
    a = await add(world, "a")
    with pytest.raises(InputError, match="--base and --after each say"):
        await world.start(None, base="main", after=a.run.id)
    with pytest.raises(InputError, match="There is no run 'zz'"):
        await world.start(None, after="zz")
    world.project = world.folder / "elsewhere"
    world.files({"README.md": "Another project.\n"})
    with pytest.raises(InputError, match="Start a run after it from there"):
        await world.start(None, after=a.run.id)
