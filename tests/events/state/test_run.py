"""What a run's log adds up to: the findings that stand, and the state that is shown."""

import pytest

from coordinator.goals import freeze
from events import vocabulary as v
from events.documents import Brief
from events.text import Text
from tests.support.story import GOAL, Story, dispatched, ended, reported

FOLLOW_UP = [ended("not_achieved"), v.RunReopened(), v.Said(Text("Try again"))]
OUTDATING = [freeze(GOAL), freeze(GOAL, amended=False), freeze(Brief("Another task")), FOLLOW_UP]


def results(story):
    return {criterion: found.result for criterion, found in story.run.findings.items()}


def test_a_baseline_is_no_verdict():
    story = Story().at_work()

    assert story.run.exams.baseline["c1"].result == "fail" and results(story) == {}


@pytest.mark.parametrize(
    "later",
    [[], v.Said(Text("Hurry")), [v.RunPaused("why"), v.RunResumed()], ended("not_achieved")],
)
def test_findings_stand_while_the_goal_does(later):
    assert results(Story().judged("fail").add(later)) == {"c1": "fail"}


@pytest.mark.parametrize("later", OUTDATING)
def test_an_amendment_or_a_follow_up_outdates_findings_until_the_next_verdict(later):
    story = Story().judged("fail")

    story.then(later)
    assert results(story) == {}

    story.then(reported("lead"))
    story.examine("pass")
    assert results(story) == {"c1": "pass"}


def test_a_finding_for_the_goal_as_it_was_before_an_amendment_does_not_count():
    story = Story().at_work()
    story.then(reported("lead"))
    exam = story.run.attempt.exams[-1].id

    story.add(freeze(GOAL), v.Found(exam, "c1", "pass", Text(""), "check"))

    assert results(story) == {}


def test_a_follow_up_starts_with_no_current_step():
    story = Story().judged("fail").add(FOLLOW_UP)

    assert story.run.attempts and story.run.attempt is None


ASKED = v.Asked("q1", "agent", Text("Which?"), agent="sub-1")
THROTTLED = v.Parked("sub-1", "api")


@pytest.mark.parametrize(
    ("past", "state"),
    [
        ([], "running"),
        ([ASKED], "waiting"),
        ([ASKED, v.Answered("q1", Text("Red"))], "running"),
        ([ASKED, reported("sub-1")], "running"),
        ([THROTTLED], "waiting"),
        ([THROTTLED, v.Claimed("lead", "worker")], "running"),
        ([ASKED, v.RunPaused("why")], "paused"),
        ([v.RunPaused("why"), v.RunClosing("cancelled", "")], "running"),
        ([ended("achieved"), v.RunPaused("late")], "achieved"),
        ([ended("achieved"), v.RunPaused("late"), v.RunReopened()], "running"),
    ],
)
def test_the_state_that_is_shown(past, state):
    story = Story().at_work()
    story.then(dispatched(1))

    assert story.add(past).run.state == state


def test_the_first_reason_for_a_pause_stands():
    assert Story().add(v.RunPaused("first"), v.RunPaused("second")).run.paused == "first"
