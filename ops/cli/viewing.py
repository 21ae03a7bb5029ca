"""Commands that show the state and the events of runs."""

import json
import time

import click

from events.errors import InputError
from events.state.view import RunView
from events.store.disk import DiskFullError, is_nearly_full
from ops.cli import command
from ops.cli.shared import in_session, json_option, show, show_json, show_run, tell, with_run
from ops.reports.numbers import dollars
from ops.runs.session import Session
from ops.runs.status import clock, event_json
from ops.runs.summaries import RunSummary, Summaries, UnreadableRun
from ops.settings import load


@command("perennial list --json")
@json_option
def list_(as_json: bool) -> None:
    """List the runs of this home, newest last."""

    async def main(session: Session) -> None:
        summaries = await Summaries(session.log).all()
        if as_json:
            return show_json([each.shown for each in summaries])
        for each in summaries:
            show(_row(each))
        return None if summaries else tell("There is no run yet. `perennial demo` shows one.")

    in_session(load(), main)


def _row(summary: RunSummary | UnreadableRun) -> str:
    shown = summary.shown
    if isinstance(summary, UnreadableRun):
        day, cost, text = "", "", summary.reason
    else:
        day = time.strftime("%Y-%m-%d %H:%M", time.localtime(shown["started_at"]))
        cost, text = dollars(summary.tally), shown["title"]
    return f"{shown['id']}  {day:<16}  {shown['state']:<12} {cost:>12}  {text}"


@command("perennial status last --json")
@with_run
@json_option
async def status(session: Session, view: RunView, as_json: bool) -> None:
    """Show a run: its state, criteria, agents, cost and any open question."""
    show_run(view, as_json, agents=True)
    if is_nearly_full(home := session.config.home.root):
        tell(str(DiskFullError(home)))


@command("perennial log last --agent lead")
@with_run
@click.option("--agent", metavar="ID", help="Only this agent's events.")
@json_option
async def log(session: Session, view: RunView, agent: str | None, as_json: bool) -> None:
    """Print a run's events; with --json one object a line."""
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
            rest = (f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in fields.items())
            show(" ".join([head, *rest]))
