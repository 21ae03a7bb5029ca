"""Decides which of the judge's findings block: those whose grounds code can confirm."""

from collections.abc import Iterable

from msgspec import structs

from events.review import ReviewFinding
from judge.rules import checks, citations
from judge.work import ExaminedWork


async def try_grounds(work: ExaminedWork, finding: ReviewFinding) -> tuple[bool, str]:
    """Whether its check fails on the result or its quote is in the diff, and what was found."""
    is_grounded, lines = False, []
    if finding.check:
        checked = await work.run_objection(finding.check)
        could_run = not (checked.setup_failed or checks.missing_tools(checked.output))
        is_grounded = could_run and checked.status != 0
        lines.append(checked.transcript(finding.check))
    if finding.quote:
        diffs = await _diffs_of(work, finding.path)
        is_there = any(citations.is_in_diff(finding.quote, diff) for diff in diffs)
        is_grounded |= is_there
        place = f"diff of {finding.path}" if finding.path else "diff"
        lines.append(f"The {place} {'has' if is_there else 'does not have'}: {finding.quote}")
    return is_grounded, "\n".join(lines)


async def weigh(work: ExaminedWork, findings: Iterable[ReviewFinding]) -> list[ReviewFinding]:
    weighed = []
    for finding in findings:
        is_grounded, evidence = await try_grounds(work, finding)
        blocking = is_grounded and work.view.spec.review
        weighed.append(structs.replace(finding, blocking=blocking, evidence=evidence))
    return weighed


async def withdrawn(
    work: ExaminedWork, earlier: Iterable[ReviewFinding], upheld: list[ReviewFinding]
) -> list[ReviewFinding]:
    """Remarks on the objections that were dropped while their check still fails."""
    remarks = []
    for objection in earlier:
        if objection.check and all(each.check != objection.check for each in upheld):
            text = f"Withdrawn, though its check still fails: {objection.text}"
            remark = ReviewFinding(text, check=objection.check)
            still_fails, evidence = await try_grounds(work, remark)
            if still_fails:
                remarks.append(structs.replace(remark, evidence=evidence))
    return remarks


async def _diffs_of(work: ExaminedWork, name: str | None) -> list[str]:
    """The diff of all the work, and after a milestone the part of it that the judge was shown."""
    path = work.changed_path(name) if name else None
    if name and not path:
        return []
    diffs = [work.diff] if work.reviewed_to == work.base else [work.diff, work.new_diff]
    return [await diff(*filter(None, [path])) for diff in diffs]
