"""Acting on a run. The rules are the coordinator's; this records what they allow."""

import asyncio
from collections.abc import Sequence

from msgspec import structs

from coordinator import goals as goals
from coordinator.requests import person
from coordinator.requests.start import require_utf8
from events import vocabulary as v
from events.documents import Brief, Goal
from events.errors import InputError
from events.state.view import RunView
from events.text import Text, well_formed
from ops.runs.session import Session


async def pause(view: RunView) -> None:
    await view.change(person.pause)


async def cancel(view: RunView) -> None:
    await view.change(person.cancel)
    await _close(view)


async def accept(view: RunView) -> None:
    await view.change(person.accept)
    await _close(view)


async def say(session: Session, view: RunView, text: str, agent: str | None = None) -> None:
    words = _words(view, text)
    await view.change(lambda run: person.say(run, words, agent))
    await session.wake_stack(view)


async def answer(session: Session, view: RunView, text: str, question: str | None = None) -> None:
    """A number picks one of the question's options, unless it is an option itself."""
    asked, text = person.open_question(view.run, question).asked, text.strip()
    numbered = {str(number): option for number, option in enumerate(asked.options, 1)}
    words = _words(view, text if text in asked.options else numbered.get(text, text))
    await view.change(lambda run: person.answer(run, asked.question, words))
    await _close(view)
    await session.wake_stack(view)


async def amend(
    session: Session,
    view: RunView,
    *,
    brief: Brief | None = None,
    checks: Sequence[str] = (),
    criteria: Sequence[str] = (),
    drop: Sequence[str] = (),
    may_change: Sequence[str] = (),
    setup: str | None = None,
) -> None:
    add = [*map(goals.of_check, checks), *((text, None, ()) for text in criteria)]
    if not all(each.strip() for each in (*checks, *criteria)):
        raise InputError("A criterion is empty. Say what must hold.")
    require_utf8(*checks, *criteria, *may_change, setup or "")
    goal, current = view.goal, view.criteria
    if goal is None and (add or drop or may_change or setup):
        raise InputError("The run has no goal yet. Amend its brief, or wait for the planner.")
    if unknown := set(drop) - {criterion.id for criterion in current}:
        ids = ", ".join(criterion.id for criterion in current)
        raise InputError(f"There is no criterion {min(unknown)}. The goal has {ids}.")
    if goal:
        old = view.brief or Brief(view.spec.task)
        goal = goals.amend_goal(goal, current, add, drop, may_change, _used_ids(view))
        goal = goals.follow_brief(goal, old, brief or old)
        goal = structs.replace(goal, setup=setup or goal.setup)
        if not goal.criteria:
            raise InputError("That would leave no criterion. Add one, or use `perennial accept`.")
    new_brief = view.blobs.save(brief) if brief and brief != view.brief else None
    new_goal = (
        view.blobs.save(goal) if goal and (add or drop or may_change or brief or setup) else None
    )
    if not (new_brief or (new_goal and goal != view.goal)):
        raise InputError(
            "That changes nothing. `perennial amend --help` shows what can be amended."
        )
    await view.change(lambda run: person.amend(run, new_brief, new_goal))
    await session.wake_stack(view)


async def resume(session: Session, view: RunView, text: str | None = None) -> None:
    """Go on with this shell's credentials, and the models and limits as they are now set."""
    from ops.runs.starting import refuse_second_writer, require_approval

    words = None if text is None else _words(view, text)
    if view.run.ended and not words:
        return
    require_approval(session.config)
    if not view.files.repository.exists():
        raise InputError(f"The files of run {view.run.id} were freed by gc. Start a new run.")
    if view.run.ended and view.spec.in_place:
        await refuse_second_writer(session)
    changes = await _changes_on_resume(session, view)
    if view.run.ended and view.goal and text:  # A follow-up is judged too.
        goal: Goal = goals.amend_goal(
            view.goal, view.criteria, [(well_formed(text), None, ())], retired=_used_ids(view)
        )
        changes.append(v.GoalFrozen(view.blobs.save(goal), amended=True))
    await view.change(lambda run: [*changes, *person.resume(run, words)])
    await session.wake_stack(view)


async def _changes_on_resume(session: Session, view: RunView) -> list[v.Event]:
    from ops.runs import models
    from ops.runs.starting import absolute, limits_of

    config, spec, settings = session.config, view.spec, session.config.settings
    credentials = await session.ensure_stack(taking_over=view.run.id)
    described = {
        name: await asyncio.to_thread(models.describe, name, config, known)
        for name, known in spec.models.items()
    }
    ceilings = {name: own.ceiling for name, own in settings.roles.items() if own.ceiling}
    writable = (*spec.confinement.allow_write, *absolute(settings.allow_write, config))
    revised = structs.replace(
        spec,
        credentials=credentials,
        models=described,
        roles={
            name: structs.replace(role, ceiling=ceilings.get(name, role.ceiling))
            for name, role in spec.roles.items()
        },
        confinement=structs.replace(spec.confinement, allow_write=tuple(dict.fromkeys(writable))),
    )
    events: list[v.Event] = [] if revised == spec else [v.Respecified(view.blobs.save(revised))]
    # Only a flag moves a limit: a file must not undo what the run was started with.
    flags = {"budget": "usd", "max_tokens": "tokens", "max_hours": "hours"}
    given = [
        limit for name, limit in flags.items() if config.sources.get(name, "").startswith("--")
    ]
    if given:
        wanted = limits_of(config, described if "usd" in given else {})
        events.append(
            structs.replace(view.run.limits, **{each: getattr(wanted, each) for each in given})
        )
    return events


def _used_ids(view: RunView) -> list[str]:
    return [each for exam in view.run.exams.values() for each in exam.opened.criteria]


def _words(view: RunView, text: str) -> Text:
    if not text.strip():
        raise InputError("The text is empty. Say what you want the run to know.")
    return view.blobs.keep(text.strip())


async def _close(view: RunView) -> None:
    """A worker would do this too, but there may be none."""
    if view.run.closing:
        from subagent_worker.closing import close_run

        await close_run(view)
