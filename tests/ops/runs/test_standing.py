"""How a criterion stands, from its verdict and from the checks that follow the head."""

from types import SimpleNamespace

import pytest

from events import vocabulary as v
from events.documents import GoalCriterion
from events.state.run import RunState
from events.text import Text
from ops.runs.standing import standing

BEGUN = [v.RunStarted(v.FORMAT, "Task", "spec", "start"), v.StepBegan("work")]
STARTED = v.AgentStarted("sub", "subagent", "Piece", "seat", "work")
VISIBLE = GoalCriterion("c1", "It works", check="true")
HIDDEN = GoalCriterion("c1", "It works", hidden_check="true")


def view_after(events, follow_head=True):
    entries = (v.Entry(n, 1.0, None, event) for n, event in enumerate([*BEGUN, *events], 1))
    spec = SimpleNamespace(follow_head=follow_head)
    return SimpleNamespace(run=RunState.of("run", entries), spec=spec)


def judged(result, by="check"):
    opened = v.ExamOpened("exam-1", "verdict", "start", "judge", ("c1",))
    return [opened, v.Found("exam-1", "c1", result, Text(""), by)]


def checked_later(result):
    ran = v.CheckRan("exam-2", "c1", result, "check", Text(""), "output", "", 1.0)
    opened = v.ExamOpened("exam-2", "head", "later", "judge", ("c1",))
    return [STARTED, v.Merged("sub", "later", "Piece"), opened, ran]


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([], "open"),
        (checked_later("fail"), "open"),
        (checked_later("pass"), "holding"),
        (judged("pass"), "proved"),
        (judged("pass", by="model"), "judged"),
        (judged("unverifiable"), "unverifiable"),
        (judged("fail"), "failed"),
        (judged("fail") + checked_later("pass"), "holding"),
        (judged("pass") + checked_later("pass"), "proved"),
        (judged("pass") + checked_later("fail"), "failed"),
        ([*checked_later("fail"), v.Regressed("c1", "later", Text(""), "output")], "broken"),
    ],
)
def test_the_newest_word_counts_and_only_a_verdict_proves(events, expected):
    assert standing(view_after(events), VISIBLE) == expected


@pytest.mark.parametrize(
    ("criterion", "follow_head", "expected"),
    [(VISIBLE, True, "holding"), (VISIBLE, False, "open"), (HIDDEN, True, "open")],
)
def test_a_check_that_merges_do_not_run_says_nothing_of_newer_work(
    criterion, follow_head, expected
):
    passed = checked_later("pass")
    merged = [*passed, v.Merged("sub", "latest", "Another")]

    assert standing(view_after(passed, follow_head), criterion) == "holding"
    assert standing(view_after(merged, follow_head), criterion) == expected
