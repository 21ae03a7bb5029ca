"""What the commands about runs share: output, common arguments and the connection to Redis."""

import asyncio
import json
import os
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial, wraps
from pathlib import Path
from typing import Any, TypeVar

import click

from events.errors import ReportableError
from events.printable import safe
from events.state.view import RunView
from ops.cli.terminal.lines import overview
from ops.runs import removals
from ops.runs.lag import behind
from ops.runs.session import Session, open_session
from ops.runs.stalls import stall_of
from ops.runs.status import status
from ops.settings import Config, load
from ops.settings.textfiles import decode, read_text

T = TypeVar("T")

json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON on stdout.")


def tell(text: str) -> None:
    click.echo(safe(text), err=True)


def show(text: str) -> None:
    click.echo(safe(text))


def show_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2 if sys.stdout.isatty() else None))


async def show_run(session: Session, view: RunView, as_json: bool, *, agents: bool = False) -> None:
    is_freed, stalled = await removals.is_freed(view), await stall_of(session, view.run)
    lag = None if is_freed else behind(view)
    if as_json:
        return show_json(status(view) | {"behind": lag and lag._asdict(), "stalled": stalled})
    show(overview(view, agents=agents, stalled=stalled, is_freed=is_freed))
    return show(lag.sentence(view.run.id)) if lag else None


def tell_if_behind(view: RunView) -> None:
    if lag := behind(view):
        tell(lag.sentence(view.run.id))


def in_session(config: Config, action: Callable[[Session], Awaitable[T]]) -> T:
    """Connect to the home's Redis, starting the embedded one if need be, and run `action`."""

    async def main() -> T:
        async with open_session(config, tell) as session:
            if config.home.store:  # No service may be up here to do this.
                from ops.runs.cache import CacheKeeper

                with suppress(OSError, ReportableError):
                    await CacheKeeper.of(config, session.views).trim()
            return await action(session)

    return asyncio.run(main())


async def catch_up_with_hosts(session: Session, view: RunView) -> None:
    """With an object store, bring the branch that other hosts made into the person's repository."""
    if view.files.store:
        from ops.runs.work import fetch_branch  # It would slow down every other `status`.

        await fetch_branch(session, view)


def _run_argument(
    find: Callable[[Session, str], Awaitable[RunView]], action: Callable[..., Awaitable[T]]
) -> Callable[..., T]:
    @click.argument("run")
    @wraps(action)
    def callback(run: str, **options: Any) -> T:
        async def main(session: Session) -> T:
            view = await find(session, run)
            await catch_up_with_hosts(session, view)
            return await action(session, view, **options)

        return in_session(load(), main)

    return callback


def with_run(action: Callable[..., Awaitable[T]]) -> Callable[..., T]:
    """Give a command the argument RUN, and call it with a session and that run's view."""
    return _run_argument(Session.find, action)


def with_run_to_change(action: Callable[..., Awaitable[T]]) -> Callable[..., T]:
    """`with_run` for a command that writes in the run's repository."""
    return _run_argument(Session.find_to_change, action)


def with_run_to_steer(action: Callable[..., Awaitable[T]]) -> Callable[..., T]:
    """`with_run` for a command that sets agents to work, perhaps in the person's own files."""
    return _run_argument(partial(Session.find_to_change, only_in_place=True), action)


def read_argument(value: str, what: str, *, files: bool = True) -> str:
    """The text itself, standard input for `-`, or with `files` a file's text for `@file`."""
    if value == "-":
        return decode(sys.stdin.buffer.read(), f"the {what} from standard input")
    if files and value.startswith("@"):
        path = os.path.expanduser(value[1:].rstrip())  # noqa: PTH111  Path's raises for `~word`.
        if len(value.split()) == 1 or os.path.lexists(path):  # Else it only begins with a name.
            return read_text(Path(path), f"the {what} file")
    return value


def text_argument(what: str, *, required: bool = True, files: bool = False) -> Callable[[Any], Any]:
    """The argument TEXT, passed through `read_argument`. Error messages call it `what`."""

    def read(context: click.Context, _: click.Parameter, value: str | None) -> str | None:
        if value is None or context.resilient_parsing:  # Shell completion must not wait for input.
            return value
        return read_argument(value, what, files=files)

    return click.argument("text", required=required, callback=read)
