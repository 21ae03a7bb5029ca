"""Building and amending a goal."""

import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher

from msgspec import json, structs

from coordinator import needs
from events.decision import Decision, record
from events.documents import Brief, Goal, GoalCriterion
from events.errors import InputError
from events.spec import Spec
from events.state.run import RunState
from events.text import name_of, one_line
from events.vocabulary import BriefFrozen, GoalFrozen

_DRAFT = ""  # A criterion has no id until it joins a goal.
MESSAGES = "What the person asked for in messages is done, unless they took it back. The latest:"
MESSAGES_QUOTED = 5


def of_check(check: str) -> GoalCriterion:
    return GoalCriterion(_DRAFT, f"`{check}` exits 0", check, origin="person")


def of_text(text: str) -> GoalCriterion:
    """A criterion in the person's words. Whether a platform in it matters is left to the judge."""
    return GoalCriterion(_DRAFT, text, mentions=needs.platforms_named(text), origin="person")


def of_plan(
    text: str,
    check: str | None,
    declared: Iterable[str],
    any_machine: str | None,
    milestone: str | None = None,
) -> list[GoalCriterion]:
    """A planner's criterion, once for each machine that it needs."""
    stated = [needs.normalise(need) for need in declared if need.strip()]
    # A platform that is named only inside the check's command is not a need.
    named = needs.platforms_named(text.replace(check, "") if check else text)
    waiver = any_machine if named else None
    mentions = [] if waiver else [platform for platform in named if platform not in stated]
    return [
        GoalCriterion(
            _DRAFT,
            f"{text} [on {platform}]" if platform else text,
            check,
            part,
            tuple(need for need in part if need in mentions),
            waiver,
            milestone=milestone,
        )
        for platform, part in needs.by_machine([*dict.fromkeys(stated), *mentions]).items()
    ]


def make_goal(spec: Spec, brief: Brief, planned: Sequence[GoalCriterion] = ()) -> Goal:
    """A new goal, with the person's checks first and the task itself as the fallback."""
    hidden = [
        GoalCriterion(_DRAFT, "A hidden check passes", hidden_check=check, origin="person")
        for check in spec.hidden_checks
    ]
    drafts = [*map(of_check, spec.checks), *hidden, *planned, of_text(_as_criterion(brief))]
    *criteria, itself = _numbered(drafts, first=1)
    return Goal(tuple(criteria or [itself]), itself if criteria else None, spec.may_change)


def amend_goal(
    run: RunState, goal: Goal, add: Sequence[GoalCriterion] = (), drop: Sequence[str] = ()
) -> Goal:
    """Add and drop criteria. No id is reused, so no old finding can count for a new criterion."""
    current = goal.in_force(run.exams.guards)
    examined = (each for exam in run.exams.values() for each in exam.opened.criteria)
    ids = {*examined, *goal.dropped, *(each.id for each in (*current, goal.fallback) if each)}
    last = max(int(each[1:]) for each in ids if re.fullmatch(r"c\d+", each))
    fallback = None if goal.fallback in current else goal.fallback
    merged = _in_milestone_order(current, _numbered(add, first=last + 1))
    criteria = tuple(criterion for criterion in merged if criterion.id not in drop)
    if all(each.origin == "messages" for each in criteria):
        raise InputError("That would leave no criterion. Another must take its place.")
    return structs.replace(
        goal, criteria=criteria, fallback=fallback, dropped=(*goal.dropped, *drop)
    )


def require_known(ids: Iterable[str], criteria: Sequence[GoalCriterion]) -> None:
    known = [criterion.id for criterion in criteria]
    if unknown := set(ids).difference(known):
        raise InputError(f"There is no criterion {min(unknown)}. The goal has {', '.join(known)}.")


def with_message(run: RunState, goal: Goal, words: str) -> Goal:
    """Add to the one criterion that stands for the person's messages.

    Its text is bounded, however many there are. The judge is given the messages themselves too.
    """
    if not any(each.origin == "messages" for each in goal.criteria):
        goal = amend_goal(run, goal, [GoalCriterion(_DRAFT, MESSAGES, origin="messages")])

    def extended(criterion: GoalCriterion) -> GoalCriterion:
        quoted = [*criterion.text.splitlines()[1:], f"  - {one_line(words, 200)}"]
        return structs.replace(criterion, text="\n".join([MESSAGES, *quoted[-MESSAGES_QUOTED:]]))

    criteria = (extended(each) if each.origin == "messages" else each for each in goal.criteria)
    return structs.replace(goal, criteria=tuple(criteria))


def follow_brief(goal: Goal, old: Brief, new: Brief) -> Goal:
    """Update any criterion that only repeats the brief, after the brief has changed."""

    def revised(criterion: GoalCriterion) -> GoalCriterion:
        if criterion.check or criterion.text != _as_criterion(old):
            return criterion
        return structs.replace(of_text(_as_criterion(new)), id=criterion.id)

    fallback = revised(goal.fallback) if goal.fallback else None
    return structs.replace(goal, criteria=tuple(map(revised, goal.criteria)), fallback=fallback)


def freeze(document: Brief | Goal, *, amended: bool = True) -> Decision:
    """Store a new version of the brief or the goal."""
    data, event = json.encode(document), BriefFrozen if isinstance(document, Brief) else GoalFrozen
    return record(event(name_of(data), amended), blobs=[data])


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


def _numbered(drafts: Sequence[GoalCriterion], first: int) -> tuple[GoalCriterion, ...]:
    return tuple(structs.replace(draft, id=f"c{n}") for n, draft in enumerate(drafts, first))


def _in_milestone_order(
    old: Sequence[GoalCriterion], new: Sequence[GoalCriterion]
) -> list[GoalCriterion]:
    """Put each new criterion with its milestone, which keeps its place if the old ones go."""
    first = {each.milestone: n for n, each in reversed(list(enumerate(old))) if each.milestone}
    places = [*enumerate(old), *((first.get(each.milestone or "", len(old)), each) for each in new)]
    return [criterion for _, criterion in sorted(places, key=lambda pair: pair[0])]
