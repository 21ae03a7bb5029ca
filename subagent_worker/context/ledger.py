"""The ledger: a summary of the run so far, from the log, for a lead that starts afresh.

Recent work has a line each. Older work is rolled up in groups that double in size, so the ledger
grows with the logarithm of the run. `recall` reaches whatever is left out.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from events.documents import GoalCriterion
from events.state.dispatches import Assignment
from events.state.risks import Risk
from events.state.run import RunState
from events.text import Text, one_line
from subagent_worker.context.check_news import blame

RECENT_DISPATCHES = 16


def ledger(
    run: RunState,
    text_of: Callable[[Text], str],
    can_recall: bool,
    room: int,
    risks: Sequence[Risk] = (),
    criteria: Sequence[GoalCriterion] = (),
) -> str:
    """Write the ledger. Notes and risks each take a share of `room`, which is in bytes."""
    finished = [dispatch for dispatch in run.dispatches.all if dispatch.ending]
    older, recent = finished[:-RECENT_DISPATCHES], finished[-RECENT_DISPATCHES:]
    open_risks = (f"{risk.agent}: {one_line(risk.text, 300)}" for risk in reversed(risks))
    sections = {
        "Earlier work": [_rolled_up(group) for group in _doubling_groups(older)],
        "Recent work": [_line(dispatch) for dispatch in recent],
        "Open work": [_open_line(run, child) for child in run.dispatches.open],
        "Open questions": [
            f"{question.asked.agent}: {question.asked.text.head}"
            for question in run.dialogue.open.values()
        ],
        "Work that remains, from your `todo`": text_of(run.agents.remaining_work).splitlines(),
        "Checks": _checks(run, [each.id for each in criteria]),
        "Open risks": _newest(open_risks, len(risks), room // 8, can_recall),
    }
    return _listed(sections | _notes(run, text_of, "Your notes", can_recall, room))


def notes(run: RunState, text_of: Callable[[Text], str], can_recall: bool, room: int) -> str:
    """The newest notes of all agents, for an agent that has no ledger."""
    author = "The lead's notes" if run.dispatches.all else "Notes"
    return _listed(_notes(run, text_of, author, can_recall, room))


def _notes(
    run: RunState, text_of: Callable[[Text], str], heading: str, can_recall: bool, room: int
) -> dict[str, list[str]]:
    main, others = run.agents.notes, run.agents.subagents_notes
    own = (text_of(note.text) for note in reversed(main))
    theirs = (f"{note.agent}: {text_of(note.text)}" for note in reversed(others))
    return {
        heading: _newest(own, len(main), room // 2, can_recall),
        "Subagents' notes": _newest(theirs, len(others), room // 6, can_recall),
    }


def _listed(sections: dict[str, list[str]]) -> str:
    return "\n\n".join(
        f"{heading}:\n" + "\n".join(f"- {line}" for line in lines)
        for heading, lines in sections.items()
        if lines
    )


def _checks(run: RunState, ids: Sequence[str]) -> list[str]:
    checks = run.checks
    kinds = {"Holding": checks.holding if checks.followed_to else (), "Flaky": checks.flaky}
    listed = {kind: [id_ for id_ in ids if id_ in these] for kind, these in kinds.items()}
    broken = [
        blame(run.branch, checks.regressions[id_]) for id_ in ids if id_ in checks.regressions
    ]
    return [*(f"{kind}: {', '.join(these)}" for kind, these in listed.items() if these), *broken]


def _doubling_groups(dispatches: Sequence[Assignment]) -> list[Sequence[Assignment]]:
    groups, end, size = [], len(dispatches), RECENT_DISPATCHES
    while end > 0:
        groups.append(dispatches[max(0, end - size) : end])
        end, size = end - size, size * 2
    return groups[::-1]


def _rolled_up(group: Sequence[Assignment]) -> str:
    first, last = group[0].event, group[-1].event
    endings = Counter(dispatch.ending.ending for dispatch in group if dispatch.ending)
    counts = ", ".join(f"{number} {ending}" for ending, number in sorted(endings.items()))
    titles = f"“{one_line(first.title, 50)}” to “{one_line(last.title, 50)}”"
    return f"{first.child} to {last.child} ({counts}): {titles}"


def _line(dispatch: Assignment) -> str:
    assert dispatch.ending
    summary = one_line(dispatch.ending.summary.head, 160)
    return f"{dispatch.event.child} “{dispatch.event.title}” {dispatch.ending.ending}: {summary}"


def _open_line(run: RunState, child: str) -> str:
    state = "running" if child in run.agents.live else "queued"
    return f"{child} “{run.dispatches.open[child][0].event.title}” is {state}; `wait` for it"


def _newest(newest_first: Iterator[str], total: int, room: int, can_recall: bool) -> list[str]:
    kept: list[str] = []
    for line in newest_first:
        room -= len(line.encode())
        if room < 0 and kept:  # One long note must not leave none.
            break
        kept.append(line)
    if len(kept) < total:
        hint = ": `recall` finds them" if can_recall else ""
        kept.append(f"({total - len(kept)} older ones{hint})")
    return kept[::-1]
