"""The person's messages and answers."""

import pytest

from coordinator.requests.messages import answer, open_question, say
from events import vocabulary as v
from events.errors import InputError
from events.text import Text, name_of
from tests.support.story import Story, dispatched, ended, reported


def with_subagent():
    story = Story().at_work()
    story.then(dispatched(1))
    return story


def asked(topic, *options):
    agent = "lead" if topic == "agent" else None
    return Story().at_work().add(v.Asked("q1", topic, Text("Well?"), options, agent))


@pytest.mark.parametrize(
    ("to", "stored", "reader"), [(None, None, "lead"), ("lead", None, "lead"), ("sub-1",) * 3]
)
def test_a_message_goes_to_the_lead_unless_it_names_a_subagent(to, stored, reader):
    story, said = with_subagent(), v.Said(Text("Use tabs"), stored)

    story.add(say(story.run, story.facts, " Use tabs\n", to))

    assert [a.id for a in story.run.agents.values() if said in a.inbox.values()] == [reader]


def test_a_long_message_is_stored_whole_and_with_its_bad_bytes_replaced():
    story = Story()

    decision = say(story.run, story.facts, "word " * 999 + "\udcff")

    (said,), (stored,) = decision.events, decision.blobs
    assert stored.decode() == "word " * 999 + "\ufffd" and said.text.blob == name_of(stored)


@pytest.mark.parametrize(
    ("past", "text", "to", "complaint"),
    [
        ([], " \n", None, "is empty"),
        ([], "Hi", "sub-2", "At work: lead, sub-1"),
        (reported("sub-1"), "Hi", "sub-1", "No agent 'sub-1' is at work"),
        (v.RunClosing("achieved", ""), "Hi", None, "has ended"),
        (ended("achieved"), "Hi", None, "follows it up"),
    ],
)
def test_a_message_that_no_one_would_read_is_refused(past, text, to, complaint):
    story = with_subagent().add(past)

    with pytest.raises(InputError, match=complaint):
        say(story.run, story.facts, text, to)


@pytest.mark.parametrize(
    ("question", "text", "words", "agreed"),
    [
        (("agent", "red", "blue"), "2", "blue", False),
        (("agent", "red", "blue"), "3", "3", False),
        (("agent", "2", "4"), "2", "2", False),
        (("agent",), "yes", "yes", False),
        (("agent",), "no", "no", False),
        (("agent",), "accept", "accept", False),
        (("confirm",), " Looks good! ", "Looks good!", True),
        (("confirm",), "yes, but in red", "yes, but in red", False),
        (("baseline", "go on"), "1", "go on", True),
        (("baseline",), "Yes, go on.", "Yes, go on.", True),
        (("baseline",), "好的，继续。", "好的，继续。", True),  # noqa: RUF001
        (("baseline",), "No, do not go on", "No, do not go on", False),
        (("baseline",), "ok?", "ok?", False),
        (("baseline",), "...", "...", False),
        (("verdict",), "yes", "yes", False),
    ],
)
def test_an_answer_is_read_by_its_question(question, text, words, agreed):
    story = asked(*question)

    decision = answer(story.run, story.facts, "q1", text)

    assert decision.events == (v.Answered("q1", Text(words), agreed),)


@pytest.mark.parametrize("text", ["Accept.", "1"])
def test_the_answer_accept_ends_a_run_that_was_not_proved(text):
    story = asked("verdict", "accept")

    assert story.add(answer(story.run, story.facts, "q1", text)).run.closing.outcome == "accepted"


@pytest.mark.parametrize(
    ("past", "question", "text", "complaint"),
    [
        ([], "q1", "No.", "Say what should change"),
        ([], "q1", "", "is empty"),
        ([], "q2", "yes", "no such open question"),
        (v.Answered("q1", Text("yes"), True), "q1", "yes", "no such open question"),
        (ended("cancelled"), "q1", "yes", "no such open question"),
    ],
)
def test_an_answer_that_cannot_be_acted_on_is_refused(past, question, text, complaint):
    story = asked("confirm").add(past)

    with pytest.raises(InputError, match=complaint):
        answer(story.run, story.facts, question, text)


def test_the_oldest_open_question_is_meant_unless_one_is_named():
    run = asked("agent").add(v.Asked("q2", "agent", Text("And?"), agent="lead")).run

    assert [open_question(run, name).asked.question for name in (None, "q2")] == ["q1", "q2"]
