"""What a fork keeps of its parent's log."""

import pytest
from msgspec import json, structs

from coordinator.requests.fork import STOPPED, UNSAVED, fork
from events import vocabulary as v
from events.errors import InputError
from events.spec import Spec
from events.text import Text, name_of
from judge.tools import TOOLS
from ops.testing import call
from tests.support.story import (
    Story,
    began,
    dispatched,
    ended,
    replied,
    reported,
    spec_of,
    started,
    used,
)

READ, WRITE = used("read"), used("write")
MERGED = v.Merged("subagent", "merged", "")


def forked(story, turn=None):
    return fork("child", story.run, story.facts.spec, story.entries, turn, TOOLS.traits, 2000.0)


def news(result):
    return [
        entry.event.text.head for entry in result.draft.entries if isinstance(entry.event, v.Told)
    ]


def lead(*past):
    return Story().at_work().add(began(), *past)


@pytest.mark.parametrize(("turn", "taken"), [(1, 1), (2, 2), (None, 3)])
def test_a_fork_shares_the_log_up_to_the_request_of_its_turn(turn, taken):
    parent = lead(READ, READ, READ, ended("achieved"))
    requests = [n for n, event in enumerate(parent.events) if isinstance(event, v.Requested)]
    shared = requests[taken - 1]

    result = forked(parent, turn)

    assert (result.agent, result.turn, result.is_exact) == ("lead", taken, True)
    assert result.draft.entries[:shared] == parent.entries[:shared]
    own = [type(entry.event) for entry in result.draft.entries[shared:]]
    assert own == [v.Forked, v.LimitsSet, v.RunPaused]


def test_a_fork_has_its_own_branch_no_costs_and_its_parents_latest_limits():
    parent = lead(v.LimitsSet(usd=1), READ, READ, v.LimitsSet(usd=7))

    draft = forked(parent).draft

    run, blobs = draft.run, {name_of(data): data for data in draft.blobs}
    assert (run.id, run.parent, run.state, run.budget.usd_left) == ("child", "r", "paused", 7)
    assert json.decode(blobs[run.documents.spec], type=Spec).branch == "perennial/task-child"


def test_subagents_that_had_not_reported_are_stopped_and_their_calls_failed():
    parent = lead(READ)
    parent.then(dispatched(1), dispatched(2))
    parent.agent = "sub-2"
    parent.add(began(), v.Backgrounded("sub-2", "server"), replied(call("bash")), started())
    parent.agent = "lead"
    parent.add(v.Merged("sub-1", "merged", ""), reported("sub-1"), dispatched(3), READ)

    result = forked(parent)

    run = result.draft.run
    assert (list(run.agents.live), run.dispatches.open, run.branch.head) == (["lead"], {}, "merged")
    assert news(result) == [STOPPED.format("sub-2, sub-3")]
    cut_off, collected = [e.event for e in result.draft.entries if e.writer == "sub-2"][-2:]
    assert (cut_off.tool, cut_off.failed, collected) == (
        "bash",
        True,
        v.Collected("sub-2", "server"),
    )


# What a solo agent did before the turn that is forked, what it did from then on, and its files.
FILES = {
    "it had changed nothing": ([READ], [WRITE, MERGED], "base", True),
    "it had just handed off": ([WRITE, began(files="saved")], [WRITE], "saved", True),
    "it only read until it merged": ([WRITE], [READ, MERGED], "merged", True),
    "it only read until it handed off": ([WRITE], [READ, began(files="saved")], "saved", True),
    "it only read until it was stopped": (
        [WRITE],
        [READ, v.AgentEnded("subagent", "stopped", Text(""), work="left")],
        "left",
        True,
    ),
    "it wrote again": ([WRITE], [WRITE, MERGED], "base", False),
    "it wrote after a handoff": ([began(files="saved"), WRITE], [READ], "saved", False),
    "it got another checkout": (
        [WRITE],
        [READ, v.CheckedOut("subagent", "new", "new"), MERGED],
        "base",
        False,
    ),
}


@pytest.mark.parametrize(("before", "after", "commit", "is_exact"), FILES.values(), ids=FILES)
def test_a_writing_agent_gets_the_nearest_files_that_were_recorded(before, after, commit, is_exact):
    parent = Story(spec=spec_of(solo=True)).at_work()
    parent.add(v.CheckedOut("subagent", "base", "base"), began(), before)
    turn = parent.run.agents["subagent"].turns + 1

    result = forked(parent.add(after), turn)

    unmerged = result.draft.run.agents["subagent"].unmerged
    assert (unmerged[1] if unmerged else "base", result.is_exact) == (commit, is_exact)
    assert news(result) == ([] if is_exact else [UNSAVED])


@pytest.mark.parametrize(
    ("past", "turn", "complaint"),
    [
        ([], None, "no turn yet"),
        ([READ, READ], 0, "from 1 to 2"),
        ([READ, READ], 3, "from 1 to 2"),
        ([READ, v.RunClosing("cancelled", ""), READ], None, "was ending at turn 2"),
    ],
)
def test_a_turn_that_cannot_be_taken_again_is_refused(past, turn, complaint):
    with pytest.raises(InputError, match=complaint):
        forked(lead(past), turn)


def test_a_run_in_place_is_refused():
    parent = Story(spec=structs.replace(spec_of(), in_place=True)).at_work().add(began(), READ)

    with pytest.raises(InputError, match="works in place"):
        forked(parent)
