"""Verifies the judge's claim that the person asked for what a changed test now expects."""

from collections.abc import Sequence

from msgspec import json

from events.documents import Brief, GoalCriterion
from events.review import Justification
from events.state.view import RunView
from events.text import name_of
from judge import controls
from judge.rules import citations
from judge.work import ExaminedWork


async def clear(
    work: ExaminedWork, claims: Sequence[Justification]
) -> tuple[dict[str, list[Justification]], list[str]]:
    """By criterion, the justifications that settle it; and complaints about those that fail."""
    sound, complaints = await _verified(work, claims)
    cleared, shortfalls = {}, []
    for criterion in work.view.criteria:
        found = work.exam.findings.get(criterion.id)
        doubted = work.view.depends_on(found) if found and found.provisional else []
        own = [each for each in sound if each.path in doubted]
        rest = [path for path in doubted if all(each.path != path for each in own)]
        if own and await _passes_without(work, criterion, rest):
            cleared[criterion.id] = own
        elif own:
            shortfalls.append(
                f"With only the changes that you justified, {criterion.id} fails or loses "
                "tests. Justify the others if you can; otherwise it goes to the person."
            )
    return cleared, complaints or shortfalls


async def _verified(
    work: ExaminedWork, claims: Sequence[Justification]
) -> tuple[list[Justification], list[str]]:
    """The claims that hold, and a complaint about each that fails. Needless ones are dropped."""
    provisional = (found for found in work.exam.findings.values() if found.provisional)
    doubted = {path for found in provisional for path in work.view.depends_on(found)}
    sound, complaints = [], []
    for claim in claims:
        if (path := work.changed_path(claim.path)) is None or path not in doubted:
            continue
        if await controls.is_removal(work, path):
            complaints.append(f"{path}: only the person can clear a deleted or skipped test.")
        elif problem := citations.sentence_problem(claim.quote, _persons_words(work.view)):
            complaints.append(f"{path}: {problem}")
        else:
            sound.append(Justification(path, claim.quote))
    return sound, complaints


async def _passes_without(work: ExaminedWork, criterion: GoalCriterion, paths: list[str]) -> bool:
    if not {*paths} <= work.changes.keys():
        return False  # A name that is not valid UTF-8 was stored changed, and cannot be undone.
    trial = f"cleared{name_of(json.encode(paths))[:8]}-"
    return await controls.passes_without(work, criterion, trial, paths)


def _persons_words(view: RunView) -> list[str]:
    """All that the person has written. A model's brief counts only if they said yes to it."""
    brief = view.wanted if view.run.documents.brief_is_persons else Brief("")
    written = [view.spec.task, brief.goal, *brief.acceptance, *brief.boundaries, *brief.assumptions]
    return [*written, *(view.text(each.text) for each in view.run.dialogue.words)]
