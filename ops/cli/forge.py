"""The command that brings a run to a forge."""

import asyncio
from pathlib import Path

import click

from events.state.view import RunView
from ops.cli import command
from ops.cli.shared import json_option, show, show_run, tell, tell_if_behind, with_run_to_change
from ops.forge.pulls import deliver
from ops.forge.remote import open_remote
from ops.runs import work
from ops.runs.person import who_is_here
from ops.runs.session import Session
from ops.settings import load


@command("perennial pr last")
@with_run_to_change
@click.option("--with-uncommitted", is_flag=True, help="Also push what you had not committed.")
@click.option("--allow-ci-changes", is_flag=True, help="Also push changes to the CI's own files.")
@json_option
async def pr(
    session: Session, view: RunView, with_uncommitted: bool, allow_ci_changes: bool, as_json: bool
) -> None:
    """Push a run's branch to origin, and open or update its pull request.

    It is a draft unless the run is achieved. The token is in PERENNIAL_FORGE_TOKEN, or for GitHub
    in GH_TOKEN or GITHUB_TOKEN.
    """
    root = Path((await asyncio.to_thread(work.from_commits, view)).origin.root)
    config = load(Path(view.spec.directory), {}, session.config.environment)
    async with open_remote(config, root) as remote:
        allowed_by = who_is_here() if allow_ci_changes else None
        pull = await deliver(
            config, view, remote, tell, with_uncommitted=with_uncommitted, ci_allowed_by=allowed_by
        )
    if pull.is_draft:
        tell("It is a draft, and its text says why.")
    if as_json:
        return await show_run(session, view, as_json)
    tell_if_behind(view)
    return show(pull.url)
