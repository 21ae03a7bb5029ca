"""What the commands have in common."""

import gc
import json
import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from events.printable import safe
from ops.stack import OBJECTS_BETWEEN_COLLECTIONS

if TYPE_CHECKING:
    from events.state.view import RunView
    from ops.runs.session import Session
    from ops.settings import Config

T = TypeVar("T")

json_option = click.option("--json", "as_json", is_flag=True, help="Print only JSON on stdout.")
run_argument = click.argument("run")


def tell(text: str) -> None:
    click.echo(safe(text), err=True)


def show(text: str) -> None:
    click.echo(safe(text))


def show_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2 if sys.stdout.isatty() else None))


def show_run(view: "RunView", as_json: bool, *, agents: bool = False) -> None:
    from ops.cli.terminal.lines import overview
    from ops.runs.status import status

    if as_json:
        show_json(status(view))
    else:
        show(overview(view, agents=agents))


def in_session(action: "Callable[[Session], Awaitable[T]]", new_run: "Config | None" = None) -> T:
    """`new_run` holds the settings of a run that the action is going to start."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    import asyncio

    from ops.settings import load
    from ops.stack import embedded

    config = new_run or load()
    if not config.settings.redis_url:
        embedded.ensure_store(config)  # It starts while the Redis client is being imported.
        if new_run:
            embedded.call_ahead(config)
    from ops.runs.session import open_session

    async def main() -> T:
        async with open_session(config, tell) as session:
            return await action(session)

    try:
        return asyncio.run(main())
    finally:
        gc.freeze()  # Or exiting would search every module for garbage.


def on_run(name: str, action: "Callable[[Session, RunView], Awaitable[T]]") -> T:
    async def found(session: "Session") -> T:
        return await action(session, await session.find(name))

    return in_session(found)


def text_argument(value: str, what: str) -> str:
    """The text itself, `-` for standard input, or `@file`."""
    from pathlib import Path

    from ops.settings.textfiles import decode, read_text

    if value == "-":
        return decode(sys.stdin.buffer.read(), f"the {what} from standard input")
    if value.startswith("@") and "\n" not in value:
        return read_text(Path(value[1:]).expanduser(), f"the {what} file")
    return value


def approved(load: "Callable[[], Config]") -> "Config":
    """Settings for a run, after asking a person who is there about what the repository wants."""
    from ops.settings import trust

    config = load()
    if not (config.unapproved and sys.stdin.isatty() and sys.stderr.isatty()):
        return config
    for request in config.unapproved:
        tell(request.describe())
        if click.confirm("Trust it?", err=True):
            trust.approve(config.approvals, request)
    return load()
