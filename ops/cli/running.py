"""Commands that start or resume a run, and follow it."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import aclosing
from pathlib import Path
from typing import Any

import click
from msgspec import structs

from coordinator.requests.start import StartOptions
from events.state.view import RunView
from judge.rules.brief import parse_brief
from ops.cli import command, shared
from ops.cli.shared import (
    json_option,
    show_run,
    tell,
    text_argument,
    with_run,
    with_run_to_change,
    with_run_to_steer,
)
from ops.cli.terminal import keyboard, watching
from ops.runs import following, forking, starting, steering, syncing, work
from ops.runs.session import NoKeyError, Session, has_embedded_stack
from ops.runs.status import event_json, exit_status
from ops.settings import Config, load, trust
from ops.settings.credentials import fingerprint
from ops.settings.textfiles import read_text

Stop = Callable[[RunView], Awaitable[None]]

detach_option = click.option("--detach", is_flag=True, help="Return at once; the run goes on.")


def limit_options(function: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        click.option(
            "--allow-write", multiple=True, metavar="PATH", help="Let subagents write here."
        ),
        click.option("--max-hours", metavar="H", help="Pause after running this long."),
        click.option("--max-tokens", metavar="N", help="Pause at this many tokens."),
        click.option("--daily-budget", metavar="USD", help="For all runs, in any 24 hours."),
        click.option("--budget", metavar="USD", help="Pause at this cost: 50, or `none`."),
    ):
        function = option(function)
    return function


@command(
    'perennial run "Add CSV export to the reports page"',
    'perennial run "Fix the parser" --no-clarify --check "pytest -q" --budget 10',
    "perennial run --issue https://github.com/owner/name/issues/12 --base origin/main",
    "perennial run @task.md --yes --json",
)
@click.argument("task", required=False)
@click.option("--check", "checks", multiple=True, metavar="CMD", help="A criterion: CMD exits 0.")
@click.option(
    "--hidden-check", "hidden_checks", multiple=True, metavar="CMD", help="One that no agent sees."
)
@click.option("--hidden", type=Path, metavar="DIR", help="Files for the hidden checks alone.")
@click.option("--protect", multiple=True, metavar="GLOB", help="These paths must not change.")
@click.option("--only", multiple=True, metavar="GLOB", help="Only these paths may change.")
@click.option("--no-review", is_flag=True, help="The judge does not read work that passes.")
@click.option("--brief", type=Path, metavar="FILE", help="Take the brief from this Markdown file.")
@click.option("--no-clarify", is_flag=True, help="The task is the brief, the checks the goal.")
@click.option("--yes", is_flag=True, help="Never wait for a person; record assumptions.")
@click.option("--plan-only", is_flag=True, help="Pause once the plan and the baseline exist.")
@click.option("--ask-timeout", metavar="MINUTES", help="Then an agent goes on without an answer.")
@click.option("--solo", is_flag=True, help="One subagent and no lead.")
@click.option("--rounds", metavar="N", help="Verdicts before the run gives up: 3.")
@click.option("--model", metavar="NAME", help="For every role that names none.")
@click.option("--workflow", metavar="NAME", help="default, fix, review, sweep, or your own.")
@click.option("--may-change", multiple=True, metavar="PATH", help="Tests that the work must alter.")
@click.option("--issue", metavar="URL", help="Take the task from this issue. TASK adds to it.")
@click.option("--base", metavar="REF", help="Start from this commit, not from your files.")
@click.option("--after", metavar="RUN", help="Queue behind this run, and start from its result.")
@click.option("--in-place", is_flag=True, help="Work in this directory itself.")
@click.option("--no-sandbox", is_flag=True, help="Run commands without a sandbox.")
@limit_options
@detach_option
@json_option
def run(
    task: str | None,
    brief: Path | None,
    no_clarify: bool,
    yes: bool,
    no_review: bool,
    no_sandbox: bool,
    detach: bool,
    as_json: bool,
    **flags: Any,
) -> int:
    """Start a run in the current directory and follow it.

    TASK is the text itself, `-` for standard input, or `@file`; without it, you are asked. Exits 0
    if achieved or accepted, 1 if not, 2 on bad input, 3 if paused or in need of a person.
    """
    written = parse_brief(read_text(brief, "the brief")) if brief else None
    if task is None and written:
        task = written.goal or written.acceptance[0]
    text = shared.read_argument(task or "", "task")
    # What is not an option of this one run overrides a setting.
    own = {name: flags.pop(name) for name in StartOptions.__struct_fields__ if name in flags}
    flags["review"] = "false" if no_review else None
    flags["sandbox"] = "none" if no_sandbox else None
    _require_key(load(flags=flags))
    config = load(flags=flags) if yes else _load_asking_for_trust(None, flags)
    if task is None and own["issue"] is None and not yes and keyboard.is_attended():
        from ops.cli.terminal.screen import read_line  # Its libraries would slow down a script.

        starting.require_approval(config)
        typed = read_line("What is the task? Describe it, or name a file as @task.md.")
        text = shared.read_argument(typed, "task")
    if own["issue"] is not None:
        from ops.forge import issues  # It would slow down every other start.

        issue = asyncio.run(issues.read(load(), own["issue"]))
        text, own["issue"] = issues.task_of(issue, text), issue.url
    options = StartOptions(text, brief=written, clarify=not no_clarify, unattended=yes, **own)
    return start_and_follow(config, options, detach, as_json)


@command(
    "perennial resume last --budget 100",
    "perennial resume last --model claude-opus-5",
    'perennial resume 3f2a "Now add the same export for invoices"',
)
@with_run_to_steer
@text_argument("text", required=False, files=True)
@click.option("--model", metavar="NAME", help="Go on with this, in every role that names none.")
@click.option("--handoff", is_flag=True, help="Have every agent start a fresh conversation.")
@limit_options
@detach_option
@json_option
async def resume(
    session: Session,
    view: RunView,
    text: str | None,
    handoff: bool,
    detach: bool,
    as_json: bool,
    **flags: Any,
) -> int:
    """Go on after a pause or a reboot. With TEXT, steer the run, or follow up a finished one."""
    flags["allow_write"] = tuple(
        str(Path(path).expanduser().absolute()) for path in flags["allow_write"]
    )
    before, project = view.run.position, Path(view.spec.directory)
    session.config = _load_asking_for_trust(project, flags, session.config.environment)
    await steering.resume(session, view, text, handoff=handoff)
    if text is not None:
        shared.tell_if_behind(view)
    return await _follow(session, view, before, detach, as_json)


@command("perennial sync last", "git fetch && perennial sync last --onto origin/main")
@with_run_to_change
@click.option("--onto", metavar="REF", help="Merge this instead.")
@detach_option
@json_option
async def sync(
    session: Session, view: RunView, onto: str | None, detach: bool, as_json: bool
) -> int:
    """Merge the branch that a run came from into it, judge again, and exit as `run` would.

    A subagent resolves any conflict. With none, and checks that pass, this costs no tokens.
    """
    before, project = view.run.position, Path(view.spec.directory)
    session.config = load(project, {}, session.config.environment)
    was_accepted = view.run.state == "accepted"
    if not await syncing.sync(session, view, onto):
        tell("The run has all of those commits already.")
        await session.wake_stack(view)
    elif was_accepted:
        tell("What you accepted is judged again. A check that still fails goes back to the agents.")
    await work.publish_here(session, view)
    return await _follow(session, view, before, detach, as_json)


@command("perennial watch last")
@with_run
@json_option
async def watch(session: Session, view: RunView, as_json: bool) -> int:
    """Follow a run to its end, and exit as `run` would. Ctrl-C leaves it running."""
    if not view.needs_person:
        await session.wake_stack(view)
    await watching.watch(session, view, view.run.position)
    await show_run(session, view, as_json)
    return exit_status(view.run)


@command("perennial stream last --after 120")
@with_run
@click.option("--after", type=click.IntRange(0), default=0, metavar="N", help="Skip N events.")
async def stream(session: Session, view: RunView, after: int) -> None:
    """Print events as `log --json` does, as they come, until the run ends, pauses or asks."""
    if not view.needs_person:
        await session.wake_stack(view)
    async with aclosing(following.entries(session, view, after)) as batches:
        async for batch in batches:
            for entry in batch:
                click.echo(json.dumps(event_json(entry)))
            if view.run.ended or view.run.paused or view.needs_person:
                break
    await work.publish_if_paused(view)


@command('perennial fork last --turn 3 "Try it without a new dependency"')
@with_run_to_steer
@text_argument("text", required=False, files=True)
@click.option("--turn", type=int, metavar="N", help="The lead's turn to redo; else its latest.")
@detach_option
@json_option
async def fork(
    session: Session, view: RunView, text: str | None, turn: int | None, detach: bool, as_json: bool
) -> int:
    """Start a new run from a turn of the lead, with the files as they were then, and follow it.

    The shared past costs nothing, and RUN is left as it is. TEXT steers the new run.
    """
    project = Path(view.spec.directory)
    session.config = _load_asking_for_trust(project, {}, session.config.environment)
    new = await forking.fork(session, view, text, turn)
    return await _follow(session, new, new.run.resumed, detach, as_json)


def start_and_follow(
    config: Config,
    options: StartOptions,
    detach: bool,
    as_json: bool,
    on_interrupt: Stop = steering.interrupt,
) -> int:
    async def main(session: Session) -> int:
        after = options.after and (await session.find_to_change(options.after)).run.id
        view = await starting.start(session, structs.replace(options, after=after))
        return await _follow(session, view, 0, detach, as_json, on_interrupt)

    return shared.in_session(config, main)


async def _follow(
    session: Session,
    view: RunView,
    after: int,
    detach: bool,
    as_json: bool,
    on_interrupt: Stop = steering.interrupt,
) -> int:
    """Show a run's progress and return the exit status. Ctrl-C pauses it, to stop the spending."""
    status = 0
    try:
        if detach:
            tell(f"Follow it with: perennial watch {view.run.id}")
        else:
            await watching.watch(session, view, after)
            status = exit_status(view.run)
    except asyncio.CancelledError:
        await on_interrupt(view)
        tell(f"\nGo on with: perennial resume {view.run.id}" if as_json and view.run.paused else "")
        status = 130
    await show_run(session, view, as_json)
    return status


def _require_key(config: Config) -> None:
    """Settings that wait for approval may name a stack or a provider that needs no key here."""
    unapproved = {name.lower() for request in config.unapproved for name in request.values}
    may_sign_in = any(re.search("anthropic_|provider|redis_url", name) for name in unapproved)
    if fingerprint(config) is None and not may_sign_in and has_embedded_stack(config):
        raise NoKeyError


def _load_asking_for_trust(
    project: Path | None, flags: Mapping[str, Any], environment: Mapping[str, str] | None = None
) -> Config:
    """Load the settings. On a terminal, first ask about those that need approval."""
    config = load(project, flags, environment)
    if not (config.unapproved and keyboard.is_attended()):
        return config
    for request in config.unapproved:
        tell(request.describe())
        if click.confirm("Trust it?", err=True):
            trust.approve(config.approvals, request)
    return load(project, flags, environment)
