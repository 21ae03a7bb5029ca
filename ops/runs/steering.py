"""Carries out a person's requests. The rules are in `coordinator/requests`; this is the I/O."""

from collections.abc import Callable
from typing import Any

from coordinator.facts import Facts
from coordinator.requests import amend as amending
from coordinator.requests import lifecycle, messages
from coordinator.requests import resume as resuming
from events.decision import Decision
from events.errors import InputError
from events.state.run import RunState
from events.state.view import RunView
from ops.runs import models, planning, starting, terms, work
from ops.runs.session import Session
from ops.settings import Config, mcp
from subagent_worker.closing import close_run

Rule = Callable[[RunState], Decision]


async def store(view: RunView, rule: Rule) -> None:
    """Store what a rule decides, and publish or close the run if that follows: no worker may be up.

    It starts no stack. After a `down`, stopping one run must not set the others to work.
    """
    await view.change(rule)
    await work.publish_if_paused(view)
    await close_run(view)


async def carry_out(session: Session, view: RunView, rule: Rule) -> None:
    """`store`, for a request after which work may go on."""
    await store(view, rule)
    await session.wake_stack(view)
    await session.wake_queue()


async def pause(view: RunView) -> None:
    await store(view, lifecycle.pause)


async def interrupt(view: RunView) -> None:
    await store(view, lifecycle.interrupt)


async def cancel(view: RunView) -> None:
    await store(view, lifecycle.cancel)


async def accept(session: Session, view: RunView) -> None:
    await carry_out(session, view, lifecycle.accept)


async def say(session: Session, view: RunView, text: str, agent: str | None = None) -> None:
    await carry_out(session, view, lambda run: messages.say(run, Facts.of(view), text, agent))


async def answer(session: Session, view: RunView, text: str, question: str | None = None) -> None:
    # Chosen once, so that a retry cannot give the answer to another question.
    meant = messages.open_question(view.run, question).asked.question
    await carry_out(session, view, lambda run: messages.answer(run, Facts.of(view), meant, text))


async def amend(session: Session, view: RunView, **changes: Any) -> None:
    amendment = amending.Amendment(**changes)
    await carry_out(session, view, lambda run: amending.amend(run, Facts.of(view), amendment))


async def resume(
    session: Session, view: RunView, text: str | None = None, *, handoff: bool = False
) -> None:
    """Go on with this shell's credentials, models and grants, and the limits given as flags."""
    if view.run.ended and text is None:
        return
    config, spec = session.config, view.spec
    before = (terms.models(spec), view.run.budget.limits)
    starting.require_approval(config)
    await require_files(session, view)
    model = config.settings.model if _is_flag(config, "model") else None
    roles = planning.revise(view.spec, config.settings, model)
    servers = mcp.servers(config, planning.granted_servers(roles))
    async with models.open_catalog(config, session.tell) as catalog:
        described = await catalog.describe((r.model for r in roles.values()), view.spec.models)
        destination = catalog.destination()
    await session.drop_old_variables(servers.values())
    credentials = await session.ensure_stack(taking_over=view.run.id)
    writable = starting.absolute(config.settings.allow_write, config)
    given = {"max_runs": config.settings.max_runs, "daily_budget": config.settings.daily_usd}
    shared = {name: value for name, value in given.items() if name in config.sources}
    settings = resuming.CurrentSettings(
        credentials, described, roles, servers, writable, handoff, shared
    )
    # Only a flag changes a limit: a settings file must not undo what the run was started with.
    limits = {
        limit: getattr(starting.wanted_limits(config), limit)
        for limit, setting in terms.LIMIT_SETTINGS.items()
        if _is_flag(config, setting)
    }
    await view.change(lambda run: resuming.resume(run, Facts.of(view), text, limits, settings))
    if (now := (terms.models(view.spec), view.run.budget.limits)) != before:
        session.tell(f"It goes on with {now[0]}; {terms.limits(now[1])}.")
    for line in (*terms.changed_tools(spec, view.spec), destination):
        session.tell(line)
    await session.wake_stack(view)


async def require_files(session: Session, view: RunView) -> None:
    """Refuse to go on with a run whose files are gone, or in the hands of another run."""
    if await work.is_freed(view):
        raise InputError(f"The files of run {view.run.id} were freed by gc. Start a new run.")
    if view.run.ended and view.spec.in_place:
        await starting.refuse_second_writer(session)


def _is_flag(config: Config, setting: str) -> bool:
    return config.sources.get(setting, "").startswith("--")
