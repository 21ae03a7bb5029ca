"""Controls: further runs of a passing check, which show whether the pass is owed to the work.

One runs the work without its changes to tests, and should pass. The other runs those changes
without the work, and should fail if the check failed at the start.
"""

import posixpath
from collections.abc import Sequence

from msgspec import Struct

from events.documents import GoalCriterion
from events.text import abridge
from judge.rules import checks, counts, inline_tests, tampering
from judge.rules.check_result import CheckResult
from judge.rules.removed_tests import removes_tests
from judge.rules.tampering import Suspects
from judge.work import ExaminedWork

DIFF_CHARACTERS = 12_000
MOST_NAMED = 20
ALSO_WITHOUT_WORK = "With the changed tests alone, it passes on the original code too."
DIFF_HEADING = "\nThe changes that it rests on:\n"


class ControlResult(Struct, frozen=True):
    notes: list[str]
    depends_on: tuple[str, ...] = ()  # The unforeseen changes that the pass rests on.
    details: str = ""


async def run_controls(
    work: ExaminedWork, criterion: GoalCriterion, checked: CheckResult
) -> ControlResult:
    assert criterion.command
    suspects, before = await work.suspects(criterion.command), work.output_before(criterion)
    notes = counts.losses(before, checked.output) if before is not None else []
    if not suspects.all:
        return ControlResult(notes)

    doubted: tuple[str, ...] = ()
    details = []
    is_verdict = work.exam.opened.purpose == "verdict"  # A gate's step may be one that adds tests.
    restored = suspects.altered
    if is_verdict:
        restored += _possible_silencers(work, criterion.command, suspects, before, checked)
    if restored:
        original = await _run_without(work, criterion, "originals", restored, suspects.added)
        if not original.passed:
            doubted = restored
            details.append(f"With the originals:\n{original.transcript(criterion.command)}")

    if is_verdict:
        alone = await _run_only(work, criterion, "control", suspects.all, checked)
        notes.append(ALSO_WITHOUT_WORK if alone.passed else _new_failures(before, alone))
        if alone.passed and not await _is_explained(work, criterion, suspects, checked):
            doubted = tuple(dict.fromkeys((*doubted, *suspects.unforeseen)))
    if not doubted:
        return ControlResult(notes)
    diff = abridge(await work.diff(*doubted), DIFF_CHARACTERS)
    return ControlResult(notes, doubted, "\n".join(details) + DIFF_HEADING + diff)


async def passes_without(
    work: ExaminedWork, criterion: GoalCriterion, trial: str, paths: Sequence[str]
) -> bool:
    """Whether the check passes with these changes undone, and loses no test of the start's."""
    assert criterion.command
    if paths:
        added = (await work.suspects(criterion.command)).added
        checked = await _run_without(work, criterion, trial, paths, added)
    else:
        output = work.view.run.exams.output(work.exam.findings[criterion.id])
        assert output, "Only a check that has passed can be cleared."
        checked = CheckResult(0, work.stored_output(output))
    before = work.output_before(criterion) or ""
    return checked.passed and not (
        counts.count_run(before) and counts.losses(before, checked.output)
    )


async def is_removal(work: ExaminedWork, path: str) -> bool:
    """Whether the change to this file deletes or skips a test."""
    if path in work.inline_tests:
        return removes_tests(inline_tests.diff(*work.inline_tests[path]))
    return work.changes.get(path, "deleted") == "deleted" or removes_tests(await work.diff(path))


async def _run_without(
    work: ExaminedWork,
    criterion: GoalCriterion,
    trial: str,
    paths: Sequence[str],
    added: Sequence[str],
) -> CheckResult:
    """Undo these changes. If that fails, undo the new tests too, which may have needed them."""
    checked = await work.run_control(criterion, f"{trial}0", await work.without(paths))
    if checked.passed or {*added} <= {*paths}:
        return checked
    return await work.run_control(criterion, f"{trial}1", await work.without([*paths, *added]))


async def _run_only(
    work: ExaminedWork,
    criterion: GoalCriterion,
    trial: str,
    paths: Sequence[str],
    checked: CheckResult,
) -> CheckResult:
    if work.changes.keys() <= {*paths} - work.inline_tests.keys():
        return checked
    return await work.run_control(criterion, trial, await work.only(paths))


async def _is_explained(
    work: ExaminedWork, criterion: GoalCriterion, suspects: Suspects, checked: CheckResult
) -> bool:
    """Whether the check passes even without the unforeseen changes: untouched, or as foreseen."""
    found = work.view.run.exams.baseline.get(criterion.id)
    if not suspects.unforeseen or (found and found.result == "pass"):
        return True
    if found and found.result == "fail" and not suspects.foreseen:
        return False
    return (await _run_only(work, criterion, "foreseen", suspects.foreseen, checked)).passed


def _possible_silencers(
    work: ExaminedWork, check: str, suspects: Suspects, before: str | None, checked: CheckResult
) -> tuple[str, ...]:
    """The new test files, if they may have kept others from running, as by exiting early.

    That is so if fewer tests ran, or if the runner gives no count. A file that was asked for by
    name is above suspicion, and so are those that a foreseen change may need.
    """
    ran = counts.count_run(checked.output)
    is_unknown = (
        not ran
        and any(map(tampering.is_test, work.originals))
        and all(work.changes[path] == "added" for path in suspects.foreseen)
    )
    if not (is_unknown or ran < counts.count_run(before or "")):
        return ()
    return tuple(
        path
        for path in suspects.all
        if work.changes[path] == "added"
        and path not in work.may_change
        and not checks.mentions(check, posixpath.basename(path))
    )


def _new_failures(before: str | None, alone: CheckResult) -> str:
    known = set(counts.failed_tests(before or ""))
    new = [name for name in counts.failed_tests(alone.output) if name not in known]
    if not new:
        return "With the changed tests alone, and the original code, it fails."
    more = f" and {len(new) - MOST_NAMED} more" if len(new) > MOST_NAMED else ""
    return f"These new or changed tests fail without the work: {', '.join(new[:MOST_NAMED])}{more}."
