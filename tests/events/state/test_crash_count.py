"""Which takeovers count against an agent."""

import pytest

from events import vocabulary as v
from events.state.run import RunState
from events.text import Text

CLAIM = v.Claimed("a", "worker")


def crashes_after(*events):
    given = [v.StepBegan("work"), v.AgentStarted("a", "subagent", "", "1", "work"), *events]
    entries = [v.Entry(position, 0.0, None, event) for position, event in enumerate(given, 1)]
    return RunState.of("run", entries).agents["a"].crashes


def test_a_request_that_every_successor_repeats_is_no_step():
    request = v.Requested("a", max_tokens=1, tokens=1)

    assert crashes_after(CLAIM, request, CLAIM, request, CLAIM) == 2


@pytest.mark.parametrize(
    "step",
    [
        v.GenerationBegan("a", 1, "prefix", "opening", "start", "5m", 0),
        v.Told("a", Text("Go on."), "continue", 6),
        v.ToolStarted("a", "1-1", "write", "file"),
        v.CheckedOut("a", "base", "commit"),
        v.FileStaged("a", "1-1", Text("file"), "Created."),
    ],
)
def test_any_recorded_step_starts_the_count_afresh(step):
    assert crashes_after(CLAIM, CLAIM, CLAIM, step, CLAIM) == 1
