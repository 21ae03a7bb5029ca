"""What the live view draws."""

import io
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from rich.cells import cell_len
from rich.console import Console

from events import vocabulary as v
from events.documents import Goal, GoalCriterion
from events.state.view import RunView
from events.store.blobs import Blobs
from events.store.home import Home
from events.text import Text
from ops.cli.terminal import event_lines, lines
from ops.cli.terminal.frame import frame
from tests.support.story import BLOBS, Story, dispatched, document, reported


class StoryBlobs(Blobs):
    def get(self, name):
        return BLOBS[name]


def view_of(story):
    log = SimpleNamespace(files=Home(Path(os.devnull)).run)  # A story has no files.
    view = RunView(log, story.run.id)
    view.blobs, view.document = StoryBlobs(None), document
    view.absorb(story.entries)
    return view


def drawn(view, width=100, height=40, stalled=None):
    console = Console(file=io.StringIO(), width=width)
    console.print(frame(view, width, height, stalled))
    return console.file.getvalue()


def after_a_failed_round(criteria, pieces):
    """The first of each two criteria fails. A milestone has four."""
    goal = [
        GoalCriterion(
            f"c{n + 1}", "[b]文件\x1b[2J\nworks " * 9, "check", milestone=f"Part {n // 4}"
        )
        for n in range(criteria)
    ]
    story = Story(Goal(tuple(goal))).at_work()
    story.then(reported("lead"))
    exam = story.run.attempt.exams[-1]
    found = [
        v.Found(exam.id, each, ("fail", "pass")[n % 2], Text("Oops: no file"), "check")
        for n, each in enumerate(exam.undecided)
    ]
    story.then(found, v.ExamClosed(exam.id))
    story.then([dispatched(n + 1) for n in range(pieces)])
    return story


def test_it_shows_milestones_criteria_the_failed_round_and_queued_agents():
    story = after_a_failed_round(criteria=6, pieces=5)

    shown = drawn(view_of(story))

    assert "Milestones: 0 of 2 achieved\n  ● Part 0\n  ○ Part 1\nCriteria: 2 of 6 hold" in shown
    assert "✗ c1 [b]文件\\x1b[2J works" in shown and "✓ c2" in shown and "· c5" in shown
    assert "Round 1 of 3: c1, c3 failed.\n  ! c1: Oops: no file" in shown
    assert "└─ ○ sub-5 (Piece 5)" in shown

    story.then([reported(f"sub-{n}") for n in range(1, 5)])
    story.then(reported("sub-5"), reported("lead"))
    story.examine("pass")
    assert "Round" not in (shown := drawn(view_of(story))) and "✓ Part 0" in shown


def test_an_agent_has_one_name_in_the_tree_in_events_in_status_and_in_questions():
    story = after_a_failed_round(criteria=2, pieces=2)
    story.add(v.Merged("sub-2", "one", "Piece 2"), v.Regressed("c2", "one", Text("Boom"), "output"))
    story.add(v.Asked("q1", "agent", Text("Which?"), agent="sub-2"))
    view = view_of(story)

    events = [event_lines.detailed(view, entry) for entry in story.entries[-3:-1]]
    overview = lines.overview(view, agents=True)

    assert events == ["sub-2 (Piece 2) merged", "c2 broke when sub-2 (Piece 2) merged. Boom"]
    assert "✗ c2 (broken by sub-2 (Piece 2))" in drawn(view) and "○ sub-2 (Piece 2)" in drawn(view)
    assert "turns  sub-2 (Piece 2)" in overview and "sub-2 (Piece 2) asks: Which?" in overview


@pytest.mark.parametrize("stalled", [None, "Nobody works on it. " * 9])
def test_a_run_of_any_size_fits_any_terminal(stalled):
    view = view_of(after_a_failed_round(criteria=120, pieces=300))

    for width, height in [(20, 1), (30, 2), (40, 5), (60, 9), (79, 16), (200, 50)]:
        rows = drawn(view, width, height, stalled).splitlines()
        assert len(rows) <= height and max(map(cell_len, rows)) <= width
    usual = drawn(view, 79, 16, stalled)
    for part in ("● Part 0", "✗ c1", "! c1: Oops", "lead", "more", "not shown"):
        assert part in usual
    assert ("Nobody works on it" in usual and "stalled ·" in usual) is bool(stalled)
