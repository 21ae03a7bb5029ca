"""Commands that set a run going and follow it."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ops.cli.shared import (
    approved,
    in_session,
    json_option,
    on_run,
    run_argument,
    show_run,
    tell,
    text_argument,
)

if TYPE_CHECKING:
    from events.state.view import RunView
    from ops.runs.session import Session

F = TypeVar("F", bound=Callable[..., Any])


def limit_options(command: F) -> F:
    for option in (
        click.option("--detach", is_flag=True, help="Return at once; the run goes on."),
        click.option(
            "--allow-write", multiple=True, metavar="PATH", help="Let subagents write here."
        ),
        click.option("--max-hours", metavar="H", help="Pause after running this long."),
        click.option("--max-tokens", metavar="N", help="Pause at this many tokens."),
        click.option("--budget", metavar="USD", help="Pause at this cost: 50, or `none`."),
    ):
        command = option(command)
    return command


@click.command()
@click.argument("task", required=False)
@click.option("--check", "checks", multiple=True, metavar="CMD", help="A criterion: CMD exits 0.")
@click.option("--brief", type=Path, metavar="FILE", help="Take the brief from this Markdown file.")
@click.option("--no-clarify", is_flag=True, help="The task is the brief, the checks the goal.")
@click.option("--yes", is_flag=True, help="Never wait for a person; record assumptions.")
@click.option("--solo", is_flag=True, help="One subagent and no lead.")
@click.option("--rounds", metavar="N", help="Verdicts before the run gives up: 3.")
@click.option("--model", metavar="NAME", help="For every role that names none.")
@click.option("--workflow", metavar="NAME", help="default, fix, review, sweep, or your own.")
@click.option("--may-change", multiple=True, metavar="PATH", help="Tests that the work must alter.")
@click.option("--in-place", is_flag=True, help="Work in this directory itself.")
@click.option("--no-sandbox", is_flag=True, help="Run commands without walls.")
@limit_options
@json_option
def run(
    task: str | None,
    checks: tuple[str, ...],
    brief: Path | None,
    no_clarify: bool,
    yes: bool,
    solo: bool,
    may_change: tuple[str, ...],
    in_place: bool,
    no_sandbox: bool,
    detach: bool,
    as_json: bool,
    **flags: Any,
) -> int:
    """Start a run in the current directory and follow it.

    TASK is the text itself, `-` for standard input, or `@file`. Exits 0 if achieved or accepted,
    1 if not, 2 on bad input, 3 if paused or in need of a person.

    \b
    Examples:
      perennial run "Add CSV export to the reports page"
      perennial run "Fix the parser" --no-clarify --check "pytest -q" --budget 10
      perennial run @task.md --yes --json
    """
    from coordinator.requests.start import StartOptions
    from judge.rules.brief import parse_brief
    from ops.settings import load
    from ops.settings.textfiles import read_text

    written = parse_brief(read_text(brief, "the brief")) if brief else None
    if task is None and written:
        task = written.goal or written.acceptance[0]
    text = text_argument(task or "", "task")
    options = StartOptions(text, checks, written, not no_clarify, yes, solo, in_place, may_change)
    flags["sandbox"] = "none" if no_sandbox else None
    config = load(flags=flags) if yes else approved(lambda: load(flags=flags))

    async def main(session: "Session") -> int:
        from ops.runs.starting import start

        return await follow(session, await start(session, options), 0, detach, as_json)

    return in_session(main, config)


@click.command()
@run_argument
@click.argument("text", required=False)
@limit_options
@json_option
def resume(run: str, text: str | None, detach: bool, as_json: bool, **flags: Any) -> int:
    """Go on after a pause or a reboot. With TEXT, steer the run, or follow up a finished one.

    \b
    Examples:
      perennial resume last --budget 100
      perennial resume 3f2a "Now add the same export for invoices"
    """
    from ops.runs import steering
    from ops.settings import load

    words = None if text is None else text_argument(text, "text")

    async def main(session: "Session", view: "RunView") -> int:
        before, workspace = view.run.position, Path(view.spec.directory)
        session.config = approved(lambda: load(workspace, flags, session.config.environment))
        await steering.resume(session, view, words)
        return await follow(session, view, before, detach, as_json)

    flags["allow_write"] = tuple(
        str(Path(path).expanduser().absolute()) for path in flags["allow_write"]
    )
    return on_run(run, main)


@click.command()
@run_argument
@json_option
def watch(run: str, as_json: bool) -> int:
    """Follow a run to its end, and exit as `run` would. Ctrl-C leaves it running.

    \b
    Example:
      perennial watch last
    """
    from ops.cli.terminal import watching
    from ops.runs.status import exit_status

    async def main(session: "Session", view: "RunView") -> int:
        if not view.run.dialogue.open:
            await session.wake_stack(view)
        await watching.watch(session, view, view.run.position)
        show_run(view, as_json)
        return exit_status(view.run)

    return on_run(run, main)


@click.command()
@json_option
def demo(as_json: bool) -> int:
    """A whole run on a sample project, with a scripted model. Needs no key.

    \b
    Example:
      perennial demo && perennial diff last
    """
    from ops.demo import staged
    from ops.runs.starting import start

    with staged() as (config, options):
        tell("The model is scripted, and its tokens and dollars are simulated. All else is real.")
        tell(f"The sample project is in {config.directory}.")

        async def main(session: "Session") -> int:
            return await follow(session, await start(session, options), 0, False, as_json)

        return in_session(main, config)


async def follow(
    session: "Session", view: "RunView", after: int, detach: bool, as_json: bool
) -> int:
    """Ctrl-C pauses the run, so that nothing is spent behind the person's back."""
    import asyncio

    from coordinator.requests import lifecycle
    from ops.cli.terminal import watching
    from ops.runs.status import exit_status

    status = 0
    try:
        if detach:
            tell(f"Follow it with: perennial watch {view.run.id}")
        else:
            await watching.watch(session, view, after)
            status = exit_status(view.run)
    except asyncio.CancelledError:
        await view.change(lifecycle.interrupt)
        tell(f"\nGo on with: perennial resume {view.run.id}" if as_json else "")
        status = 130
    show_run(view, as_json)
    return status
