"""Commands that move a run between homes, or delete its files."""

import asyncio
from pathlib import Path

import click
import msgspec

from events.errors import InputError, ReportableError
from events.state.view import RunView
from ops.archive import exporting, importing
from ops.cli import command
from ops.cli.shared import in_session, json_option, show, show_json, show_run, tell, with_run
from ops.gc import GcResult, finish_purges, free, free_all, purge, purge_unread
from ops.migration import migrate as move_to_store
from ops.runs.session import Session, is_last
from ops.settings import load


@command("perennial export last --output login-fix.zip")
@with_run
@click.option("--output", "-o", type=Path, required=True, metavar="FILE", help="Where to write it.")
@json_option
async def export(_: Session, view: RunView, output: Path, as_json: bool) -> None:
    """Write a run to one file: its log, conversations, commits and workbench."""
    left_out = await exporting.export(view, output.expanduser().absolute())
    if left_out:
        tell(f"Left out, as no plain file: {', '.join(left_out[:5])} ({len(left_out)} in all).")
    if as_json:
        show_json({"id": view.run.id, "output": str(output), "left_out": left_out})
    else:
        show(f"Run {view.run.id} is in {output}.")


@command("perennial import login-fix.zip && perennial apply last")
@click.argument("file", type=Path)
@json_option
def import_(file: Path, as_json: bool) -> None:
    """Load an exported run, to work on this directory under this machine's settings."""

    async def main(session: Session) -> None:
        await show_run(session, await importing.import_run(session, file.expanduser()), as_json)

    in_session(load(), main)


@command("perennial gc", "perennial gc last --purge")
@click.argument("run", required=False)
@click.option("--purge", "whole", is_flag=True, help="Remove RUN and its log, as after a leak.")
@click.option("--force", is_flag=True, help="Remove even work that you have nowhere else.")
@json_option
def gc(run: str | None, whole: bool, force: bool, as_json: bool) -> None:
    """Free the files of one finished run, or of all. Logs, transcripts and reports stay.

    A run is kept while its work is neither applied nor on its branch in your repository. A freed
    run can no longer be diffed, applied, forked or resumed.
    """
    if whole and run is None:
        raise InputError("--purge takes one run. Name it: perennial gc RUN --purge")

    async def main(session: Session) -> list[GcResult]:
        if run is None:
            return await free_all(session, force=force)
        # After a purge that was killed, `last` would be the run before the one that was meant.
        finished = await finish_purges(session)
        if any(is_last(run) or each.id.startswith(run) for each in finished):
            return finished
        if is_last(run) and (doubtful := (await session.last()).unreadable):
            raise InputError(f"`last` may be run {doubtful[0]}, which is unreadable. Give an id.")
        # Work may be lost, and whoever stands in a repository means that one's last run.
        if is_last(run) and (whole or force) and session.location.is_in_repository:
            await session.find_to_change(run)
        try:
            view = await session.find(run)
        except InputError:
            raise
        except ReportableError:
            if not (whole and force):
                raise
            return [*finished, await purge_unread(session, await session.id_of(run))]
        result = await (purge(session, view, force=force) if whole else free(view, force=force))
        return [*finished, result]

    results = in_session(load(), main)
    if as_json:
        return show_json(msgspec.to_builtins(results))
    for result in results:
        show(_describe(result))
    if any(result.kept_because for result in results):
        tell("`perennial apply RUN` takes a run's work; `perennial gc RUN --force` drops it.")
    return None if results else tell("There is nothing to free.")


@command("PERENNIAL_STORE_URL=s3://my-bucket/team perennial migrate")
@json_option
def migrate(as_json: bool) -> None:
    """Move this home's runs into the object store that PERENNIAL_STORE_URL names.

    Stop every process first. Afterwards they all need that variable, and no longer this home.
    """
    moved = asyncio.run(move_to_store(load(), tell))
    if as_json:
        return show_json({"moved": moved})
    return show(f"The runs are in the store ({len(moved)} moved). Keep PERENNIAL_STORE_URL set.")


def _describe(result: GcResult) -> str:
    lines = [
        f"{result.id}  {result.result}; {result.freed_bytes / 1e6:.1f} MB removed",
        *result.kept_because,
        *(f"Unmerged work is saved in {patch}" for patch in result.saved),
        *(f"Not reached: {place}" for place in result.out_of_reach),
    ]
    return "\n  ".join(lines)
