"""Commands that show the state and the events of runs."""

import json
from pathlib import Path
from typing import Any, get_args

import click

from events.errors import InputError
from events.state.view import RunView
from events.store.disk import DiskFullError, is_nearly_full
from events.vocabulary import Outcome
from ops.cli import command
from ops.cli.shared import in_session, json_option, show, show_json, show_run, tell, with_run
from ops.cli.terminal.listing import listing
from ops.runs.filters import RunFilter
from ops.runs.location import Location
from ops.runs.outcome import Json
from ops.runs.person import user_of, who_is_here
from ops.runs.session import Session
from ops.runs.stalls import Stalls
from ops.runs.status import clock, event_json
from ops.runs.summaries import RunSummary, Summaries, UnreadableRun
from ops.settings import load

STATES = ("running", "waiting", "stalled", "paused", *get_args(Outcome), "unreadable")


@command("perennial list --here", "perennial list --mine --state paused --state waiting --json")
@click.option("--here", is_flag=True, help="Only this repository's, with its other worktrees.")
@click.option("--repository", metavar="PATH", help="Only that one's. Its folder's name will do.")
@click.option(
    "--state",
    "states",
    multiple=True,
    type=click.Choice(STATES, case_sensitive=False),
    metavar="STATE",
    help="Only those in this state, or `stalled`; repeatable.",
)
@click.option("--mine", is_flag=True, help="Only those that you started.")
@click.option("--owner", metavar="USER", help="Only those that USER, or USER@MACHINE, started.")
@json_option
def list_(as_json: bool, **filters: Any) -> None:
    """List the runs of this home, newest last."""
    config, wanted = load(), _filter(**filters)

    async def main(session: Session) -> None:
        summaries, stalls = await Summaries(session.log).all(), await Stalls.find(session)
        every = [(each, _shown(each, stalls)) for each in summaries]
        chosen = [(each, shown) for each, shown in every if wanted.admits(shown)]
        if as_json:
            return show_json([shown for _, shown in chosen])
        for line in listing(chosen):
            show(line)
        if every and not chosen:
            tell(f"No run passes these filters. `perennial list` shows all {len(every)}.")
        return None if every else tell("There is no run yet. `perennial demo` shows one.")

    in_session(config, main)


def _filter(
    here: bool, repository: str | None, states: tuple[str, ...], mine: bool, owner: str | None
) -> RunFilter:
    if here and repository is not None:
        raise InputError("--here and --repository each name a repository. Give one.")
    if mine and owner is not None:
        raise InputError("--mine and --owner each name an owner. Give one.")
    place = "." if here else repository
    is_path = place is not None and ("/" in place or place in (".", ".."))
    return RunFilter(
        location=Location(Path(place)) if place and is_path else None,
        name=None if is_path else place,
        states=states,
        owner=user_of(who_is_here()) if mine else owner,
    )


def _shown(summary: RunSummary | UnreadableRun, stalls: Stalls) -> Json:
    shown = summary.shown
    return shown | {"stalled": stalls.of(shown["id"], shown["state"])}


@command("perennial status last --json")
@with_run
@json_option
async def status(session: Session, view: RunView, as_json: bool) -> None:
    """Show a run: its state, criteria, agents, cost and any open question."""
    await show_run(session, view, as_json, agents=True)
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
