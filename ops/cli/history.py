"""Commands that fork a run, move it between homes, or stream its log to a program."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ops.cli import running
from ops.cli.shared import (
    approved,
    in_session,
    json_option,
    on_run,
    run_argument,
    show,
    show_json,
    show_run,
    tell,
    text_argument,
)

if TYPE_CHECKING:
    from events.state.view import RunView
    from ops.runs.session import Session


@click.command()
@run_argument
@click.argument("text", required=False)
@click.option("--turn", type=int, metavar="N", help="The lead's turn to take afresh: its latest.")
@click.option("--detach", is_flag=True, help="Return at once; the run goes on.")
@json_option
def fork(run: str, text: str | None, turn: int | None, detach: bool, as_json: bool) -> int:
    """Start a new run from a turn of the lead, with the files as they were then, and follow it.

    The shared past costs nothing, and RUN is left as it is. TEXT steers the new run.

    \b
    Example:
      perennial fork last --turn 3 "Try it without a new dependency"
    """
    from ops.settings import load

    words = None if text is None else text_argument(text, "text")

    async def main(session: "Session", parent: "RunView") -> int:
        from ops.runs import forking

        workspace = Path(parent.spec.directory)
        session.config = approved(lambda: load(workspace, None, session.config.environment))
        view = await forking.fork(session, parent, words, turn)
        return await running.follow(session, view, view.run.resumed, detach, as_json)

    return on_run(run, main)


@click.command()
@run_argument
@click.option("--output", "-o", type=Path, required=True, metavar="FILE", help="Where to write it.")
@json_option
def export(run: str, output: Path, as_json: bool) -> None:
    """Write a run to one file: its log, conversations, commits and workbench.

    \b
    Example:
      perennial export last --output login-fix.zip
    """

    async def main(_: "Session", view: "RunView") -> None:
        from ops.archive import exporting

        left_out = await exporting.export(view, output.expanduser().absolute())
        if left_out:
            tell(f"Left out, as no plain file: {', '.join(left_out[:5])} ({len(left_out)} in all).")
        if as_json:
            show_json({"id": view.run.id, "output": str(output), "left_out": left_out})
        else:
            show(f"Run {view.run.id} is in {output}.")

    on_run(run, main)


@click.command("import")
@click.argument("file", type=Path)
@json_option
def import_(file: Path, as_json: bool) -> None:
    """Take in an exported run, to work on this directory under this machine's settings.

    \b
    Example:
      perennial import login-fix.zip && perennial apply last
    """

    async def main(session: "Session") -> None:
        from ops.archive.importing import import_run

        show_run(await import_run(session, file.expanduser()), as_json)

    in_session(main)


@click.command(hidden=True)
@run_argument
@click.option("--after", type=click.IntRange(0), default=0, metavar="N", help="Skip N events.")
def stream(run: str, after: int) -> None:
    """Print events as `log --json` does, as they come, until the run ends, pauses or asks.

    \b
    Example:
      perennial stream last --after 120
    """
    from contextlib import aclosing

    async def main(session: "Session", view: "RunView") -> None:
        from ops.runs import following
        from ops.runs.status import event_json

        if not view.run.dialogue.open:
            await session.wake_stack(view)
        async with aclosing(following.entries(session, view, after)) as batches:
            async for batch in batches:
                for entry in batch:
                    click.echo(json.dumps(event_json(entry)))
                if view.run.ended or view.run.paused or view.run.dialogue.open:
                    return

    on_run(run, main)
