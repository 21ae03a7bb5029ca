"""Starting a run from the page, with the server's key and the project's settings."""

from dataclasses import replace
from pathlib import Path

import msgspec
from msgspec import Struct

from coordinator.requests.start import StartOptions
from events.errors import InputError
from events.text import name_of
from ops.runs import starting
from ops.runs.session import Session
from ops.settings import Config, load


class NewRun(Struct, frozen=True, forbid_unknown_fields=True):
    key: str  # Any random text. A request that is repeated with it starts no second run.
    task: str
    directory: str
    checks: tuple[str, ...] = ()
    budget: str = ""
    clarify: bool = True
    unattended: bool = False


async def start(session: Session, wanted: NewRun) -> str:
    """Return the run's id. The caller lets only one start be under way at a time."""
    run = name_of(msgspec.json.encode(wanted))[:8]
    if run not in await session.log.runs():
        options = StartOptions(
            wanted.task, wanted.checks, clarify=wanted.clarify, unattended=wanted.unattended
        )
        await starting.start(replace(session, config=_config(session.config, wanted)), options, run)
    return run


def _config(servers: Config, wanted: NewRun) -> Config:
    directory = Path(wanted.directory.strip())
    if wanted.directory.strip().startswith("~/"):
        directory = directory.expanduser()
    if not (directory.is_absolute() and directory.is_dir()):
        raise InputError(
            f"The server has no folder {wanted.directory!r}. Give the project's full path."
        )
    config = load(directory, {"budget": wanted.budget.strip() or None}, servers.environment)
    if _place_of(config) != _place_of(servers):
        raise InputError(
            f"The settings of {directory} keep runs elsewhere than this server does. "
            "Use `perennial run` or `perennial serve` there."
        )
    return config


def _place_of(config: Config) -> tuple[Path, str | None, str | None]:
    return config.home.root, config.settings.redis_url, config.settings.store_url
