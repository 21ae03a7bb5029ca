"""A context that never fills, a cache that is not missed, and nothing forgotten."""

import base64
import io
import random
import re

import pytest
from PIL import Image

from events import vocabulary as v
from events.errors import InputError
from ops.runs import steering
from ops.testing import HttpError, Reply, call
from subagent_worker.context import budget
from subagent_worker.model import caching
from tests.support.machine import eventually, git
from tests.support.scripts import bash, dispatch, in_turn, play, report, verdict, write

CHECK = "test -f a"
FILLER = "filler " * 250


def context(request):
    usage = request.usage
    return (
        usage["input_tokens"]
        + usage["cache_read_input_tokens"]
        + usage["cache_creation_input_tokens"]
    )


def long_lead(pieces, *, obeys=True, last=()):
    """A lead that dispatches one piece a turn, and whose notes say nothing of use."""
    turns = [
        *(dispatch(f"piece {n}") for n in range(pieces)),
        dispatch("final one"),
        *last,
        report(),
    ]
    take = in_turn(*turns)

    def lead(request):
        due = obeys and "<handoff-due>" in request.latest
        return call("handoff", summary="Keep going.") if due else take(request)

    def piece(request):
        number = request.opening.split()[1]
        return report(
            f"Piece {number} is done. {FILLER}", details=f"The code word is zebra{number}."
        )

    return {"lead": lead, "piece": piece, "final": [write("a"), report()]}


async def test_a_long_result_is_spilled_and_reading_the_spill_never_spills(world):
    def read_spill(**how):
        return lambda request: call("read", path=re.search(r"blob:\w+", request.text)[0], **how)

    turns = [bash("seq 100000"), read_spill(find="54321"), read_spill(), write("a"), report()]

    view = await world.run(play(subagent=turns), CHECK, solo=True)

    spilled, found, page = (request.latest for request in world.api.requests[1:4])
    assert spilled.startswith("1\n2\n") and "\n100000\n" in spilled and len(spilled) < 7000
    assert "100,000 lines" in spilled and "54321" in found and "blob:" not in page
    assert sum(bool(each.spill) for each in await world.events(view, v.ToolFinished)) == 1


async def test_a_summary_is_capped_and_the_rest_stays_behind_its_pointer(world):
    script = play(
        lead=[dispatch("wordy one"), call("recall", query="sub-1"), report()],
        wordy=[write("a"), report(f"{FILLER * 3} kumquat {FILLER * 3}")],
    )

    await world.run(script, CHECK)

    summary, recalled = (request.latest for request in world.requests("lead")[1:])
    assert len(summary) < 2300 and "kumquat" not in summary and "kumquat" in recalled


@pytest.mark.parametrize("question", ["billing retry limit", "Which retry limit suits billing?"])
async def test_recall_prefers_words_in_one_sentence_to_the_same_words_scattered(world, question):
    scattered = report("Billing suits us. Billing is fine. The retry limit is as it was.")
    script = play(
        lead=[
            [dispatch("fact one"), *[dispatch("noise one")] * 9],
            call("recall", query=question),
            report(),
        ],
        fact=[write("a"), report(f"{FILLER}. The retry limit of billing is 7.")],
        noise=[scattered],
    )

    await world.run(script, CHECK)

    best = world.requests("lead")[-1].latest.splitlines()[:3]
    assert any(hit.endswith("sub-1: The retry limit of billing is 7.") for hit in best)


@pytest.mark.parametrize(("obeys", "cause"), [(True, "note"), (False, "forced")])
async def test_the_lead_stays_under_its_ceiling_and_forgets_nothing(world, obeys, cause):
    world.settings("[roles.lead]\nceiling = 8000")
    parts = long_lead(30, obeys=obeys, last=[call("recall", query="code word zebra3")])

    view = await world.run(play(**parts), CHECK)

    assert view.run.state == "achieved" and len(view.run.dispatches.all) == 31
    requests = world.requests("lead")
    assert max(map(context, requests)) <= 8000
    causes = [
        each.cause for each in await world.events(view, v.GenerationBegan) if each.agent == "lead"
    ]
    assert len(causes) > 2 and set(causes[1:]) == {cause}
    assert "Make it so" in requests[-1].opening and "<ledger>" in requests[-1].opening
    recalled = next(each for each in requests if "code word zebra3" in str(each.messages[-3:]))
    assert "<ledger>" in recalled.opening  # A handoff may follow it.
    assert re.search(r"#\d+ report, sub-4: .*zebra3", recalled.latest)
    assert await world.events(view, v.CacheMissed) == []


async def test_the_persons_words_and_the_notes_reach_every_later_generation_and_the_judge(world):
    world.settings("[roles.lead]\nceiling = 8000")
    parts = long_lead(25)
    later = parts["lead"]
    first = in_turn([call("note", text="We use tabs."), call("ask", question="Ready?")], None)
    parts["lead"] = lambda request: first(request) or later(request)
    script = play(**parts, judge=[bash("ls -l a"), verdict("pass", "I ran `ls -l a`")])
    view = await world.run(script)

    await steering.say(world.session, view, "leave tests/ alone")
    await steering.answer(world.session, view, "Quite ready")
    await world.settle(view)

    openings = list(dict.fromkeys(request.opening for request in world.requests("lead")))[1:]
    assert len(openings) >= 2 and all("We use tabs." in each for each in openings)
    for opening in [*openings, world.requests("judge")[0].opening]:
        assert "leave tests/ alone" in opening and "Quite ready" in opening


async def test_work_in_flight_carries_over_a_handoff(world):
    def lead(request):
        if "<ledger>" not in request.opening:
            return [dispatch("slow one", background=True), call("handoff", summary="Waiting.")]
        return [call("wait"), report()][request.turn]

    script = play(
        lead=lead, slow=[call("ask", question="Which colour?"), write("a"), report("Blue it is.")]
    )
    view = await world.run(script, CHECK)
    await world.until(view, lambda run: run.agents["lead"].turns == 2)
    await steering.answer(world.session, view, "Blue")
    await world.settle(view)

    last = world.requests("lead")[-1]
    assert "Open work:\n- sub-1" in last.opening and "Blue it is." in last.latest


@pytest.mark.parametrize("complaint", ["prompt is too long: 1 > 0", "Could not process image"])
async def test_a_history_that_the_api_refuses_even_when_shortened_restarts_and_says_why(
    world, complaint
):
    turns = in_turn(bash("echo a finding"), *[HttpError(400, complaint)] * 2, write("a"), report())

    view = await world.run(play(subagent=turns), CHECK, solo=True)

    assert view.run.state == "achieved" and "<handoff-due>" in world.api.requests[2].latest
    opening = world.api.requests[3].opening
    assert "a finding" in opening and "without a note" in opening and complaint in opening


async def test_a_reply_that_jumps_the_ceiling_still_ends_in_a_note(world):
    world.settings("[roles.subagent]\nceiling = 8000")
    turns = in_turn(write("a", "word " * 8000), call("handoff", summary="Wrote a."), report())

    await world.run(play(subagent=turns), CHECK, solo=True)

    assert "<note>\nWrote a." in world.requests("subagent")[-1].opening


@pytest.mark.parametrize(("limit", "most"), [("MOST_IMAGES", 2), ("MOST_REQUEST_BYTES", 500_000)])
async def test_images_that_no_request_could_hold_are_left_out(world, monkeypatch, limit, most):
    monkeypatch.setattr(budget, limit, most)
    Image.frombytes("RGB", (220, 220), random.Random(1).randbytes(145_200)).save(
        world.project / "noise.png"
    )
    reads = [call("read", path="noise.png")] * 3

    await world.run(play(subagent=[reads, write("a"), report()]), CHECK, solo=True)

    left_out = ["left out" in result.text for result in world.api.requests[1].results]
    assert left_out == [False, False, True]


async def test_an_agent_that_only_reads_and_hands_off_pauses_the_run(world):
    script = play(subagent=[call("read", path="README.md"), call("handoff", summary="Read it.")])

    view = await world.run(script, CHECK, solo=True)

    assert "3 generations without changing a file" in view.run.paused


async def test_a_task_that_alone_passes_the_ceiling_is_refused(world):
    with pytest.raises(InputError, match=r"raise \[roles.lead\] ceiling"):
        await world.start(play(), task="word " * 50_000)

    assert await world.session.log.runs() == []


async def test_a_small_window_is_a_setting_and_too_small_a_one_is_reported(world):
    world.serve(
        play(subagent=[write("a"), report()]),
        models_api=False,
        cache_usage=False,
        extra_models=["smol"],
    )
    world.settings("[models.smol]\nwindow = 2048")
    with pytest.raises(InputError, match=r'raise \[models."smol"\] window'):
        await world.start(None, CHECK, flags={"model": "smol"})

    world.settings("[models.smol]\nwindow = 8192")
    view = await world.run(None, CHECK, solo=True, flags={"model": "smol"})

    assert view.run.state == "achieved" and view.run.budget.tally.usd is None
    assert world.api.requests[0].body["max_tokens"] < 8192 - 2048


async def test_images_are_scaled_and_a_text_file_named_png_is_text(world):
    Image.new("RGB", (2500, 1000)).save(world.project / "big.png")
    world.files({"fake.png": "just words\n"})
    reads = [call("read", path="big.png"), call("read", path="fake.png")]

    await world.run(play(subagent=[reads, write("a"), report()]), CHECK, solo=True)

    picture, fake = world.api.requests[1].messages[-1]["content"]
    data = base64.b64decode(picture["content"][1]["source"]["data"])
    assert Image.open(io.BytesIO(data)).width == 1568
    assert "just words" in fake["content"][0]["text"]


async def test_a_reply_with_many_calls_does_not_push_the_cache_out_of_reach(world):
    many = [call("read", path="README.md", limit=n) for n in range(1, 41)]

    await world.run(play(subagent=[bash("seq 2000"), many, write("a"), report()]), CHECK, solo=True)

    requests = world.requests("subagent")
    assert [each.usage["cache_read_input_tokens"] for each in requests[2:]] == [
        context(each) for each in requests[1:-1]
    ]


async def test_agents_of_one_role_share_a_cached_prefix(world):
    script = play(
        lead=[dispatch("one"), dispatch("two"), report()],
        one=[report()],
        two=[write("a"), report()],
    )
    world.serve(script, cache_minimum=256)

    await world.run(None, CHECK)

    assert world.requests("two")[0].usage["cache_read_input_tokens"] > 800


async def test_a_lead_that_waits_forty_minutes_does_not_pay_for_its_prefix_again(world):
    def slow(_):
        world.api.advance(40 * 60)
        return [write("a"), report()]

    await world.run(play(lead=[dispatch("slow"), report()], slow=slow), CHECK, task=FILLER)

    first, second = world.requests("lead")
    assert second.usage["cache_read_input_tokens"] == context(first)


async def test_a_waiting_agent_keeps_its_prefix_warm(world, monkeypatch):
    monkeypatch.setitem(caching.SECONDS, "5m", 30.0)
    monkeypatch.setattr(caching, "WARM_AT", 0.01)
    script = play(subagent=[call("ask", question="Ready?"), write("a"), report()])
    view = await world.run(script, CHECK, solo=True, task=FILLER)

    warmed = await eventually(lambda: world.events(view, v.Warmed))

    first, warming, *_ = world.api.requests
    assert not warmed[0].failed and warming.body["max_tokens"] == 0
    assert warming.usage["cache_read_input_tokens"] == context(first)


async def test_an_unexpected_miss_is_an_event_with_its_cause(world):
    script = play(subagent=[call("ask", question="Ready?"), write("a"), report()])
    view = await world.run(script, CHECK, solo=True, task=FILLER)

    world.api.advance(600)  # Only the server's clock: to the worker this is an eviction.
    await steering.answer(world.session, view, "Yes")
    await world.settle(view)

    (miss,) = await world.events(view, v.CacheMissed)
    assert (miss.expected, miss.tokens) == (False, context(world.api.requests[0])) and miss.cause


async def test_the_workbench_costs_nothing_until_it_has_scripts(world):
    script = play(
        lead=[dispatch("maker"), dispatch("user"), report()],
        maker=[
            write("$PERENNIAL_WORKBENCH/seed.sh", "#!/bin/sh\n# Makes the file a\ntouch a\n"),
            report(),
        ],
        user=[bash("sh $PERENNIAL_WORKBENCH/seed.sh"), report()],
    )

    view = await world.run(script, CHECK)

    assert "workbench" not in world.requests("maker")[0].opening
    assert "seed.sh: Makes the file a" in world.requests("user")[0].opening
    assert git(world.project, "diff", "--name-only", "main", view.spec.branch) == "a"


def costly(*blocks):
    return Reply(*blocks, output_tokens=10_000)


async def test_a_budget_holds_across_workers_and_resume_goes_on(world):
    def spender(request):
        return costly(
            report() if request.turn == 4 else write(f"{request.opening[0]}{request.turn}")
        )

    names = ["w", "x", "y", "z"]
    world.serve(play(lead=[[dispatch(name) for name in names], report()], subagent=spender))
    for _ in range(3):
        await world.spawn("worker")

    view = await world.run(None, "test -f z3", flags={"budget": "1.5"})

    assert "--budget" in view.run.paused and 1.2 < view.run.budget.tally.usd <= 1.5
    world.configure(budget="none")
    await steering.resume(world.session, view)
    assert (await world.settle(view)).run.state == "achieved"


async def test_a_budget_with_an_unknown_price_is_refused_until_settings_give_one(world):
    flags = {"model": "claude-unpriced", "budget": "5"}
    with pytest.raises(InputError, match="price of claude-unpriced is unknown"):
        await world.start(play(subagent=[write("a"), report()]), CHECK, flags=flags)

    world.settings('[models."claude-unpriced"]\nprice = { input = 1, output = 1 }')
    view = await world.run(None, CHECK, solo=True, flags=flags)

    assert view.run.budget.tally.usd == pytest.approx(view.run.budget.tally.tokens / 1e6)


@pytest.mark.parametrize(("limit", "value"), [("max_tokens", 6000), ("max_hours", 0.0003)])
async def test_tokens_and_hours_are_limited_without_prices(world, limit, value):
    script = play(
        subagent=lambda request: bash(f"sleep {600 * (limit == 'max_hours')} # {request.turn}")
    )

    view = await world.run(
        script, CHECK, solo=True, flags={"model": "claude-unpriced", limit: value}
    )

    assert f"--{limit.replace('_', '-')}" in view.run.paused
    assert view.run.budget.tally.tokens <= 6000 and view.run.budget.tally.usd in (None, 0)
