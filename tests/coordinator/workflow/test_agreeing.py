"""The person sees the plan before the work, and it is planned again when their wishes change."""

import pytest
from msgspec import structs

from coordinator.requests.amend import Amendment, amend
from coordinator.requests.resume import resume
from events import vocabulary as v
from events.documents import Brief, Proposal
from events.text import Text
from tests.support.story import GOAL, Story, answered, blob, reported, spec_of


def submits(agent, document):
    def events(story):
        frozen = v.BriefFrozen if isinstance(document, Brief) else v.GoalFrozen
        story.add(frozen(blob(document)), writer=agent)
        return reported(agent)

    return events


def planned(**spec):
    story = Story(None, structs.replace(spec_of(), **spec), brief=None)
    story.then()
    story.then(submits("clarifier", Brief("Wanted")))
    story.then(submits("planner", GOAL))
    return story


def at_work():
    story = planned()
    story.then(answered("yes"))
    story.examine("fail")
    return story


def test_there_is_one_confirmation_and_it_comes_once_the_goal_exists():
    story = at_work()

    (question,) = story.run.dialogue.questions.values()
    assert question.position > story.run.documents.goal_position
    assert story.run.documents.brief_is_persons and list(story.run.agents.live) == ["lead"]


def test_an_objection_goes_to_the_clarifier_and_then_the_planner():
    story = planned()

    assert story.then(answered("Not in Rust"))[-1].agent == "clarifier"
    assert story.then(submits("clarifier", Brief("In Go")))[-1].agent == "planner"
    assert story.then(submits("planner", GOAL))[-1].topic == "confirm"


def test_a_brief_that_is_edited_at_the_confirmation_is_planned_again():
    story = planned()

    decided = story.then(amend(story.run, story.facts, Amendment(brief=Brief("Edited"))))

    assert decided[-1].agent == "planner"
    assert story.then(submits("planner", GOAL))[-1].topic == "confirm"


@pytest.mark.parametrize("unattended", [False, True])
def test_plan_only_pauses_once_after_the_baseline(unattended):
    story = planned(plan_only=True, unattended=unattended)

    assert story.examine("fail")[-1].after_plan
    assert not (story.run.agents.live or story.run.dialogue.questions)

    assert story.then(resume(story.run, story.facts))[-1].agent == "lead"


def test_an_amended_brief_is_planned_again_while_the_lead_works():
    story = at_work()

    story.then(amend(story.run, story.facts, Amendment(brief=Brief("More"))))
    assert list(story.run.agents.live) == ["lead", "planner"]

    story.then(reported("planner"))
    assert list(story.run.agents.live) == ["lead"] and story.run.attempt.agent == "lead"


def test_a_follow_up_is_planned_again_and_no_work_starts_while_the_new_plan_is_asked_about():
    story = at_work()
    story.then(reported("lead"))
    story.examine("pass")
    story.add(v.RunEnded("achieved", "", published=True))
    assert story.then(resume(story.run, story.facts, "X is an error"))[-1].agent == "planner"

    asked = v.Asked("q9", "proposal", Text("So?"), proposal=blob(Proposal("New", ("c1",))))
    assert story.then(asked, reported("planner")) == []

    assert story.then(answered("yes"))[-1].agent == "lead"
    assert [each.text for each in story.facts.goal.criteria] == ["X is an error"]
