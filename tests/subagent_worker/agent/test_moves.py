"""What an agent does next, given its past events."""

import time
from types import SimpleNamespace

import pytest
from msgspec import structs

from events import clock
from events import vocabulary as v
from events.text import Text
from judge.tools import TOOLS
from ops.testing import call, thinking
from subagent_worker.agent import model_turn, moves
from subagent_worker.agent.move_kinds import (
    Adapt,
    AddMessage,
    AskModel,
    DeliverMail,
    End,
    Pause,
    RunTools,
    StartConversation,
)
from subagent_worker.agent.session import AgentSession
from subagent_worker.context.situation import Situation
from tests.support.story import (
    MODEL,
    Story,
    began,
    blob,
    dispatched,
    failed,
    finished,
    replied,
    reported,
    started,
    told,
    used,
)

# The lead's ceiling is 64,000 tokens, so it is asked for a handoff at 51,200.
FULL, OVERFULL = 51_200, 64_001
SAID = v.Said(Text("Use tabs"))
REMINDER = "Only `report` finishes your work. Call it, or go on with a tool call."
HANDOFF_DUE = AddMessage("handoff", moves.HANDOFF_DUE.format(8_000))
LOOPING = AddMessage("loop", moves.LOOPING)
HANDOFF = replied(call("handoff", summary="Go on."))
SEARCHING = {"type": "server_tool_use", "name": "web_search", "input": {}}
SAME = used("read", signature="same")
IDLE = [replied("Hm."), told("reminder")]
THOUGHT = [replied(thinking("Hm."), call("read")), finished()]
UNSIGNED = v.RequestFailed("lead", "history", "Invalid `signature` in `thinking` block")
GROWING = [used("read", context=2000 + 800 * turn) for turn in range(60)]
CHEAP_TURNS = GROWING[:20]


def move(story, model=MODEL, **role_changes):
    """For an agent that has been told of the situation."""
    agent, spec, conversation = story.run.agents[story.agent], story.facts.spec, story.conversation
    role = structs.replace(spec.roles[agent.role], **role_changes)
    models = {"model": model, "other": structs.replace(MODEL, name="other")}
    spec = structs.replace(spec, roles={agent.role: role}, models=models)
    situation = Situation(story.run, spec, story.now)
    conversation.situation = situation.key
    return moves.next_move(conversation, agent, situation, TOOLS.traits)


def adapted(cause, model="model", **more):
    return lambda story: v.Adapted(
        story.agent, cause, "", model, story.conversation.generation.prefix, ("effort",), **more
    )


def lead(*past):
    return Story().at_work().add(began(), *past)


def test_an_agent_without_a_conversation_begins_one():
    assert move(Story().at_work()) == StartConversation("start")


# What has happened since the lead's conversation began, and what it does next.
CASES = {
    "nothing yet": ([], AskModel()),
    "a call": ([replied(call("read"))], RunTools()),
    "a call that a crash cut off": ([replied(call("read")), started()], RunTools()),
    "one of two results": ([replied(call("read"), call("read")), finished(2)], RunTools()),
    "every result": ([used("read")], AskModel()),
    "a passing fault": ([used("read"), failed("overloaded")], AskModel()),
    # Messages
    "a message": ([used("read"), SAID], DeliverMail()),
    "a message during a call": ([replied(call("read")), SAID], RunTools()),
    "a message that was delivered": (
        [SAID, lambda story: told("mail", read=(story.run.position,))],
        AskModel(),
    ),
    "a message during the API's own tool": (
        [replied(SEARCHING, stop="pause_turn"), SAID],
        AskModel(),
    ),
    # Replies without a call
    "words alone": ([replied("Hm.")], AddMessage("reminder", REMINDER)),
    "an unknown stop reason": (
        [replied("Hm.", stop="brand_new")],
        AddMessage("reminder", REMINDER),
    ),
    "the output limit": (
        [replied("Hm", stop="max_tokens")],
        AddMessage("reminder", f"{moves.CUT_SHORT} {REMINDER}"),
    ),
    "a paused turn": ([replied("Hm.", stop="pause_turn")], AddMessage("continue", "Go on.")),
    "a reminder": ([IDLE], AskModel()),
    "one ignored reminder": ([IDLE, replied("Hm.")], AddMessage("reminder", REMINDER)),
    "two ignored reminders": (
        [IDLE, IDLE, replied("Hm.")],
        End("incomplete", "It stopped without calling `report`, despite reminders."),
    ),
    "a call between reminders": (
        [IDLE, IDLE, used("read"), replied("Hm.")],
        AddMessage("reminder", REMINDER),
    ),
    # Replies that cannot be used
    "three malformed replies": ([failed("malformed")] * 3, AskModel()),
    "four malformed replies": (
        [failed("malformed")] * 4,
        Pause("lead got no usable reply in 4 tries. It was malformed."),
    ),
    "five broken streams": (
        [failed("stream")] * 5,
        Pause("lead got no usable reply in 5 tries. It was stream."),
    ),
    "a long outage": ([failed("overloaded"), failed("rate_limit")] * 20, AskModel()),
    "an unknown error": ([used("read"), failed("unknown")], Pause("It was unknown.")),
    "a resume after it": ([used("read"), failed("unknown"), v.RunResumed()], AskModel()),
    "a good reply among malformed ones": (
        [[failed("malformed")] * 3, used("read"), failed("malformed")],
        AskModel(),
    ),
    "nine refused calls": ([used("teleport", refused=True)] * 9, AskModel()),
    "ten refused calls": (
        [used("teleport", refused=True)] * 10,
        End("incomplete", "10 replies in a row had no call that could run."),
    ),
    "ten calls that ran and failed": ([used("read", failed=True)] * 10, AskModel()),
    # Loops
    "the same result twice": ([SAME] * 2, AskModel()),
    "the same result three times": ([SAME] * 3, LOOPING),
    "five times, with a warning": ([[SAME] * 3, told("loop"), [SAME] * 2], AskModel()),
    "six times, with a warning": (
        [[SAME] * 3, told("loop"), [SAME] * 3],
        End("incomplete", "It was stopped for repeating one `read` call."),
    ),
    "a warning that it has not yet seen": ([[SAME] * 6, told("loop")], AskModel()),
    "a second loop after something new": (
        [[SAME] * 3, told("loop"), used("read"), [SAME] * 3],
        LOOPING,
    ),
    "waits on something live": ([used("wait", signature="")] * 8, AskModel()),
    # Handoffs
    "a context that is nearly full": ([used("read", context=FULL - 1)], AskModel()),
    "a full context": ([used("read", context=FULL)], HANDOFF_DUE),
    "a full context during the API's own tool": (
        [replied(SEARCHING, stop="pause_turn", context=FULL)],
        AskModel(),
    ),
    "a request for a handoff, ignored once": (
        [used("read"), told("handoff"), used("read", context=FULL)],
        AskModel(),
    ),
    "a request for a handoff, ignored twice": (
        [used("read"), told("handoff"), used("read"), used("read")],
        StartConversation("forced", "A handoff was asked for, and not given."),
    ),
    "a context above the ceiling": ([used("read", context=OVERFULL)], HANDOFF_DUE),
    "a full window": (
        [used("read", context=199_000)],
        Adapt("history", "The conversation filled the model's window."),
    ),
    "the person's wish for a handoff": ([used("read"), v.HandoffRequested("lead")], HANDOFF_DUE),
    "a handoff": ([HANDOFF, finished()], StartConversation("note")),
    "a handoff and a message": ([HANDOFF, finished(), SAID], StartConversation("note")),
    "a handoff that failed": ([HANDOFF, finished(failed=True)], AskModel()),
    "a fresh conversation": ([used("read", context=OVERFULL), began()], AskModel()),
    "a prompt that is too long": (
        [used("read"), failed("too_long")],
        Adapt("history", "It was too_long."),
    ),
    "a conversation that was shortened": ([used("read"), adapted("history", keep=99)], HANDOFF_DUE),
    "a history that the API refuses even then": (
        [used("read"), adapted("history", keep=99), failed("history")],
        StartConversation("forced", "It was history."),
    ),
    "thinking from under another key": (
        [THOUGHT, UNSIGNED],
        Adapt("model", f"lead goes on without its earlier thinking. {UNSIGNED.detail}"),
    ),
    "the same complaint without any thinking": (
        [THOUGHT, adapted("model"), UNSIGNED],
        Adapt("history", UNSIGNED.detail),
    ),
    "a first request that is too long": ([failed("too_long")], Pause("It was too_long.")),
    "two generations without progress": ([began(progress=False)] * 2, AskModel()),
    "a resume after three": ([[began(progress=False)] * 3, v.RunResumed()], AskModel()),
}


@pytest.mark.parametrize(("past", "expected"), CASES.values(), ids=CASES)
def test_the_next_move(past, expected):
    assert move(lead(past)) == expected


@pytest.mark.parametrize(
    ("past", "reason"),
    [
        ([began(progress=False)] * 3, "lead went through 3 generations without changing a file"),
        ([replied("Hm", stop="max_tokens"), told("reminder")] * 3, "hit the output limit 3 times"),
        (began(characters=3 * 60_000), "about 60,000 tokens, and it has room for 51,200"),
    ],
)
def test_a_conversation_that_cannot_help_pauses_the_run(past, reason):
    pause = move(lead(past))

    assert isinstance(pause, Pause) and reason in pause.reason


@pytest.mark.parametrize(
    ("past", "handoffs", "expected"),
    [(GROWING, True, HANDOFF_DUE), (GROWING, False, AskModel()), (CHEAP_TURNS, True, AskModel())],
)
def test_a_handoff_comes_early_if_it_is_cheaper_and_the_role_allows(past, handoffs, expected):
    story = lead(past, used("read", context=2000 + 1200 * len(past)))

    assert move(story, handoffs=handoffs, ceiling=None) == expected


@pytest.mark.parametrize(
    ("tool", "news", "expected"),
    [
        ("wait", reported("sub-1"), AskModel()),
        ("dispatch", reported("sub-1"), AskModel()),
        ("read", reported("sub-1"), DeliverMail()),
        ("teleport", reported("sub-1"), DeliverMail()),
        ("wait", v.AgentEnded("sub-1", "failed", Text("Oh")), DeliverMail()),
        ("wait", SAID, DeliverMail()),
    ],
)
def test_only_a_report_is_left_for_a_lead_that_is_collecting_them(tool, news, expected):
    story = lead(used(tool))
    story.then(dispatched(1))

    assert move(story.add(news)) == expected


def test_a_subagent_ends_when_its_fallback_refuses_too():
    story = lead()
    story.then(dispatched(1))
    story.agent = "sub-1"
    model = structs.replace(MODEL, fallback="other")

    story.add(began(), used("read"), failed("refusal"))
    assert move(story, model) == Adapt("refusal", "It was refusal. sub-1 goes on with other.")

    story.add(adapted("refusal", "other", refused_by="model"), failed("refusal"))
    assert move(story, model) == End("failed", "It was refusal.")


def test_a_model_that_the_person_named_later_has_its_own_fallback():
    story = lead(adapted("refusal", refused_by="earlier"), failed("refusal"))

    assert move(story, structs.replace(MODEL, fallback="other")).cause == "refusal"


def test_the_next_generation_goes_back_from_the_fallback():
    story = lead(adapted("refusal", "other", refused_by="model"), began(model="other"))

    back = move(story, structs.replace(MODEL, fallback="other"))

    assert back == Adapt("model", "lead goes on with model.")


def test_a_conversation_with_another_model_is_adapted_first():
    assert move(lead(began(model="other"))) == Adapt("model", "lead goes on with model.")


@pytest.mark.parametrize("features", [(), ("effort", "strict")])
def test_a_feature_that_was_switched_on_or_off_is_taken_up_at_once(features):
    assert move(lead(began(model="model", features=features))).cause == "feature"


def test_a_feature_that_was_refused_is_not_taken_up_again():
    story = lead(adapted("feature", refused_feature="strict"))

    assert move(story, structs.replace(MODEL, strict=True)) == AskModel()


@pytest.mark.parametrize(("written_by", "warms"), [("model", True), ("other", False)])
def test_a_waiting_agent_keeps_warm_only_the_cache_of_its_present_model(written_by, warms):
    conversation = lead(began(model=written_by), replied(call("wait"))).conversation
    conversation.last_reply = structs.replace(conversation.last_reply, cached=1000)
    agent = SimpleNamespace(last_request_at=time.time())
    session = SimpleNamespace(conversation=conversation, agent=agent, model=MODEL, lifetime="5m")

    assert bool(model_turn.warm_at(session)) == warms


def test_a_model_that_cannot_see_is_sent_no_images():
    def seen(story):
        return structs.replace(finished()(story), result=blob([{"type": "image"}]))

    story, blind = lead(replied(call("read")), seen), structs.replace(MODEL, images=False)

    assert move(story, blind) == Adapt("history", "model cannot see its images.")


@pytest.mark.parametrize(
    ("later", "notice"),
    [
        (used("read"), None),
        ([used("read")] * 6, "$0.04 of $0.10"),
        (v.LimitsSet(usd=9), "$9.00 of $9.00"),
    ],
)
def test_an_agent_hears_of_the_budget_again_only_when_that_has_changed_much(later, notice):
    story = Story().at_work().add(v.LimitsSet(usd=0.1))
    situation = Situation(story.run, story.facts.spec, story.now)
    story.add(began(situation=situation.key), later)

    chosen = moves.next_move(story.conversation, story.run.agents["lead"], situation, TOOLS.traits)

    assert notice in chosen.text if notice else chosen == AskModel()


def test_an_agent_is_told_the_date_of_the_wall_clock_after_its_machine_has_slept(monkeypatch):
    story, week = Story().at_work(), 7 * 86_400
    monkeypatch.setattr(clock, "now", lambda: 1_000_000_000)
    monkeypatch.setattr(clock, "drift", lambda: week)
    view = SimpleNamespace(run=story.run, spec=story.facts.spec)
    session = AgentSession(None, view, story.run.agents["lead"], story.conversation)

    assert "Today is 2001-09-16" in session.situation.describe(is_first=True)


def test_a_reminder_names_the_tool_that_finishes_the_role():
    story = Story(goal=None)
    story.then()
    story.agent = "planner"

    assert "Only `submit_goal` finishes" in move(story.add(began(), replied("Hm."))).text


@pytest.mark.parametrize(
    ("signatures", "times"),
    [
        ("", 1),
        ("abc", 1),
        ("baaa", 3),
        ("aaab", 1),
        ("ababab", 3),
        ("bababab", 3),
        ("xabcabc", 2),
        ("aabaabaab", 3),
        ("abcdabcd", 1),
    ],
)
def test_repeats_counts_the_latest_cycle_of_up_to_three(signatures, times):
    assert moves.repeats(list(signatures)) == times
