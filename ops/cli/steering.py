"""Commands with which the person acts on a run."""

import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from events.errors import InputError
from ops.cli.shared import json_option, on_run, run_argument, show, show_run, text_argument

if TYPE_CHECKING:
    from events.state.view import RunView
    from ops.runs.session import Session


def _act(
    run: str, as_json: bool, done: str, action: "Callable[[Session, RunView], Awaitable[None]]"
) -> None:
    async def main(session: "Session", view: "RunView") -> None:
        await action(session, view)
        if as_json:
            show_run(view, as_json)
        else:
            show(done.format(run=view.run.id))

    on_run(run, main)


@click.command()
@run_argument
@json_option
def pause(run: str, as_json: bool) -> None:
    """Stop spending until `resume`. Commands that are running finish by themselves.

    \b
    Example:
      perennial pause last
    """
    from ops.runs import steering

    _act(
        run,
        as_json,
        "Paused. Go on with: perennial resume {run}",
        lambda _, view: steering.pause(view),
    )


@click.command()
@run_argument
@json_option
def cancel(run: str, as_json: bool) -> None:
    """End a run and its commands. What was merged stays on its branch.

    \b
    Example:
      perennial cancel last
    """
    from ops.runs import steering

    _act(run, as_json, "Run {run} is cancelled.", lambda _, view: steering.cancel(view))


@click.command()
@run_argument
@json_option
def accept(run: str, as_json: bool) -> None:
    """Accept a result that the judge could not prove. It is shown as accepted, not achieved.

    \b
    Example:
      perennial accept last
    """
    from ops.runs import steering

    _act(
        run,
        as_json,
        "Accepted. Take it: perennial apply {run}",
        lambda _, view: steering.accept(view),
    )


@click.command()
@run_argument
@click.argument("text")
@click.option("--question", metavar="ID", help="Which, if several are open; else the oldest.")
@json_option
def answer(run: str, text: str, question: str | None, as_json: bool) -> None:
    """Answer a run's open question, in words or with an option's number.

    \b
    Example:
      perennial answer last "Use PostgreSQL"
    """
    from ops.runs import steering

    words = text_argument(text, "answer") if text == "-" else text
    done = "Answered. Follow it with: perennial watch {run}"
    _act(run, as_json, done, lambda session, view: steering.answer(session, view, words, question))


@click.command()
@run_argument
@click.argument("text")
@click.option("--agent", metavar="ID", help="Speak to this subagent instead of the lead.")
@json_option
def say(run: str, text: str, agent: str | None, as_json: bool) -> None:
    """Steer a live run. Your words reach every later generation, and the judge.

    \b
    Example:
      perennial say last "Leave the database schema alone"
    """
    from ops.runs import steering

    words = text_argument(text, "text") if text == "-" else text
    _act(run, as_json, "Said.", lambda session, view: steering.say(session, view, words, agent))


@click.command()
@run_argument
@click.option("--brief", type=Path, metavar="FILE", help="Replace the brief with this file.")
@click.option("--check", "checks", multiple=True, metavar="CMD", help="Add a check.")
@click.option("--criterion", "criteria", multiple=True, metavar="TEXT", help="Add one to judge.")
@click.option("--drop", multiple=True, metavar="ID", help="Remove a criterion.")
@click.option("--may-change", multiple=True, metavar="PATH", help="Allow changes to these tests.")
@click.option("--setup", metavar="CMD", help="Prepare each clean checkout with this command.")
@json_option
def amend(run: str, brief: Path | None, as_json: bool, **goal: Any) -> None:
    """Change the brief or the goal. With no option, edit the brief in $EDITOR.

    \b
    Examples:
      perennial amend last --drop c2 --check "make smoke"
      perennial amend last --may-change tests/test_api.py
    """
    from judge.rules.brief import parse_brief
    from ops.cli.terminal.editing import edit_brief
    from ops.runs import steering
    from ops.settings.textfiles import read_text

    async def action(session: "Session", view: "RunView") -> None:
        new = parse_brief(read_text(brief, "the brief")) if brief else None
        if not (new or any(goal.values())):
            if not sys.stdin.isatty():
                raise InputError("Say what to change: --brief, --check, --criterion or --drop.")
            new = edit_brief(view)
        await steering.amend(session, view, brief=new, **goal)

    _act(run, as_json, "Amended. The lead and the judge get the new version.", action)
