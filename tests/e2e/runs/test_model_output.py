"""Whatever a model sends, it gets an answer that it can act on, and no worker suffers."""

import pytest

from coordinator.facts import Facts
from coordinator.requests import messages
from events import vocabulary as v
from ops.runs import status, steering
from ops.testing import Reply, call, cut_off_call, redacted_thinking, thinking, web_search
from tests.support.scripts import bash, dispatch, in_turn, play, report, write

CHECK = "test -f a"


async def solo(world, *turns):
    return await world.run(play(subagent=[*turns, write("a"), report()]), CHECK, solo=True)


async def test_thinking_goes_back_exactly_as_it_came_from_any_worker(world):
    blocks = [thinking("Hm.", novel={"field": 1}), thinking(""), redacted_thinking()]
    script = play(subagent=[[*blocks, call("ask", question="Which?")], write("a"), report()])
    view = await world.run(script, CHECK, solo=True)
    await world.process("worker").drain()
    await world.spawn("worker")

    await view.change(
        lambda run: messages.answer(run, Facts.of(view), next(iter(run.dialogue.open)), "A")
    )
    await world.until(view, lambda run: run.ended)

    first, empty, redacted, _ = world.requests("subagent")[-1].messages[1]["content"]
    assert (first["novel"], empty["thinking"], redacted["type"]) == (
        {"field": 1},
        "",
        "redacted_thinking",
    )
    assert view.run.state == "achieved"


@pytest.mark.parametrize(
    ("mistake", "answer"),
    [
        (call("teleport", to="x"), "no tool named 'teleport'. Yours are: read, write"),
        (call("write", path="b"), 'takes at least {"path": "…", "content": "…"}'),
        (call("bash", command=["ls"]), "Expected `str`, got `array`"),
        (call("bash", command="ls\0"), "NUL"),
        (call("read", path="/invented/path.py"), "does not exist"),
        (call("read", path="x" * 5000), "too long"),
        (call("read", path="blob:../../home.json"), "No output is stored"),
        (call("edit", path="README.md", old="A projekt.", new=""), "A project."),
        (cut_off_call("write", '{"path": "b", "content": "the first ha'), "in parts"),
        (call("wait"), "nothing to wait for"),
    ],
)
async def test_a_bad_call_is_not_run_and_gets_an_error_to_act_on(world, mistake, answer):
    view = await solo(world, mistake)

    (result,) = world.api.requests[1].results
    assert result.is_error and answer in result.text
    assert view.run.agents["subagent"].ending.changed.head == "a (added)"


async def test_replies_that_the_api_would_not_take_back_are_mended(world):
    same_id = [bash("echo one") | {"id": "call 0"}, bash("echo two") | {"id": "call 0"}]

    view = await solo(world, Reply(), Reply("", *same_id), Reply(" \n"), bash("printf '\\xff'"))

    assert [result.text for result in world.api.requests[2].results] == ["one", "two"]
    assert view.run.state == "achieved"


async def test_only_report_finishes_and_after_two_reminders_the_lead_is_told(world):
    script = play(
        lead=[dispatch("idler goes"), dispatch("Finish.", agent="sub-1"), report()],
        idler=[write("a"), *["Next I will look at the file."] * 3, report()],
    )

    view = await world.run(script, CHECK)

    told = [each.why for each in await world.events(view, v.Told) if each.agent == "sub-1"]
    assert told == ["reminder", "reminder", "changes", "mail"]
    (news,) = world.requests("lead")[1].results
    assert "sub-1 is incomplete" in news.text and "not merged: a (added)" in news.text
    assert view.run.state == "achieved"


async def test_a_report_beside_a_failed_call_does_not_count(world):
    view = await solo(world, [report("Too soon."), bash("exit 3")])

    refused, failed = world.api.requests[1].results
    assert "Not counted" in refused.text and "Exit status 3" in failed.text
    assert status.result(view) == "Done."


async def test_a_model_that_never_sends_a_usable_call_is_stopped(world):
    script = play(subagent=lambda request: call(f"tool_{request.turn}"))

    view = await world.run(script, CHECK, solo=True, flags={"rounds": 1})

    assert (view.run.state, len(world.api.requests)) == ("not_achieved", 10)


async def test_an_agent_that_repeats_itself_is_told_and_then_stopped(world):
    cycle = ["ls", "pwd"]
    script = play(subagent=lambda request: bash(cycle[request.turn % len(cycle)]))

    view = await world.run(script, CHECK, solo=True, flags={"rounds": 1})

    assert "repeated the same action" in world.api.requests[3 * len(cycle)].latest
    assert len(world.api.requests) == 6 * len(cycle)
    assert view.run.agents["subagent"].state == "incomplete"


async def test_waiting_on_a_live_command_is_no_loop(world):
    view = await solo(world, bash("sleep 600", background=True), *[call("wait", timeout=0)] * 8)

    assert view.run.state == "achieved"
    assert await world.events(view, v.Told) == []


@pytest.mark.parametrize(
    "stop", ["end_turn", "stop_sequence", "max_tokens", "pause_turn", "brand_new"]
)
async def test_a_reply_that_stops_without_a_call_is_carried_on(world, stop):
    view = await solo(world, Reply("So far.", stop_reason=stop))

    assert view.run.state == "achieved"


async def test_a_reply_that_failed_its_schema_is_discarded(world):
    bad = Reply(write("never"), stop_reason="schema_enforcement_failed")

    view = await solo(world, in_turn(bad, bash("true")))

    assert world.api.requests[0].raw == world.api.requests[1].raw
    assert view.run.agents["subagent"].ending.changed.head == "a (added)"


async def test_the_argument_names_that_claude_is_used_to_are_taken(world):
    edit = call("edit", file_path="README.md", old_string="A", new_string="My", replace_all=True)

    view = await solo(world, edit)

    assert world.result(view, "README.md") == "My project.\n"


@pytest.mark.parametrize(("limit", "parts"), [(128_000, 0), (32_000, 1)])
async def test_a_long_thought_has_room_or_is_resumed(world, limit, parts):
    long = Reply(thinking("Hm. " * 50_000), write("a"))
    world.serve(play(subagent=[long, report()]), output_limit=limit)

    view = await world.run(None, CHECK, solo=True)

    assert world.api.requests[0].body["max_tokens"] == limit
    assert view.run.state == "achieved" and await world.events(view, v.Told) == []
    assert len(await world.events(view, v.ReplyPaused)) == parts


async def test_no_text_follows_the_results_while_a_search_is_pending(world):
    world.settings('[roles.subagent]\ngrant = ["web_search"]')
    search = web_search("tabs", "Tabs win.")
    turns = [[search[0], call("ask", question="Ready?")], [search[1], write("a")], report()]
    view = await world.run(play(subagent=turns), CHECK, solo=True)

    await steering.say(world.session, view, "Use tabs")
    await steering.answer(world.session, view, "Yes")
    await world.settle(view)

    assert "Use tabs" in world.api.requests[2].latest and view.run.state == "achieved"


async def test_the_summed_usage_of_searches_is_not_taken_for_the_context(world):
    world.settings('[roles.subagent]\ngrant = ["web_search"]\nceiling = 20000')
    searches = [block for query in "abc" for block in web_search(query, "Found.")]

    view = await solo(world, Reply(*searches, bash("true"), usage={"input_tokens": 90_000}))

    assert view.run.agents["subagent"].generations == 1


async def test_missing_usage_is_unknown_and_never_zero(world):
    view = await solo(world, Reply(bash("true"), usage=None))

    assert status.status(view)["usage"]["cost_usd"] is None


async def test_each_reply_is_priced_once_by_its_own_model(world):
    world.settings('[roles.subagent]\nmodel = "claude-fable-5-2"\neffort = "high"')
    million = dict.fromkeys(("cache_creation_input_tokens", "cache_read_input_tokens"), 0)
    million |= {"input_tokens": 1000, "output_tokens": 100, "cache_creation": None}
    script = play(
        lead=[
            Reply(dispatch("one"), usage=million),
            Reply(report(), usage=million, model="claude-opus-5"),
        ],
        one=[Reply(write("a"), report(), usage=million)],
    )

    view = await world.run(script, CHECK, flags={"review": "false"})

    assert view.run.budget.tally.usd == pytest.approx(0.006 + 0.012 + 0.0075)
    assert world.requests("one")[0].body["output_config"] == {"effort": "high"}


async def test_the_persons_price_wins_over_the_name_that_a_gateway_answers_with(world):
    world.settings('[models."claude-opus-5-5"]\nprice = { input = 1, output = 1 }')

    view = await solo(world, Reply(bash("true"), model="gateway/alias"))

    assert view.run.budget.tally.usd == pytest.approx(view.run.budget.tally.tokens / 1e6)
