"""Commands that show runs, and `apply`."""

import json
import sys
import time
from typing import TYPE_CHECKING

import click

from events.errors import InputError
from ops.cli.shared import (
    in_session,
    json_option,
    on_run,
    run_argument,
    show,
    show_json,
    show_run,
    tell,
)

if TYPE_CHECKING:
    from events.state.view import RunView
    from ops.runs.session import Session


@click.command("list")
@json_option
def list_runs(as_json: bool) -> None:
    """List the runs of this home, newest last.

    \b
    Example:
      perennial list --json
    """
    from ops.reports.numbers import dollars
    from ops.runs.status import summary

    async def main(session: "Session") -> None:
        views = [await session.views.current(run) for run in await session.log.runs()]
        if as_json:
            return show_json([summary(view) for view in views])
        for run in (view.run for view in views):
            day = time.strftime("%Y-%m-%d %H:%M", time.localtime(run.started_at))
            show(f"{run.id}  {day}  {run.state:<12} {dollars(run.budget.tally):>12}  {run.title}")
        return None if views else tell("There is no run yet. `perennial demo` shows one.")

    in_session(main)


@click.command()
@run_argument
@json_option
def status(run: str, as_json: bool) -> None:
    """Show a run: its state, criteria, agents, cost and any open question.

    \b
    Example:
      perennial status last --json
    """

    async def main(_: "Session", view: "RunView") -> None:
        show_run(view, as_json, agents=True)

    on_run(run, main)


@click.command()
@run_argument
@click.option("--agent", metavar="ID", help="Only this agent's events.")
@json_option
def log(run: str, agent: str | None, as_json: bool) -> None:
    """Print a run's events; with --json one object a line.

    \b
    Example:
      perennial log last --agent lead
    """
    from ops.runs.status import clock, event_json

    async def main(session: "Session", view: "RunView") -> None:
        if agent and agent not in view.run.agents:
            raise InputError(f"The run has no agent {agent!r}. `perennial status` lists them.")
        for entry in await session.log.read(view.run.id):
            fields = event_json(entry)
            if agent and agent not in (entry.writer, fields.get("agent")):
                continue
            if as_json:
                click.echo(json.dumps(fields))
            else:
                head = f"{fields.pop('position'):>6} {clock(fields.pop('at'))} {fields.pop('type')}"
                rest = (
                    f"{key}={json.dumps(value, ensure_ascii=False)}"
                    for key, value in fields.items()
                )
                show(" ".join([head, *rest]))

    on_run(run, main)


@click.command()
@run_argument
@click.option("--stat", is_flag=True, help="Only which files changed, and how much.")
@json_option
def diff(run: str, stat: bool, as_json: bool) -> None:
    """Show a run's work as a patch.

    \b
    Example:
      perennial diff last --stat
    """
    from ops.runs import work

    patch = on_run(run, lambda _, view: work.diff(view, stat=stat))
    if as_json:
        show_json({"diff": patch.decode(errors="replace")})
    elif sys.stdout.isatty():
        show(patch.decode(errors="replace").rstrip("\n"))
    else:
        sys.stdout.buffer.write(patch)


@click.command()
@run_argument
@json_option
def apply(run: str, as_json: bool) -> None:
    """Bring a run's work into your files. On a conflict it names the files and changes nothing.

    \b
    Example:
      perennial apply last
    """
    from ops.runs import work

    async def main(_: "Session", view: "RunView") -> None:
        if view.run.state not in ("achieved", "accepted"):
            tell(f"The run is {view.run.state}, so this work is not proved.")
        changes = await work.apply(view)
        if as_json:
            return show_json({"changes": [{"path": c.path, "status": c.status} for c in changes]})
        lines = [f"{change.status:<9} {change.path}" for change in changes]
        return show("\n".join(lines) or "Your files have all of this work already.")

    on_run(run, main)


@click.command()
@run_argument
def report(run: str) -> None:
    """Print a run's report in Markdown: changes, criteria with evidence, risks and cost.

    \b
    Example:
      perennial report last > report.md
    """
    from ops.reports.markdown import markdown

    show(on_run(run, lambda _, view: markdown(view)).rstrip("\n"))
