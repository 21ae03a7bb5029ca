"""Pausing, interrupting, cancelling and accepting, in each state that a run can be in."""

import pytest

from coordinator.requests.lifecycle import accept, cancel, interrupt, pause
from events import vocabulary as v
from events.commands import WORK, Command
from events.decision import NOTHING
from events.errors import InputError
from tests.support.story import Story, ended

STORIES = {
    "running": lambda: Story().at_work(),
    "paused": lambda: Story().at_work().add(v.RunPaused("why")),
    "unproved": lambda: Story().judged("unverifiable"),
    "closing": lambda: Story().judged("pass"),
    "achieved": lambda: Story().add(ended("achieved")),
    "not_achieved": lambda: Story().add(ended("not_achieved")),
    "cancelled": lambda: Story().add(ended("cancelled")),
    "accepted": lambda: Story().add(ended("accepted")),
}
OVER = ["closing", "achieved", "not_achieved", "cancelled", "accepted"]


def cases(*rows):
    return [(ask, state, *rest) for ask, states, *rest in rows for state in states]


@pytest.mark.parametrize(
    ("ask", "state", "reason"),
    cases(
        (pause, ["running", "unproved"], "Paused by the person."),
        (interrupt, ["running", "unproved"], "Interrupted with Ctrl-C."),
    ),
)
def test_a_run_is_paused(ask, state, reason):
    story = STORIES[state]()

    assert story.add(ask(story.run)).run.paused == reason


@pytest.mark.parametrize(
    ("ask", "state", "outcome"),
    cases(
        (cancel, ["running", "paused", "unproved"], "cancelled"),
        (accept, ["unproved", "not_achieved"], "accepted"),
    ),
)
def test_a_run_is_closed_by_a_worker_and_asking_twice_adds_nothing(ask, state, outcome):
    story = STORIES[state]()

    story.add(decision := ask(story.run))

    assert (story.run.closing.outcome, decision.commands) == (outcome, (Command(WORK, "r"),))
    assert ask(story.run) == NOTHING


@pytest.mark.parametrize(
    ("ask", "state"),
    cases(
        (pause, ["paused"]),
        (interrupt, ["paused", *OVER]),
        (cancel, ["closing", "cancelled"]),
        (accept, ["accepted"]),
    ),
)
def test_nothing_happens(ask, state):
    assert ask(STORIES[state]().run) == NOTHING


@pytest.mark.parametrize(
    ("ask", "state", "complaint"),
    cases(
        (pause, OVER, "has ended"),
        (cancel, ["achieved", "not_achieved", "accepted"], "has ended"),
        (accept, ["running", "paused", "closing", "achieved", "cancelled"], "not proved"),
    ),
)
def test_a_request_that_does_not_fit_is_refused(ask, state, complaint):
    with pytest.raises(InputError, match=complaint):
        ask(STORIES[state]().run)
