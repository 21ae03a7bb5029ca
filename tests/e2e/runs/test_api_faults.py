"""The API fails in every way that it can, and the run ends as it would have."""

import socket
import time

import pytest

from events import vocabulary as v
from events.decision import record
from events.store.streams import backlog
from ops.runs import status, steering
from ops.testing import Drop, HttpError, Reply, thinking
from tests.support.machine import eventually
from tests.support.scripts import bash, dispatch, in_turn, play, report, write

CHECK = "test -f a"


def failing_once(fault):
    return play(subagent=[in_turn(fault, write("a")), report()])


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (HttpError(429, retry_after=0), "rate_limit"),
        (HttpError(529), "overloaded"),
        (HttpError(500), "server"),
        (HttpError(408), "server"),
        (Drop(), "network"),
    ],
)
async def test_a_passing_fault_is_waited_out_and_the_same_bytes_are_sent(world, fault, kind):
    view = await world.run(failing_once(fault), CHECK, solo=True)

    assert view.run.state == "achieved"
    assert [failed.fault for failed in await world.events(view, v.RequestFailed)] == [kind]
    assert world.api.requests[0].raw == world.api.requests[1].raw
    assert not view.run.budget.tally.lower_bound


@pytest.mark.parametrize("how", ["close", "end", "error", "stall"])
async def test_no_part_of_a_broken_stream_runs_and_its_tokens_count(world, how):
    world.settings('[models."claude-opus-5-5"]\nsilence_seconds = 2' * (how == "stall"))

    view = await world.run(failing_once(Reply(write("never"), fault=how)), CHECK, solo=True)

    assert view.run.agents["subagent"].ending.changed.head == "a (added)"
    broken = (await world.events(view, v.Billed))[0]
    assert broken.partial and broken.cost.total > 0
    assert status.status(view)["usage"]["cost_is_lower_bound"]


async def test_a_long_rate_limit_holds_no_slot_shows_why_and_slows_every_worker(world):
    first = await world.start(failing_once(HttpError(429, retry_after=3600)), CHECK, solo=True)
    await world.until(first, lambda run: run.state == "waiting")
    await world.process("worker").kill()
    await world.spawn("worker")

    second = await world.start(None, CHECK, solo=True)
    await world.until(second, lambda run: run.state == "waiting")

    assert len(world.api.requests) == 1
    assert "Rate limited" in status.reason(first) and "Trying again at" in status.reason(first)
    wakes = [view.run.agents.waiting_for_api[0].until for view in (first, second)]
    assert min(wakes) > time.time() + 3000 and wakes[0] != wakes[1]

    async def no_slot_is_held():
        return (await backlog(world.session.log.redis, "work")).held == 0

    await eventually(no_slot_is_held)


async def test_a_waiting_run_wakes_by_itself_after_every_process_has_restarted(world):
    view = await world.start(failing_once(HttpError(429, retry_after=1)), CHECK, solo=True)
    await world.until(view, lambda run: run.agents.waiting_for_api or run.ended)
    for process in list(world.processes):
        await process.drain()
    world.redis.kill()
    world.redis.start()
    for kind in ("coordinator", "worker", "judge"):
        await world.spawn(kind)

    await world.settle(view)

    assert view.run.state == "achieved"
    assert world.api.requests[1].received_at - world.api.requests[0].received_at >= 1


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (HttpError(401), "ANTHROPIC_API_KEY"),
        (HttpError(402), "Add credit"),
        (HttpError(400, "Your credit balance is too low"), "Add credit"),
        (HttpError(404), "--model"),
        (HttpError(429, code="enforced_spend_limit_reached"), "A spend limit is reached"),
        (HttpError(400, "Something new"), "Something new (HTTP 400, req_"),
    ],
)
async def test_an_error_that_needs_the_person_pauses_and_costs_no_conversation(world, fault, cause):
    script = play(subagent=[write("a"), in_turn(fault, report())])
    view = await world.run(script, CHECK, solo=True, flags={"review": "false"})
    assert view.run.state == "paused" and cause in status.reason(view)

    await steering.resume(world.session, view)

    assert (await world.settle(view)).run.state == "achieved"
    assert world.api.requests[1].raw == world.api.requests[2].raw


async def test_streams_that_break_late_are_paid_for_until_the_budget_pauses(world):
    script = play(subagent=[Reply("word " * 16_000, fault="close")])

    view = await world.run(script, CHECK, solo=True, flags={"budget": "1"})

    assert "--budget" in view.run.paused and 0.8 < view.run.budget.tally.usd <= 1


async def test_a_model_that_thinks_past_the_silence_limit_is_not_cut_off(world):
    world.settings('[models."claude-opus-5-5"]\nsilence_seconds = 1.5')
    slow = Reply(thinking("Hm. " * 200), write("a", "made\n" * 200), seconds=1.8)

    view = await world.run(play(subagent=[slow, report()]), CHECK, solo=True)

    assert view.run.state == "achieved" and await world.events(view, v.RequestFailed) == []


async def test_a_field_that_a_gateway_refuses_is_left_out_and_the_person_is_told(world):
    script = play(lead=[dispatch("one"), report()], one=[write("a"), report()])
    world.serve(script, unknown_fields=["strict", "resumption"])

    view = await world.run(None, CHECK)

    assert view.run.state == "achieved" and len(world.api.rejections) == 2
    assert len(status.status(view)["notices"]) == 2
    world.api.rejections.clear()


@pytest.mark.parametrize(("refuses", "setting"), [("cache_control", "off"), ("cache_ttl", "5m")])
async def test_a_gateway_that_refuses_a_cache_field_names_the_setting(world, refuses, setting):
    script = play(lead=[dispatch("one"), report()], one=[write("a"), report()])
    world.serve(script, **{refuses: False})
    view = await world.run(None, CHECK)
    assert f'cache = "{setting}" under [models."claude-opus-5-5"]' in view.run.paused
    world.api.rejections.clear()

    world.settings(f'[models."claude-opus-5-5"]\ncache = "{setting}"')
    world.configure()
    await steering.resume(world.session, view)

    assert (await world.settle(view)).run.state == "achieved"


async def test_pause_and_cancel_cut_into_a_stream(world):
    script = play(subagent=[Reply(bash("true"), fault="stall")])
    view = await world.start(script, CHECK, solo=True)
    await eventually(lambda: world.api.requests)

    await steering.pause(view)
    await world.until(view, lambda run: run.agents["subagent"].state == "paused")
    await steering.resume(world.session, view)
    await eventually(lambda: len(world.api.requests) == 2)
    await steering.cancel(view)

    async def both_cut():
        return [each.fault for each in await world.events(view, v.RequestFailed)] == [
            "interrupted"
        ] * 2

    await eventually(both_cut)
    assert view.run.state == "cancelled" and view.run.ended.published


async def test_a_worker_with_another_key_never_serves_a_run(world):
    view = await world.run(play(subagent=[HttpError(402)]), CHECK, solo=True)
    await world.process("worker").drain()
    world.setenv(ANTHROPIC_API_KEY="someone-elses")
    await world.spawn("worker")

    await view.change(lambda _: record(v.RunResumed()))
    await world.settle(view)

    assert "another API key" in view.run.paused
    assert len(world.api.requests) == 1


async def test_requests_go_through_the_proxy_that_the_environment_names(world):
    world.serve(play(subagent=[write("a"), report()]))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        base_url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        world.setenv(
            ANTHROPIC_BASE_URL=base_url, http_proxy=world.api.url, no_proxy="", NO_PROXY=""
        )
        view = await world.start(None, CHECK, solo=True)

        await world.until(view, lambda run: run.ended or run.agents.waiting_for_api)

    assert view.run.state == "achieved"
