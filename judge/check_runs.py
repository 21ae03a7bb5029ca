"""One run of a criterion's check, and what it shows by itself, before any control."""

import asyncio
import time
from typing import Literal

from events import vocabulary as v
from events.documents import GoalCriterion
from judge.rules import checks, counts, environment
from judge.rules.check_result import CheckResult
from judge.work import ExaminedWork


async def run_once(work: ExaminedWork, criterion: GoalCriterion, number: int) -> v.CheckRan:
    """Run a criterion's check. `number` counts this exam's earlier runs of it."""
    began, blobs = time.monotonic(), work.view.blobs
    epoch = work.view.run.checks.epoch(work.reaches_outside_git)
    limit = work.short_limit_for(criterion) if work.exam.opened.purpose == "head" else None
    checked = await work.run_check(criterion, f"check{number or ''}", work.commit, limit)
    seconds = round(time.monotonic() - began, 3)
    result, by, evidence = _classify(work, criterion, checked)
    failed = "\n".join(sorted(counts.failed_tests(checked.output)))
    return v.CheckRan(
        work.exam.id,
        criterion.id,
        result,
        by,
        blobs.keep(evidence),
        await asyncio.to_thread(blobs.put, checked.whole_output.encode()),
        checks.signature(failed or evidence),
        seconds,
        checked.status,
        checked.setup_failed,
        epoch,
        cut_short=bool(limit) and checked.status is None and not checked.setup_failed,
    )


def _classify(
    work: ExaminedWork, criterion: GoalCriterion, checked: CheckResult
) -> tuple[v.Result, Literal["check", "rule"], str]:
    assert criterion.command
    shown = checked.output if checked.setup_failed else checked.transcript(criterion.command)
    shown = "\n".join(filter(None, [shown, checked.install_failure]))
    if work.exam.opened.purpose == "baseline":
        why = environment.baseline_problem(checked)
    else:
        why = environment.obstacle(checked, work.view.run.exams.baseline.get(criterion.id))
    if why:
        return "unverifiable", "rule", f"{why}\n{shown}"
    if checked.setup_failed:
        return "fail", "rule", shown
    if missing := checks.missing_tools(checked.output):
        result = _when_missing(work, criterion, missing, checked)
        return result, "rule", f"Not found: {', '.join(missing)}.\n{shown}"
    return "pass" if checked.status == 0 else "fail", "check", shown


def _when_missing(
    work: ExaminedWork, criterion: GoalCriterion, missing: list[str], checked: CheckResult
) -> v.Result:
    """The result of a check that lacks a program: "fail" only if the work could provide it."""
    if all(checks.is_to_be_made(tool, work.wanted) for tool in missing):
        return "fail"
    before = work.view.run.exams.baseline.get(criterion.id)
    was_missing = before and before.result == "unverifiable"
    known = work.exam.opened.purpose == "baseline" or was_missing
    return "unverifiable" if known or checked.status == 0 else "fail"
