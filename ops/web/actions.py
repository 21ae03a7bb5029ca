"""What the person can do to a run from the page."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from coordinator.facts import Facts
from coordinator.requests import lifecycle, messages, sync
from coordinator.requests.amend import Amendment, amend
from coordinator.requests.resume import resume
from events.decision import Decision
from events.errors import InputError
from events.state.run import RunState
from events.state.view import RunView
from judge.rules.brief import parse_brief
from ops.runs import steering, syncing, work
from ops.runs.session import Session
from ops.runs.terms import LIMIT_SETTINGS, limits_reached
from ops.settings import load
from ops.settings.parsing import parse_value
from ops.web.run_history import RunHistory

Verb = Literal["answer", "say", "pause", "resume", "cancel", "accept", "follow_up", "amend", "sync"]

_THOUSANDS = re.compile(r"\$?[1-9]\d{0,2}(,\d{3})+")  # As the page shows a limit.


class Action(Struct, frozen=True, forbid_unknown_fields=True):
    do: Verb
    seen: int | None = None  # The run's `position`, as the person saw it.
    text: str = ""
    literal: bool = False  # A number in an answer does not pick an option.
    question: str | None = None
    agent: str | None = None
    budget: str = ""
    max_tokens: str = ""
    max_hours: str = ""
    brief: str | None = None
    checks: tuple[str, ...] = ()
    criteria: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    may_change: tuple[str, ...] = ()
    onto: str | None = None


class StalePageError(InputError):
    def __init__(self) -> None:
        super().__init__(
            "The run has changed since the page showed it, so nothing was done. Look at it again."
        )


def possible(view: RunView, *, is_stalled: bool) -> list[Verb]:
    """The actions that the run allows now, found by trying the coordinator's rules."""
    run = view.run
    has_commits = bool(view.spec.origin.get("is_repository") and view.spec.origin.get("head"))
    allowed: dict[Verb, bool] = {
        "accept": _has_effect(lifecycle.accept, run),
        "resume": bool(run.paused) or is_stalled,
        "pause": _has_effect(lifecycle.pause, run),
        "cancel": _has_effect(lifecycle.cancel, run),
        "say": run.is_open,
        "answer": bool(run.dialogue.open),
        "amend": run.is_open,
        "follow_up": bool(run.ended),
        "sync": has_commits and not sync.obstacle(run, view.spec),
    }
    return [verb for verb in allowed if allowed[verb]]


def limits_to_offer(run: RunState) -> list[str]:
    """The limit that a pause names as its cause, or else the budget and any others that are set."""
    is_set = {setting: getattr(run.budget.limits, n) for n, setting in LIMIT_SETTINGS.items()}
    return limits_reached(run) or [each for each in is_set if each == "budget" or is_set[each]]


async def perform(session: Session, history: RunHistory, action: Action) -> None:
    def require_current(run: RunState) -> None:
        if action.seen is not None and not history.activity.outdated <= action.seen <= run.position:
            raise StalePageError

    require_current(history.run)
    if action.do == "sync":  # Done twice, it finds nothing new.
        return await _sync(_in_project(session, history), history, action.onto)
    if action.do == "follow_up":
        await steering.require_files(_in_project(session, history), history)
    rule = _rule(history, action)

    def if_current(run: RunState) -> Decision:
        require_current(run)
        return rule(run)

    if action.do in ("pause", "cancel"):
        return await steering.store(history, if_current)
    return await steering.carry_out(session, history, if_current)


def _rule(view: RunView, action: Action) -> steering.Rule:
    match action.do:
        case "answer":
            meant = messages.open_question(view.run, action.question).asked.question
            text, literal = action.text, action.literal
            return lambda run: messages.answer(run, Facts.of(view), meant, text, literal=literal)
        case "say":
            return lambda run: messages.say(run, Facts.of(view), action.text, action.agent)
        case "resume":  # With the run's own credentials and settings: a page has no shell.
            return lambda run: resume(run, Facts.of(view), None, _limits(action))
        case "follow_up":
            return lambda run: resume(run, Facts.of(view), action.text, _limits(action))
        case "amend":
            return lambda run: amend(run, Facts.of(view), _amendment(action))
    plain: dict[Verb, steering.Rule] = {
        "pause": lifecycle.pause,
        "cancel": lifecycle.cancel,
        "accept": lifecycle.accept,
    }
    return plain[action.do]


def _limits(action: Action) -> dict[str, float | None]:
    typed = {limit: getattr(action, name) for limit, name in LIMIT_SETTINGS.items()}
    return {limit: _amount(limit, text.strip()) for limit, text in typed.items() if text.strip()}


def _amount(limit: str, text: str) -> float | None:
    if text.lower() == "none":
        return None
    setting = LIMIT_SETTINGS[limit]
    plain = text.replace(",", "") if _THOUSANDS.fullmatch(text) else text
    try:
        checked = parse_value(setting, plain, setting)
    except InputError:
        wanted = "a whole number" if limit == "tokens" else "a number"
        raise InputError(f"{text[:40]!r} is no limit. Use {wanted} above 0, or none.") from None
    return msgspec.convert(checked, int if limit == "tokens" else float, strict=False)


def _amendment(action: Action) -> Amendment:
    return Amendment(
        brief=None if action.brief is None else parse_brief(action.brief),
        checks=action.checks,
        criteria=action.criteria,
        drop=action.drop,
        may_change=action.may_change,
    )


async def _sync(session: Session, view: RunView, onto: str | None) -> None:
    if not await syncing.sync(session, view, onto):
        session.tell("The run has all of those commits already.")
    await work.publish_here(session, view)


def _in_project(session: Session, view: RunView) -> Session:
    return replace(session, config=load(Path(view.spec.directory), {}, session.config.environment))


def _has_effect(rule: steering.Rule, run: RunState) -> bool:
    try:
        return bool(rule(run).events)
    except InputError:
        return False
