"""Answering a run's question at a prompt."""

from events.state.view import RunView
from ops.cli.terminal import editing
from ops.runs import steering
from ops.runs.outcome import Json
from ops.runs.session import Session

_HINTS = {"confirm": "Enter for yes", "baseline": "yes, or Ctrl-D to leave it", "verdict": "accept"}


def prompt(view: RunView, question: Json) -> str:
    hint = _HINTS.get(question["topic"], "")
    if _is_editable(view, question):
        hint += ", or edit"
    return f"[{hint}] > " if hint else "> "


def opens_editor(view: RunView, question: Json, text: str) -> bool:
    return text.lower() == "edit" and _is_editable(view, question)


def is_open(view: RunView, question: Json) -> bool:
    return question["id"] in view.run.dialogue.open and view.run.active


async def answer(session: Session, view: RunView, question: Json, text: str) -> None:
    if opens_editor(view, question, text):
        await steering.amend(session, view, brief=editing.edit_brief(view))
        await until_closed(view, question)
    else:
        await steering.answer(session, view, text, question["id"])


async def until_closed(view: RunView, question: Json) -> None:
    while is_open(view, question):
        await view.log.wait(view.run.id, view.run.position)
        await view.refresh()


def _is_editable(view: RunView, question: Json) -> bool:
    step = view.spec.workflow.step(view.run.attempts[-1].step)
    return question["topic"] == "confirm" and step.produces is not None
