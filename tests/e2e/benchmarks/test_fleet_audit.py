"""The audit of the storm for hosts, on forged logs and trees. It needs no host."""

import json

import pytest

from benchmarks.chaos.fleet import audit, receipts
from benchmarks.chaos.fleet.receipts import Receipt, Restore
from benchmarks.chaos.fleet.workload import COMMANDS, EDITS, FILES, PIECES
from events import vocabulary as v
from events.store.blobs import Blobs
from events.text import Text, name_of
from ops.testing import call
from subagent_worker.agent.tool_calls import FILES_LOST, INTERRUPTED
from tests.support.scripts import bash

LOST, DOUBLED, BACK = audit.HARMS[2:5]
REBUILT = "<files-rebuilt>\nThose of all earlier ones are there:\n{}\nWhat they did elsewhere"


class Story(Blobs):
    """A run in which every step was made once with serial 0, and the tree that it published."""

    def __init__(self):
        self.events, self.tree, self._blobs = [], dict(FILES), {}
        for piece in PIECES:
            for number in COMMANDS:
                self.calls(bash(f"echo {piece}{number} 0 >> {piece}"))
                self.tree[piece] += f"{piece}{number} 0\n"
            for number in EDITS:
                self.edits(f"{piece}{number} 0")
                self.publishes(f"{piece}{number} 0")

    def put(self, data):
        self._blobs[name := name_of(data)] = data
        return name

    def get(self, name):
        return self._blobs[name]

    def calls(self, use, failure=None, result="Done."):
        position = len(self.events) + 1
        reply = self.put(json.dumps({"content": [use | {"id": str(position)}]}).encode())
        content = self.save([{"type": "text", "text": failure or result}])
        self.events += [
            v.Replied("sub", reply, "tool_use", 0, 0, 0),
            v.ToolFinished("sub", f"{position}-1", use["name"], content, "", 0, bool(failure)),
        ]

    def edits(self, line, failure=None):
        end = f"{line[0]} ends"
        self.calls(call("edit", path="list", old=end, new=f"{line}\n{end}"), failure)

    def publishes(self, line):
        self.tree["list"] = self.tree["list"].replace(end := f"{line[0]} ends", f"{line}\n{end}")

    def is_told_gone(self, words):
        self.events.append(v.Told("sub", self.keep(REBUILT.format(words)), "mail", 0))

    def harm(self, outcome="achieved"):
        events = self.events + [v.RunEnded(outcome, "", False)] * bool(outcome)
        entries = [v.Entry(at, 0.0, None, event) for at, event in enumerate(events, 1)]
        return set(audit.audit(entries, self, self.tree))


@pytest.fixture
def story():
    return Story()


def test_only_the_verdict_that_the_published_tree_deserves_is_right(story):
    assert (story.harm(), story.harm("not_achieved")) == (set(), {"wrong verdicts"})

    story.is_told_gone("bash echo d7 0 >> d")
    story.calls(bash("echo d7 9 >> d"))
    story.tree["d"] = story.tree["d"].replace("d7 0", "d7 9")

    assert (story.harm(), story.harm("not_achieved")) == ({"wrong verdicts"}, set())
    assert story.harm("failed") == {"wrong verdicts"}


@pytest.mark.parametrize(
    ("text", "harm"),
    [
        ("a1 0\na4 0\na5 0\n", {LOST}),
        ("a1 0\na4 0\na5 0\na7 0\na7 0\n", {DOUBLED}),
        ("a1 0\na4 0\na5 0\na7 0\na7 1\n", {BACK}),
    ],
)
def test_each_effect_must_be_there_once(story, text, harm):
    story.tree["a"] = FILES["a"] + text
    assert story.harm("not_achieved") == {"wrong trees", *harm}


def test_effects_must_be_in_their_order(story):
    story.tree["a"] = FILES["a"] + "a4 0\na1 0\na5 0\na7 0\n"
    assert story.harm() == {"wrong trees"}


def test_a_loss_is_excused_only_once_the_model_has_read_of_it(story):
    story.edits("d6 1")
    story.is_told_gone("edit list")
    assert story.harm() == {"wrong trees", LOST}

    story.calls(call("report"))
    assert story.harm() == set()

    story.publishes("d6 1")
    assert story.harm("not_achieved") == {"wrong trees", BACK}


def test_a_failed_call_counts_as_its_result_or_a_later_look_says(story):
    story.edits("d6 1", failure=FILES_LOST)
    story.edits("d6 2", failure=INTERRUPTED)
    story.edits("d6 3", failure=INTERRUPTED)
    story.calls(call("read", path="list"), result="d6 3")
    assert story.harm() == {"wrong trees", LOST}

    story.publishes("d6 3")
    assert story.harm("not_achieved") == set()


def test_a_run_must_end_with_a_branch_and_all_its_agents(story):
    assert story.harm(None) == {"stuck runs"}

    story.tree = None
    story.events.append(v.AgentEnded("sub", "failed", Text(""), set_aside=True))
    assert story.harm() == {"branches not published", "agents set aside"}


def test_only_a_restore_may_undo_an_acknowledged_event():
    logs, restores = {"run": [v.Entry(1, 5.0, None, v.RunResumed())]}, [Restore(10, 20)]

    def fate(position, sent):
        line = f"receipt {' '.join(map(str, Receipt('run', position, sent, 'Told', sent)))}"
        return list(receipts.missing(receipts.read_receipts(line), logs, restores))

    assert (fate(1, 5.0), fate(2, 15.0)) == ([], [receipts.UNDONE])
    assert fate(1, 6.0) == fate(2, 9.0) == fate(2, 21.0) == [receipts.LOST]
