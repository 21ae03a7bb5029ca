"""The conversation that an agent's events add up to."""

import pytest
from msgspec import json

from events import vocabulary as v
from events.text import Text
from ops.testing import call
from tests.support.story import (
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

TWO_CALLS = replied(call("read", path="a"), call("read", path="b"))
SEARCHING = {"type": "server_tool_use", "name": "web_search", "input": {}}


def after(*past):
    return Story().at_work().add(began("Do it"), *past).conversation


def outline(conversation):
    """Each message's role, and the text of each of its blocks, or else the id of its call."""
    return [
        (each["role"], [b.get("text") or b.get("id") or b["tool_use_id"] for b in each["content"]])
        for each in json.decode(json.encode(conversation.messages))
    ]


OPENING, ASKED = ("user", ["Do it"]), ("assistant", ["use1", "use2"])
CASES = {
    "nothing yet": ([], [OPENING]),
    "what the model need not see": (
        [v.Claimed("lead", "worker"), failed("server"), v.Warmed("lead"), v.Parked("lead", "api")],
        [OPENING],
    ),
    "words before the first reply": ([told("mail", "Tabs")], [("user", ["Do it", "Tabs"])]),
    "one of two results": ([TWO_CALLS, finished(1)], [OPENING, ASKED]),
    "results out of order, and then words": (
        [TWO_CALLS, finished(2), finished(1), told("mail", "Tabs")],
        [OPENING, ASKED, ("user", ["use1", "use2", "Tabs"])],
    ),
    "a turn in two parts": (
        [replied(SEARCHING, stop="pause_turn"), replied("Found")],
        [OPENING, ("assistant", ["use1", "Found"])],
    ),
    "a handoff": ([used("read"), began("Go on")], [("user", ["Go on"])]),
    "long words": (
        [v.Told("lead", Text("Ta…", blob(b"Tabs")), "mail", 4)],
        [("user", ["Do it", "Tabs"])],
    ),
}


@pytest.mark.parametrize(("past", "messages"), CASES.values(), ids=CASES)
def test_the_messages(past, messages):
    assert outline(after(past)) == messages


def test_a_worker_that_followed_along_sends_the_same_bytes_as_one_that_takes_over():
    story = Story().at_work().add(began(), used("read"))
    followed, known = story.conversation, len(story.own_entries)

    story.add(began("Go on"), TWO_CALLS, finished(2, "é\n"), finished(1), told("mail"))
    followed.catch_up(story.own_entries[known:])

    assert json.encode(followed.messages) == json.encode(story.conversation.messages)
    assert followed.version == story.conversation.version == len(story.own_entries)


def test_only_a_failed_result_is_marked_as_an_error():
    results = after(TWO_CALLS, finished(1), finished(2, failed=True)).messages[-1].content

    assert [json.decode(each).get("is_error") for each in results] == [None, True]


def test_a_successor_knows_how_far_each_call_got():
    story = Story().at_work()
    story.add(began(), replied(call("read"), call("write"), call("edit"), cut=("use3",)))
    done, staged, cut_off = story.conversation.calls
    effect = v.FileStaged("lead", staged.key, Text("a"), "Created.")

    conversation = story.add(started(1), finished(1), started(2), effect).conversation

    assert conversation.unfinished == [staged, cut_off]
    assert conversation.started == {done.key, staged.key}
    assert conversation.effects == {staged.key: effect}
    assert (staged.cut, cut_off.cut) == (False, True)


def test_a_call_has_its_own_key_though_the_model_reuses_an_id():
    first, second = (each for each, _ in after(used("read"), used("read")).history)

    assert first.id == second.id and first.key != second.key


@pytest.mark.parametrize(
    ("past", "tokens"),
    [
        ([], 100),
        ([told("mail", "x" * 30)], 110),
        ([told("mail", "x" * 30), replied("Hm.", context=500)], 500),
        ([used("read", context=500, text="x" * 90)], 530),
        ([used("read", context=500), began(characters=60)], 20),
    ],
)
def test_the_size_is_what_the_api_counted_and_an_estimate_of_the_rest(past, tokens):
    assert after(past).tokens == tokens


@pytest.mark.parametrize(
    ("past", "answered", "end"),
    [
        ([], None, (0, 0)),
        ([told("mail"), TWO_CALLS], (0, 1), (0, 1)),
        ([TWO_CALLS, finished(1), finished(2)], (0, 0), (2, 1)),
    ],
)
def test_the_cache_breakpoints_are_the_ends_of_the_last_request_and_the_next(past, answered, end):
    conversation = after(past)

    assert (conversation.answered, conversation.end) == (answered, end)


@pytest.mark.parametrize(
    ("later", "seen"),
    [([], True), ([finished(2), used("read")], True), ([finished(2), began()], False)],
)
def test_a_result_counts_as_seen_from_its_arrival_until_a_handoff(later, seen):
    conversation = after(TWO_CALLS, finished(1, 'Say "no"\nto tabs.'), later)

    assert conversation.contains('"no"\nto') == seen
    assert not conversation.contains("spaces")


@pytest.mark.parametrize(
    ("past", "delegated"),
    [
        (used("read"), False),
        (dispatched(1), True),
        (v.Asked("q1", "agent", Text("Which?"), agent="lead", call="9-1"), True),
        ([dispatched(1), began()], False),
    ],
)
def test_dispatching_and_asking_count_as_delegating(past, delegated):
    assert after(past).has_dealt_with_others == delegated


@pytest.mark.parametrize(
    ("trusted", "features", "roles"),
    [
        (True, ("system_messages",), ["user", "system"]),
        (False, ("system_messages",), ["assistant", "user"]),
        (True, (), ["assistant", "user"]),
    ],
)
def test_only_trusted_words_after_a_result_are_a_system_message(trusted, features, roles):
    story = Story().at_work().add(began(features=features), used("read"))

    messages = story.add(told("mail", trusted=trusted)).conversation.messages

    assert [message.role for message in messages[-2:]] == roles


def test_warmings_are_counted_since_the_last_reply_and_a_failure_is_remembered():
    conversation = after(v.Warmed("lead", failed=True), used("read"), [v.Warmed("lead")] * 2)

    assert (conversation.warmings, conversation.warming_failed) == (2, True)


def test_an_agent_that_is_continued_keeps_its_messages_and_not_its_mistakes():
    past = [used("teleport", refused=True), replied("Hm."), failed("malformed")]

    def mistakes(of):
        return of.useless_replies, of.idle_replies, len(of.faults), len(of.history)

    before, continued = after(past), after(past, reported("lead"))

    assert (mistakes(before), mistakes(continued)) == ((1, 1, 1, 1), (0, 0, 0, 0))
    assert outline(continued) == outline(before)
