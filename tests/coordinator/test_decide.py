"""`decide`, given past events. Nothing here touches Redis."""

import random
from collections import Counter

import pytest

from coordinator.decide import decide
from events import vocabulary as v
from events.commands import COORDINATOR, Command
from events.decision import NOTHING, Decision
from events.documents import Brief, Goal, GoalCriterion, Machine
from events.text import Text
from tests.support.story import GOAL, LINUX, Story, blob, dispatched, reported, spec_of

MAC = Machine("mac", frozenset({"os:macos"}))


def test_while_an_agent_works_nothing_happens():
    story = Story().at_work()

    assert decide(story.run, story.facts) == NOTHING


def test_only_so_many_subagents_work_at_once_and_a_freed_workspace_is_reused():
    story = Story().at_work()

    started = story.then(*map(dispatched, range(1, 6)))
    assert [(each.agent, each.workspace) for each in started] == [
        (f"sub-{n}", f"{n + 1}") for n in (1, 2, 3, 4)
    ]

    woken, fifth = story.then(reported("sub-2"))
    assert (woken, fifth.agent, fifth.workspace) == (v.Woken("lead"), "sub-5", "3")


def test_a_paused_run_decides_nothing_and_a_resume_wakes_everyone():
    story = Story().at_work()
    story.then(dispatched(1))

    assert story.then(v.RunPaused("why"), dispatched(2)) == []
    assert story.then(v.RunResumed())[:2] == [v.Woken("lead"), v.Woken("sub-1")]


def test_the_subagents_of_a_failed_lead_are_stopped_before_the_run_fails():
    story = Story().at_work()
    story.then(dispatched(1))

    assert story.then(v.AgentEnded("lead", "failed", Text("Oh")))[0] == v.StopRequested("sub-1")
    assert story.then(v.AgentEnded("sub-1", "stopped", Text("")))[-1].outcome == "failed"


def test_words_that_cross_with_a_report_continue_the_subagent():
    story = Story().at_work()
    story.then(dispatched(1))

    assert v.AgentContinued("sub-1", "2") in story.then(dispatched(1), reported("sub-1"))


def test_each_criterion_goes_to_a_machine_that_can_decide_it():
    criteria = [
        GoalCriterion("c1", "Anywhere", "check"),
        GoalCriterion("c2", "On a Mac", "check", ("os:macos",)),
        GoalCriterion("c3", "On Windows", "check", ("os:windows",)),
    ]

    opened = [
        e
        for e in Story(Goal(tuple(criteria)), machines=(LINUX, MAC)).then()
        if isinstance(e, v.ExamOpened)
    ]

    assert {each.stream: each.criteria for each in opened} == {
        "judge": ("c1", "c3"),
        "judge:mac": ("c2",),
    }


def test_routing_waits_for_a_first_judge():
    story = Story(Goal((GoalCriterion("c1", "On Linux", None, ("os:linux",)),)), machines=())
    story.then()

    assert decide(story.run, story.facts).look_again


@pytest.mark.parametrize(("failures", "verdicts"), [("aaaaaa", 3), ("abbbbb", 4), ("abcdef", 6)])
def test_two_rounds_without_progress_end_the_run(failures, verdicts):
    story = Story(spec=spec_of(rounds=6)).at_work()

    for number, failure in enumerate(failures):
        if not story.run.closing:
            story.then(v.Merged("lead", f"commit{number}", ""), reported("lead"))
            story.examine("fail", failure)

    assert story.run.closing.outcome == "not_achieved"
    assert sum(attempt.step == "verdict" for attempt in story.run.attempts) == verdicts


def test_words_that_come_during_a_verdict_reach_the_lead_before_the_run_ends():
    story = Story().at_work()
    story.then(reported("lead"), v.Said(Text("One more thing")))

    assert story.examine("pass")[-1] == v.AgentContinued("lead", "1")


class Simulation(Story):
    """Agents and judges that do as the log says, whichever command is delivered to them."""

    def deliver(self, command):
        run = self.run
        if command.stream == COORDINATOR:
            decision = decide(run, self.facts)
            return decision.events, decision.commands
        if not command.subject:
            return [v.RunEnded(run.closing.outcome, "", True)] if run.closing else [], []
        if not run.active:
            return [], []
        if (exam := run.exams.get(command.subject)) and not exam.closed:
            result = "pass" if len(run.branch.merges) == 12 else "fail"
            found = v.Found(exam.id, "c1", result, Text(""), "check", str(len(run.branch.merges)))
            return [found, v.ExamClosed(exam.id)], []
        if command.subject not in run.agents.live:
            return [], []
        if command.subject != "lead":
            return [v.Merged(command.subject, command.subject, ""), reported(command.subject)], []
        wanted = 6 * sum(attempt.step == "work" for attempt in run.attempts)
        if len(run.dispatches.all) < wanted:
            return [dispatched(n + 1) for n in range(len(run.dispatches.all), wanted)], []
        return [] if run.dispatches.open else [reported("lead")], []


@pytest.mark.parametrize("seed", range(100))
def test_the_outcome_does_not_depend_on_how_commands_are_delivered(seed):
    chance, story = random.Random(seed), Simulation()
    wake, run = Command(COORDINATOR, "r"), story.run
    queue = [wake]
    while queue or run.paused:
        if run.paused and (not queue or chance.random() < 0.2):
            events, commands = [v.RunResumed()], []
        elif run.active and chance.random() < 0.02:
            events, commands = [v.RunPaused("why")], []
        else:
            command = queue.pop(chance.randrange(len(queue)))
            queue += [command] * (chance.random() < 0.3)
            events, commands = story.deliver(command)
        story.add(*events)
        queue += [*commands, *[wake] * bool(events)]
        workspaces = [agent.workspace for agent in run.agents.live.values()]
        assert len(workspaces) == len(set(workspaces)) <= 5

    counts = Counter(type(event) for event in story.events)
    assert run.state == "achieved"
    assert (counts[v.AgentStarted], counts[v.Merged], counts[v.ExamOpened], counts[v.RunEnded]) == (
        13,
        12,
        3,
        1,
    )


def asked_about_the_verdict():
    story = Story().judged("unverifiable")
    assert story.run.state == "waiting"
    return story


@pytest.mark.parametrize(
    ("news", "step"),
    [
        (v.Said(Text("Put the test back")), "work"),
        (v.BriefFrozen(blob(Brief("Another")), amended=True), "work"),
        (v.GoalFrozen(blob(GOAL), amended=True), "verdict"),
    ],
)
def test_news_from_the_person_settles_the_question_about_a_verdict_at_once(news, step):
    story = asked_about_the_verdict()

    story.add(news)
    assert story.run.state == "running"  # Else `watch` would leave before the coordinator acts.

    assert v.StepBegan(step, again=True) in story.then()


def test_a_brief_that_is_amended_during_the_verdict_reaches_the_lead():
    story = Story().at_work()
    story.then(reported("lead"))
    story.then(v.BriefFrozen(blob(Brief("Another")), amended=True))

    assert v.StepBegan("work", again=True) in story.examine("pass")


def test_a_sum_of_decisions_looks_again_if_either_does():
    waiting = Decision(look_again=True)

    assert NOTHING + waiting == waiting + NOTHING == waiting
