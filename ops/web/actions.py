"""What the person can do from the page."""

from collections.abc import Callable
from typing import Literal, assert_never

from msgspec import Struct, structs

from coordinator.requests import person
from events import vocabulary as v
from events.errors import InputError
from events.state.run import RunState
from events.state.view import RunView
from events.text import Text
from ops.runs import steering
from ops.runs.session import Session
from ops.settings.parsing import parse_value

_RULES: dict[str, Callable[[RunState], list[v.Event]]] = {
    "accept": person.accept,
    "resume": lambda run: person.resume(run, None) if run.paused else [],
    "pause": person.pause,
    "cancel": person.cancel,
    "say": lambda run: person.say(run, Text(""), None),
}


class Action(Struct, frozen=True, forbid_unknown_fields=True):
    do: Literal["answer", "say", "pause", "resume", "cancel", "accept"]
    text: str = ""
    question: str | None = None
    agent: str | None = None
    budget: str = ""


def possible(run: RunState) -> list[str]:
    """Found by trying the coordinator's rules, so that the page has none of its own."""
    return [name for name, rule in _RULES.items() if _has_effect(rule, run)]


async def perform(session: Session, view: RunView, action: Action) -> None:
    match action.do:
        case "answer":
            await steering.answer(session, view, action.text, action.question)
        case "say":
            await steering.say(session, view, action.text, action.agent)
        case "pause":
            await steering.pause(view)
        case "resume":
            await _resume(session, view, action.budget)
        case "cancel":
            await steering.cancel(view)
        case "accept":
            await steering.accept(view)
        case _:
            assert_never(action.do)


async def _resume(session: Session, view: RunView, budget: str) -> None:
    """The run keeps its credentials and settings: a server has not the person's shell."""
    limits = {"usd": _dollars(view, budget)} if budget.strip() else {}

    def decide(run: RunState) -> list[v.Event]:
        resumed = person.resume(run, None)
        return [structs.replace(run.limits, **limits), *resumed] if limits and resumed else resumed

    await view.change(decide)
    await session.wake_stack(view)


def _dollars(view: RunView, budget: str) -> float | None:
    amount = parse_value("budget", budget, "Budget")
    if amount == "none":
        return None
    if any(model.price is None for model in view.spec.models.values()):
        raise InputError("A model's price is unknown, so a budget cannot hold. Leave it empty.")
    return float(amount)


def _has_effect(rule: Callable[[RunState], list[v.Event]], run: RunState) -> bool:
    try:
        return bool(rule(run))
    except InputError:
        return False
