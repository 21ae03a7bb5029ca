"""Commands about a run's result: seeing it, taking it and accounting for it."""

import sys

import click

from events.state.view import RunView
from ops.cli import command
from ops.cli.shared import json_option, show, show_json, tell, with_run
from ops.reports.analysis import figures
from ops.reports.analysis.text import as_text
from ops.reports.markdown import markdown
from ops.runs import work
from ops.runs.session import Session


@command("perennial diff last --stat")
@with_run
@click.option("--stat", is_flag=True, help="Only which files changed, and how much.")
@json_option
async def diff(_: Session, view: RunView, stat: bool, as_json: bool) -> None:
    """Show a run's work as a patch."""
    patch = await work.diff(view, stat=stat)
    if as_json:
        show_json({"diff": patch.decode(errors="replace")})
    elif sys.stdout.isatty():
        show(patch.decode(errors="replace").rstrip("\n"))
    else:
        sys.stdout.buffer.write(patch)


@command("perennial apply last")
@with_run
@json_option
async def apply(_: Session, view: RunView, as_json: bool) -> None:
    """Bring a run's work into your files. On a conflict it names the files and changes nothing."""
    if view.run.state not in ("achieved", "accepted"):
        tell(f"The run is {view.run.state}, so this work is not proved.")
    changes = await work.apply(view)
    if as_json:
        return show_json({"changes": [{"path": c.path, "status": c.status} for c in changes]})
    lines = [f"{change.status:<9} {change.path}" for change in changes]
    return show("\n".join(lines) or "Your files have all of this work already.")


@command("perennial report last > report.md")
@with_run
async def report(_: Session, view: RunView) -> None:
    """Print a run's report in Markdown: changes, criteria with evidence, risks and cost."""
    show((await markdown(view)).rstrip("\n"))


@command("perennial analyze last --json")
@with_run
@json_option
async def analyze(_: Session, view: RunView, as_json: bool) -> None:
    """Show where a run's context, time and money went."""
    found = await figures.analyze(view)
    return show_json(found) if as_json else show(as_text(found))
