"""Building and amending a goal."""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher

from msgspec import json

from coordinator.needs import needs_of
from events.decision import Decision, record
from events.documents import Brief, Goal, GoalCriterion
from events.text import name_of
from events.vocabulary import BriefFrozen, GoalFrozen

# A criterion's text, its check and what it needs.
CriterionDraft = tuple[str, str | None, Iterable[str]]


def of_check(check: str) -> CriterionDraft:
    return f"`{check}` exits 0", check, ()


def make_goal(
    brief: Brief, drafts: Sequence[CriterionDraft], may_change: Iterable[str] = ()
) -> Goal:
    """Build a goal. The task itself is the fallback if no criterion can prove new work."""
    criteria = _numbered(drafts, first=1)
    (itself,) = _numbered([(_as_criterion(brief), None, ())], first=len(criteria) + 1)
    if criteria:
        return Goal(criteria, itself, tuple(may_change))
    return Goal((itself,), None, tuple(may_change))


def amend_goal(
    goal: Goal,
    current: Sequence[GoalCriterion],
    add: Sequence[CriterionDraft] = (),
    drop: Sequence[str] = (),
    may_change: Iterable[str] = (),
    retired: Iterable[str] = (),
) -> Goal:
    """Add and drop criteria. No id is reused, so no old finding can count for a new criterion."""
    ids = [*retired, *(each.id for each in (*current, goal.fallback) if each)]
    last = max(int(each[1:]) for each in ids if re.fullmatch(r"c\d+", each))
    kept = tuple(criterion for criterion in current if criterion.id not in drop)
    fallback = None if goal.fallback in current else goal.fallback
    criteria = kept + _numbered(add, first=last + 1)
    return Goal(criteria, fallback, (*goal.may_change, *may_change), goal.setup)


def follow_brief(goal: Goal, old: Brief, new: Brief) -> Goal:
    """Update any criterion that only repeats the brief, after the brief has changed."""

    def revised(criterion: GoalCriterion) -> GoalCriterion:
        if criterion.check or criterion.text != _as_criterion(old):
            return criterion
        text = _as_criterion(new)
        return GoalCriterion(criterion.id, text, None, needs_of(text))

    fallback = revised(goal.fallback) if goal.fallback else None
    return Goal(tuple(map(revised, goal.criteria)), fallback, goal.may_change, goal.setup)


def freeze(document: Brief | Goal, *, amended: bool = True) -> Decision:
    """Store a new version of the brief or the goal."""
    data, event = json.encode(document), BriefFrozen if isinstance(document, Brief) else GoalFrozen
    return record(event(name_of(data), amended), blobs=[data])


def most_criteria(brief: Brief) -> int:
    """The most criteria that a planner may propose, so that checking stays in proportion."""
    return min(24, max(5, len(brief.acceptance) + 2))


def restates_boundary(text: str, brief: Brief) -> bool:
    def words(sentence: str) -> list[str]:
        return re.findall(r"[\w/]+", sentence.lower())

    forbids = re.match(r"\s*(do not|don't|never) (touch|modify|change|edit)\b", text, re.IGNORECASE)
    return bool(forbids) or any(
        SequenceMatcher(None, words(text), words(boundary)).ratio() > 0.8
        for boundary in brief.boundaries
    )


def _as_criterion(brief: Brief) -> str:
    return "\n".join([brief.goal, *(f"- {item}" for item in brief.acceptance)]).strip()


def _numbered(drafts: Sequence[CriterionDraft], first: int) -> tuple[GoalCriterion, ...]:
    return tuple(
        # A platform that is named only inside the check's command is not a need.
        GoalCriterion(f"c{number}", text, check, needs_of(text.replace(check or "\0", ""), needs))
        for number, (text, check, needs) in enumerate(drafts, first)
    )
