"""Puts a question about a run to a model, with this shell's credentials."""

from dataclasses import dataclass

from events.errors import InputError
from events.money import Tally
from events.spec import Model
from events.state.view import RunView
from events.text import well_formed
from ops.ask.cap import Cap
from ops.ask.conversation import Answerer
from ops.ask.opening import opening
from ops.ask.tools import RunReader
from ops.reports.numbers import spending
from ops.runs import models, status
from ops.runs.outcome import Json
from ops.runs.session import NoKeyError, Session
from ops.runs.stalls import stall_of
from ops.runs.starting import require_approval
from ops.settings.credentials import fingerprint, secrets_of
from ops.stack import redis_server


@dataclass(frozen=True)
class RunAnswer:
    run: str
    text: str
    is_complete: bool
    model: str
    turns: int
    tally: Tally

    @property
    def receipt(self) -> str:
        return f"Asking {self.model} took {spending(self.tally)}. The run was not disturbed."

    def json(self) -> Json:
        return {
            "id": self.run,
            "answer": self.text,
            "complete": self.is_complete,
            "model": self.model,
            "turns": self.turns,
            "usage": status.usage(self.tally),
        }


async def ask(session: Session, view: RunView, question: str, name: str | None = None) -> RunAnswer:
    """`name` is a model's. A process must ask one question at a time."""
    config = session.config
    if not question.strip():
        raise InputError("The question is empty. Ask, for example: What is left to do?")
    require_approval(config)  # Or a key would go to the default host, and not to the one named.
    async with models.open_catalog(config, session.tell) as catalog:
        if catalog.client is None:
            raise NoKeyError
        model = await _model(catalog, view, name)
        cap = Cap(model, config.settings.ask_budget)
        secrets = secrets_of(config, redis_server.url_of(config))
        answerer = Answerer(catalog.client, cap, view.spec, RunReader(view), secrets)
        stalled = await stall_of(session, view.run)
        first = await opening(view, well_formed(question.strip()), stalled, model.window // 2)
        answer = await answerer.answer(first)
    text = answer.text if answer.is_complete else f"{answer.text}\n\n{_at_cap(view, cap)}".strip()
    return RunAnswer(
        view.run.id, text, answer.is_complete, model.name, answerer.turns, answerer.tally
    )


async def _model(catalog: models.Catalog, view: RunView, name: str | None) -> Model:
    """The run's own model, if this shell reaches the same API. Another API may not have it."""
    spec, work = view.spec, view.spec.workflow.first_work
    is_same_api = spec.credentials and spec.may_run_with(fingerprint(catalog.config))
    if name is None and is_same_api and work and work.role:
        return spec.model_of(work.role)
    name = name or catalog.config.settings.model
    return (await catalog.describe([name]))[name]


def _at_cap(view: RunView, cap: Cap) -> str:
    run = view.run
    fix = ", or raise `ask_budget`" if cap.model.price else ""
    return (
        f"The cap on one question ({cap}) came before a whole answer. Ask something narrower{fix}. "
        f"`perennial report {run.id}` costs nothing. The run is {run.state}. {status.reason(view)}"
    )
