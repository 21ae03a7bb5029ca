"""Milestones are worked, judged and published in turn."""

import pytest
from msgspec import structs

from coordinator.requests.lifecycle import accept, pause
from events import vocabulary as v
from events.documents import Goal, GoalCriterion
from events.text import Text
from tests.support.story import Story, replied, reported, spec_of

GOAL = Goal(
    (
        GoalCriterion("c1", "The suite passes", "suite"),
        GoalCriterion("c2", "It parses", "parse", milestone="Parser"),
        GoalCriterion("c3", "It is readable", milestone="Parser"),
        GoalCriterion("c4", "It prints", "print", milestone="Printer"),
        GoalCriterion("c5", "It ships", "ship", milestone="Release"),
        GoalCriterion("c6", "It is all there", "all"),
    )
)


def at_work(**spec):
    story = Story(GOAL, structs.replace(spec_of(rounds=2), **spec))
    story.then(v.StepBegan("baseline"))
    story.add(v.Found("exam-1", "c1", "pass", Text(""), "check"))
    story.examine("fail")
    story.agent = "lead"
    return story


def judge(story, result="pass"):
    """Have a new piece judged. Return the criteria that were due, and what was decided."""
    commit = f"commit{len(story.entries)}"
    story.then(v.Merged("lead", commit, ""), reported("lead"))
    due, decided = story.run.attempt.exams[-1].opened.criteria, story.examine(result, commit)
    if decided[-1] == v.Woken("run"):
        decided += story.then(v.Published(commit, succeeded=True))
    return due, decided


def test_each_is_judged_with_the_checks_that_held_before_and_the_last_with_everything():
    story = at_work()

    due = [judge(story)[0] for _ in range(3)]

    assert due == [("c1", "c2", "c3"), ("c1", "c2", "c4"), ("c1", "c2", "c3", "c4", "c5", "c6")]
    assert list(story.run.milestones.ended) == ["Parser", "Printer", "Release"]
    assert story.run.closing.outcome == "achieved"


def test_the_branch_is_published_before_the_lead_goes_on():
    _, decided = judge(at_work())

    assert decided[:2] == [v.Woken("run"), v.MilestoneEnded("Parser")]
    assert decided[-1] == v.AgentContinued("lead", "1")


def test_the_branch_is_published_at_a_pause():
    story = at_work().add(v.Merged("lead", "work", ""))

    assert story.then(pause(story.run)) == [v.Woken("run")]


def test_each_has_its_own_rounds():
    story = at_work()
    for result in ("fail", "pass"):
        judge(story, result)

    _, decided = judge(story, "fail")
    assert decided[0].why == "Round 1 of 2: c1, c2, c4 failed."

    judge(story, "fail")
    assert story.run.closing.reason.startswith("At the milestone “Printer”: ")
    assert story.run.findings["c3"].result == "pass"


def test_each_has_its_own_cost():
    story = at_work().add(replied("One"), replied("Two"))
    judge(story)
    story.add(replied("Three"))

    costs = story.run.milestones.ended["Parser"].tally.usd, story.run.milestones.tally.usd
    assert costs == pytest.approx((0.02, 0.01))


def test_accepting_a_milestone_goes_on_to_the_next():
    story = at_work()
    _, decided = judge(story, "unverifiable")
    assert "Accept the milestone “Parser”" in decided[-1].text.head

    assert story.then(accept(story.run))[0] == v.MilestoneEnded("Parser")
    assert story.run.active


def test_unattended_a_doubt_is_recorded_and_waits_for_the_last_verdict():
    story = at_work(unattended=True)

    for _ in range(3):
        judge(story, "unverifiable")

    assert len(story.run.dialogue.assumptions) == 2 and story.run.dialogue.asks_about_verdict


def test_a_check_that_held_at_the_start_guards_the_milestones_before_its_own():
    story = at_work()
    story.add(v.Found("exam-1", "c5", "pass", Text(""), "check"))

    assert judge(story)[0] == ("c1", "c2", "c3", "c5")


def test_a_last_verdict_that_is_skipped_skips_no_milestone():
    workflow = spec_of().workflow
    audit = structs.replace(workflow.steps[-1], name="audit", when="test -d migrations")
    story = at_work(workflow=structs.replace(workflow, steps=(*workflow.steps, audit)))
    judge(story)

    assert story.examine("fail") == [v.Woken("run")]
    story.then(v.Published(story.run.branch.head, succeeded=True))

    assert story.run.attempt.step == "work" and story.run.findings["c3"].result == "pass"
