"""Correcting the goal from inside a run: proposals, new plans, and what `say` asks for."""

import pytest
from msgspec import structs

from coordinator import goals, proposals
from coordinator.requests.amend import Amendment, amend
from coordinator.requests.messages import answer, say
from coordinator.requests.resume import resume
from events import vocabulary as v
from events.documents import Brief, Goal, GoalCriterion, Proposal
from events.errors import InputError
from events.text import Text
from tests.support.story import Story, blob, reported, spec_of

GOAL = Goal(
    (
        GoalCriterion("c1", "The suite passes", "suite", origin="person"),
        GoalCriterion("c2", "X is allowed", "allowed"),
        GoalCriterion("c3", "Y is printed", "printed"),
    )
)
REFUSED = GoalCriterion("", "X is an error", "refused")
CHANGE = Proposal("c2 is wrong", ("c2",), (REFUSED,))


def checks(story):
    return {each.id: each.check for each in story.facts.goal.criteria}


def proposed():
    asked = v.Asked("q1", "proposal", Text("So?"), ("yes", "no"), "lead", "call", blob(CHANGE))
    return Story(GOAL).at_work().add(asked)


@pytest.mark.parametrize("text", ["yes", "1", "Yes, drop that."])
def test_a_yes_applies_a_proposal(text):
    story = proposed()

    story.add(answer(story.run, story.facts, "q1", text))

    assert checks(story) == {"c1": "suite", "c3": "printed", "c4": "refused"}


@pytest.mark.parametrize("text", ["no", "2", "Yes, but keep c2", "accept", "Drop it"])
def test_any_other_answer_leaves_the_goal_as_it_is(text):
    story = proposed()

    story.add(answer(story.run, story.facts, "q1", text))

    assert story.facts.goal == GOAL and not story.run.dialogue.open


def test_a_milestone_keeps_its_place_when_its_criteria_are_replaced():
    titles = ["First", "Second", "Third"]
    old = (structs.replace(c, milestone=t) for c, t in zip(GOAL.criteria, titles, strict=True))
    story = Story(Goal(tuple(old))).at_work()
    new = [structs.replace(REFUSED, milestone=title) for title in ("Fourth", "Second")]

    goal = proposals.applied(story.run, story.facts, Proposal("Wrong", ("c2",), tuple(new)))

    assert [each.milestone for each in goal.criteria] == [*titles, "Fourth"]


def test_a_proposal_cannot_leave_the_goal_empty():
    story = Story(GOAL).at_work()

    with pytest.raises(InputError, match="no criterion"):
        proposals.applied(story.run, story.facts, Proposal("All wrong", ("c1", "c2", "c3")))


def test_a_new_plan_replaces_only_what_was_planned_and_is_not_repeated():
    story = Story(GOAL).at_work()
    plan = Goal((GoalCriterion("", "Y in other words", "printed"), REFUSED))

    now, asked = proposals.split(proposals.of_new_plan(story.run, story.facts, plan))

    assert (now.drop, now.add, asked.drop, asked.add) == ((), (REFUSED,), ("c2",), ())
    assert "Added:\n- new: X is an error" in asked.reason


@pytest.mark.parametrize(
    "terms", [{"may_change": ("t",)}, {"protect": ("t",)}, {"only": ("t",)}, {"setup": "t"}]
)
def test_a_new_plan_changes_nothing_but_criteria_unseen(terms):
    story, plan = Story(GOAL).at_work(), structs.replace(GOAL, **terms)

    change = proposals.of_new_plan(story.run, story.facts, plan)

    assert not proposals.only_adds(change) and proposals.describe(change, ()).endswith(": t")
    assert proposals.applied(story.run, story.facts, change) == plan


@pytest.mark.parametrize(("unattended", "dropped"), [(False, ("c2", "c3")), (True, ("c2",))])
def test_a_follow_up_stays_and_with_yes_so_does_a_criterion_that_is_not_met(unattended, dropped):
    story = Story(GOAL, structs.replace(spec_of(rounds=1), unattended=unattended)).at_work()
    story.then(reported("lead"))
    story.add(v.Found(story.run.attempt.exams[0].id, "c2", "pass", Text(""), "check"))
    story.examine("fail")
    story.add(v.RunEnded("not_achieved", "", published=True))
    story.add(resume(story.run, story.facts, "Keep going"), v.StepBegan("plan"))

    assert proposals.of_new_plan(story.run, story.facts, Goal((REFUSED,))).drop == dropped


def test_a_yes_does_not_drop_a_criterion_that_came_after_the_proposal():
    story = Story(GOAL).at_work()
    asked = v.Asked("q1", "proposal", Text("So?"), proposal=blob(Proposal("Wrong", ("c5",))))
    changes = [{"checks": ("a", "b")}, {"drop": ("c5",)}, {"checks": ("new",)}]
    for change in changes:
        story.add(amend(story.run, story.facts, Amendment(**change)))
        story.add([asked] if "q1" not in story.run.dialogue.questions else [])

    story.add(answer(story.run, story.facts, "q1", "yes"))

    assert checks(story)["c6"] == "new"


def test_messages_share_one_criterion_whose_text_is_bounded():
    story = Story(GOAL, structs.replace(spec_of(), review=True)).at_work()

    for number in range(50):
        story.add(say(story.run, story.facts, f"Wish {number}\n" + "word " * 200))

    *before, last = story.facts.goal.criteria
    assert tuple(before) == GOAL.criteria and last.text.startswith(goals.MESSAGES)
    assert "Wish 49" in last.text and len(last.text) < 1200


def test_a_message_adds_no_criterion_if_no_review_would_judge_it():
    story = Story(GOAL).at_work()

    assert story.add(say(story.run, story.facts, "Use tabs")).facts.goal == GOAL


def test_a_goal_that_no_planner_wrote_is_not_planned_again():
    story = Story(GOAL).at_work()

    story.then(amend(story.run, story.facts, Amendment(brief=Brief("Another"))))

    assert list(story.run.agents.live) == ["lead"]
