"""Commands about a run's result: seeing it, taking it and accounting for it."""

import json
import sys
from collections.abc import Iterable

import click

from events.errors import InputError
from events.state.view import RunView
from ops.cli import command
from ops.cli.shared import (
    json_option,
    show,
    show_json,
    tell,
    tell_if_behind,
    with_run,
    with_run_to_change,
)
from ops.reports.analysis import figures
from ops.reports.analysis.text import as_text
from ops.reports.markdown import markdown
from ops.runs import outcome, work
from ops.runs.session import Session
from ops.runs.stalls import stall_of
from subagent_worker.workspace.git.patches import patch_lines


@command("perennial diff last --stat", "perennial diff last src/cart.py tests")
@with_run
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--stat", is_flag=True, help="Only which files changed, and how much.")
@json_option
async def diff(
    session: Session, view: RunView, paths: tuple[str, ...], stat: bool, as_json: bool
) -> None:
    """Show a run's work as a patch: all of it, or that in each PATH."""
    found, base = work.repository(view), view.run.branch.base
    new = work.limited_to(view, session.location.paths_in(found.origin.root, paths))
    lines = (
        found.diff(base, new, stat=True).splitlines(keepends=True)
        if stat
        else patch_lines(found.store, base, new)
    )
    if as_json:
        _show_as_json(lines)
    elif sys.stdout.isatty():
        for line in lines:
            show(line.decode(errors="replace").removesuffix("\n"))
    else:
        sys.stdout.buffer.writelines(lines)


def _show_as_json(patch: Iterable[bytes]) -> None:
    """Print {"diff": …} a line at a time, since a patch can be larger than memory."""
    sys.stdout.write('{"diff": "')
    sys.stdout.writelines(json.dumps(line.decode(errors="replace"))[1:-1] for line in patch)
    print('"}', flush=True)


@command("perennial apply last", "perennial apply last docs", "perennial apply last --last-good")
@with_run_to_change
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--last-good", is_flag=True, help="Take the newest commit without a regression.")
@json_option
async def apply(
    session: Session, view: RunView, paths: tuple[str, ...], last_good: bool, as_json: bool
) -> None:
    """Bring a run's work into your files: all of it, or that in each PATH.

    On a conflict it names the files and changes nothing.
    """
    root = view.spec.origin["root"]
    branch, commit = view.run.branch, work.require_last_good(view) if last_good else None
    if commit:
        pieces = f"{branch.height(commit)} of {len(branch.merges)} pieces"
        tell(f"Taking {pieces}, up to {commit[:12]}. No check had found a regression there.")
        if any(each.hidden_check for each in view.criteria) and not view.run.succeeded:
            tell("Hidden checks run only at a verdict, so they may not have seen this commit.")
    elif not view.run.succeeded:
        tell(f"The run is {view.run.state}, so this work is not proved.")
    if (other := view.run.after) and not (await session.views.current(other)).is_delivered:
        tell(f"This builds on run {other}. Apply or merge that too, if you have not.")
    tell_if_behind(view)
    changes = await work.apply(view, commit, session.location.paths_in(root, paths))
    if changes and not session.location.is_in(root):
        tell(f"These files are in {root}.")
    if paths and not view.is_delivered:
        tell(f"No check has run on this part alone. Take the rest: perennial apply {view.run.id}")
    if as_json:
        return show_json({"changes": [{"path": c.path, "status": c.status} for c in changes]})
    lines = [f"{change.status:<9} {change.path}" for change in changes]
    return show("\n".join(lines) or _nothing_to_apply(view))


def _nothing_to_apply(view: RunView) -> str:
    if view.run.branch.applied:
        return "This work was applied already. What you have changed in it since stays as it is."
    return "Your files have all of this work already."


@command("perennial report last > report.md")
@with_run
async def report(session: Session, view: RunView) -> None:
    """Print a run's report: what needs you, what is proved, what it cost, and a handover note."""
    show((await markdown(view, await stall_of(session, view.run))).rstrip("\n"))


@command("perennial attachment last 5d41402abc4b2a76b9719d911017c592 > output.txt")
@with_run
@click.argument("name", metavar="ID")
async def attachment(_: Session, view: RunView, name: str) -> None:
    """Print a check's whole output, or a file that the judge kept. The report gives each ID."""
    found = outcome.attachment(view.run, name)
    if found is None:
        raise InputError(f"There is no attachment {name!r}. `perennial report` lists them.")
    content = view.blobs.get(found.content)
    if not sys.stdout.isatty():
        sys.stdout.buffer.write(content)
    elif found.media_type == "text/plain":
        show(content.decode(errors="replace").rstrip("\n"))
    else:
        raise InputError(f"{found.name} is an image. Send it to a file with >.")


@command("perennial analyze last --json")
@with_run
@json_option
async def analyze(_: Session, view: RunView, as_json: bool) -> None:
    """Show where a run's context, time and money went."""
    found = await figures.analyze(view)
    return show_json(found) if as_json else show(as_text(found))
