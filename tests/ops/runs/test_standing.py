"""How a criterion stands, from its verdict and from the checks that follow the head."""

import pytest

from events import vocabulary as v
from events.state.run import RunState
from events.text import Text
from ops.runs.standing import standing

BEGUN = [v.RunStarted(v.FORMAT, "Task", "spec", "start"), v.StepBegan("work")]
STARTED = v.AgentStarted("sub", "subagent", "Piece", "seat", "work")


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
    entries = (v.Entry(n, 1.0, None, event) for n, event in enumerate([*BEGUN, *events], 1))

    assert standing(RunState.of("run", entries), "c1") == expected
