"""Changing the brief or the goal of a run that is at work."""

import pytest

from coordinator.goals import make_goal
from coordinator.requests.amend import Amendment, amend
from events import vocabulary as v
from events.documents import Brief
from events.errors import InputError
from tests.support.story import Story, ended, spec_of


def amending(**change):
    return lambda story: amend(story.run, story.facts, Amendment(**change))


def criteria(story):
    return {each.id: each.check or each.text for each in story.facts.goal.criteria}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ([{"checks": ("lint",)}], {"c1": "check", "c2": "lint"}),
        ([{"criteria": ("It is fast",)}], {"c1": "check", "c2": "It is fast"}),
        ([{"checks": ("lint",), "drop": ("c1",)}], {"c2": "lint"}),
        ([{"checks": ("a",)}, {"checks": ("b",)}], {"c1": "check", "c2": "a", "c3": "b"}),
    ],
)
def test_criteria_are_added_and_dropped(changes, expected):
    story = Story().at_work().add([amending(**change) for change in changes])

    assert criteria(story) == expected
    assert story.events[-1].amended and story.facts.brief == Brief("Task")


def test_the_id_of_a_criterion_that_was_examined_is_never_used_again():
    story = Story().add(amending(checks=("old",))).at_work()

    story.add(amending(drop=("c2",)), amending(checks=("new",)))

    assert criteria(story) == {"c1": "check", "c3": "new"}


def test_earlier_permissions_and_the_setup_outlast_a_later_amendment():
    story = Story().add(amending(may_change=("a",), setup="make"), amending(may_change=("b",)))

    assert (story.facts.goal.may_change, story.facts.goal.setup) == (("a", "b"), "make")


def test_a_criterion_that_only_repeats_the_brief_follows_it():
    story = Story(make_goal(spec_of(), Brief("Task"))).add(amending(brief=Brief("Another task")))

    assert (story.facts.brief.goal, criteria(story)) == ("Another task", {"c1": "Another task"})


def test_a_brief_can_be_amended_before_there_is_a_goal():
    story = Story(goal=None).add(amending(brief=Brief("Another task")))

    assert (story.facts.brief.goal, story.facts.goal) == ("Another task", None)


@pytest.mark.parametrize(
    ("past", "change", "complaint"),
    [
        ([], {}, "changes nothing"),
        ([], {"brief": Brief("Task")}, "changes nothing"),
        (amending(setup="make"), {"setup": "make"}, "changes nothing"),
        ([], {"drop": ("c9",)}, "no criterion c9. The goal has c1"),
        ([], {"drop": ("c1",)}, "would leave no criterion"),
        ([], {"criteria": (" ",)}, "criterion is empty"),
        ([], {"checks": ("cat \udcff",)}, "not valid UTF-8"),
        (v.RunClosing("achieved", ""), {"checks": ("lint",)}, "has ended"),
        (ended("achieved"), {"checks": ("lint",)}, "has ended"),
    ],
)
def test_an_amendment_is_refused(past, change, complaint):
    story = Story().add(past)

    with pytest.raises(InputError, match=complaint):
        story.add(amending(**change))


def test_a_goal_that_does_not_exist_yet_cannot_be_amended():
    with pytest.raises(InputError, match="no goal yet"):
        Story(goal=None).add(amending(checks=("lint",)))
