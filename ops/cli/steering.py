"""Commands that change a run: pause it, end it, answer it or amend its goal."""

import sys
from collections.abc import Awaitable, Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from events.errors import InputError
from events.state.run import RunState
from events.state.view import RunView
from judge.rules.brief import parse_brief
from ops.cli import command
from ops.cli.shared import json_option, show, show_run, text_argument, with_run, with_run_to_steer
from ops.cli.terminal import lines
from ops.cli.terminal.editing import edit_brief
from ops.runs import steering, work
from ops.runs.session import Session
from ops.settings.textfiles import read_text

Action = Callable[..., Awaitable[None]]


def then_print(message: str | Callable[[RunState], str]) -> Callable[[Action], Action]:
    """After the command, print `message`; or with --json, which this adds, the run's status."""

    def decorate(action: Action) -> Action:
        @json_option
        @wraps(action)
        async def callback(session: Session, view: RunView, as_json: bool, **options: Any) -> None:
            await action(session, view, **options)
            await work.fetch_branch(session, view)
            if as_json:
                return await show_run(session, view, as_json)
            return show(message(view.run) if callable(message) else message.format(run=view.run.id))

        return callback

    return decorate


@command("perennial pause last")
@with_run
@then_print("Paused. Go on with: perennial resume {run}")
async def pause(_: Session, view: RunView) -> None:
    """Stop spending until `resume`. Commands that are running finish by themselves."""
    await steering.pause(view)


@command("perennial cancel last")
@with_run
@then_print("Run {run} is cancelled.")
async def cancel(_: Session, view: RunView) -> None:
    """End a run and its commands. What was merged stays on its branch."""
    await steering.cancel(view)


@command("perennial accept last")
@with_run
@json_option
async def accept(session: Session, view: RunView, as_json: bool) -> None:
    """Accept a result that the judge could not prove. It is shown as accepted, not achieved."""
    await steering.accept(session, view)
    await work.fetch_branch(session, view)
    then = "The run goes on: perennial watch" if view.run.active else "Take it: perennial apply"
    if as_json:
        return await show_run(session, view, as_json)
    return show(f"Accepted. {then} {view.run.id}")


@command('perennial answer last "Use PostgreSQL"')
@with_run_to_steer
@text_argument("answer")
@click.option("--question", metavar="ID", help="Which, if several are open; else the oldest.")
@then_print(lines.answer_receipt)
async def answer(session: Session, view: RunView, text: str, question: str | None) -> None:
    """Answer a run's open question, in words or with an option's number."""
    await steering.answer(session, view, text, question)


@command('perennial say last "Leave the database schema alone"')
@with_run_to_steer
@text_argument("text")
@click.option("--agent", metavar="ID", help="Speak to this subagent instead of the lead.")
@then_print(lines.say_receipt)
async def say(session: Session, view: RunView, text: str, agent: str | None) -> None:
    """Steer a live run. Your words are kept across handoffs, and reach the judge."""
    await steering.say(session, view, text, agent)


@command(
    'perennial amend last --drop c2 --check "make smoke"',
    "perennial amend last --may-change tests/test_api.py",
)
@with_run_to_steer
@click.option("--brief", type=Path, metavar="FILE", help="Replace the brief with this file.")
@click.option("--check", "checks", multiple=True, metavar="CMD", help="Add a check.")
@click.option("--criterion", "criteria", multiple=True, metavar="TEXT", help="Add one to judge.")
@click.option("--drop", multiple=True, metavar="ID", help="Remove a criterion.")
@click.option("--may-change", multiple=True, metavar="PATH", help="Allow changes to these tests.")
@click.option("--unprotect", multiple=True, metavar="GLOB", help="Lift any boundary on these.")
@click.option("--setup", metavar="CMD", help="Prepare each clean checkout with this command.")
@then_print("Amended. The lead and the judge get the new version.")
async def amend(session: Session, view: RunView, brief: Path | None, **goal: Any) -> None:
    """Change the brief or the goal. With no option, edit the brief in $EDITOR."""
    new = parse_brief(read_text(brief, "the brief")) if brief else None
    if not (new or any(goal.values())):
        if not sys.stdin.isatty():
            raise InputError("Say what to change: --brief, --check, --criterion or --drop.")
        new = edit_brief(view)
    await steering.amend(session, view, brief=new, **goal)
