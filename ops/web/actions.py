"""What the person can do from the page."""

from collections.abc import Callable
from typing import Literal, assert_never

from msgspec import Struct

from coordinator.requests import lifecycle
from events.decision import Decision
from events.errors import InputError
from events.state.run import RunState
from events.state.view import RunView
from ops.runs import steering
from ops.runs.session import Session
from ops.settings.parsing import parse_value


class Action(Struct, frozen=True, forbid_unknown_fields=True):
    do: Literal["answer", "say", "pause", "resume", "cancel", "accept"]
    text: str = ""
    question: str | None = None
    agent: str | None = None
    budget: str = ""


def possible(view: RunView) -> list[str]:
    """The actions that the run allows now, found by trying the coordinator's rules."""
    run = view.run
    has_effect = {
        "accept": _has_effect(lifecycle.accept, run),
        "resume": bool(run.paused),
        "pause": _has_effect(lifecycle.pause, run),
        "cancel": _has_effect(lifecycle.cancel, run),
        "say": not (run.closing or run.ended),
    }
    return [name for name in has_effect if has_effect[name]]


async def perform(session: Session, view: RunView, action: Action) -> None:
    match action.do:
        case "answer":
            await steering.answer(session, view, action.text, action.question)
        case "say":
            await steering.say(session, view, action.text, action.agent)
        case "pause":
            await steering.pause(view)
        case "resume":
            await steering.unpause(session, view, _limits(action.budget))
        case "cancel":
            await steering.cancel(view)
        case "accept":
            await steering.accept(session, view)
        case _:
            assert_never(action.do)


def _limits(budget: str) -> dict[str, float | None]:
    if not budget.strip():
        return {}
    amount = parse_value("budget", budget, "Budget")
    return {"usd": None if amount == "none" else float(amount)}


def _has_effect(rule: Callable[[RunState], Decision], run: RunState) -> bool:
    try:
        return bool(rule(run).events)
    except InputError:
        return False
