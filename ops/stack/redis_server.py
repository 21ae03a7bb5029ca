"""Finds the URL of a home's Redis, and runs the home's private one."""

import os
import secrets
import shlex
import signal
from typing import NoReturn, cast
from urllib.parse import parse_qs, quote, urlsplit

from events.errors import InputError
from events.store.durable import create_once, write_durably
from events.store.home import Home
from ops.settings import Config
from ops.stack import programs
from ops.stack.locks import ProcessLocks

_CONFIG = """\
port 0
unixsocket {socket}
unixsocketperm 600
requirepass {password}
dir .
appendonly yes
appendfsync always
save ""
maxmemory-policy noeviction
loglevel warning
"""


def url_of(config: Config) -> str:
    if url := config.settings.redis_url:
        _refuse_if_open(url, config)
        return url
    return f"unix://:{_password(config.home)}@{quote(str(ProcessLocks(config.home).socket))}"


def become_server(config: Config, *, embedded: bool) -> NoReturn:
    """Replace this process with redis-server. Unless `embedded`, stop any embedded stack."""
    if config.settings.redis_url:
        print("PERENNIAL_REDIS_URL is set, so no Redis is started here.", flush=True)
        signal.pause()  # honcho would stop all the others if this one exited.
        raise SystemExit(0)
    locks, server = ProcessLocks(config.home), programs.find(programs.REDIS)
    if not embedded:
        foreground = locks.foreground.take()
        if foreground is None:
            raise InputError("A stack is up in this home already. `perennial down` stops it.")
        os.set_inheritable(foreground, True)
        for lock in (locks.services, locks.store, locks.redis):
            lock.stop_holder()
    os.set_inheritable(cast(int, locks.redis.take(wait=True)), True)
    folder = config.home.root / "redis"
    text = _CONFIG.format(socket=shlex.quote(str(locks.socket)), password=_password(config.home))
    write_durably(folder / "redis.conf", text.encode())
    os.chdir(folder)
    os.umask(0o077)
    os.execve(server, [server, "./redis.conf"], {})


def _password(home: Home) -> str:
    path = home.root / "redis" / "password"
    if not path.exists():
        home.identify()
        path.parent.mkdir(exist_ok=True)
        create_once(path, secrets.token_hex(24).encode())
    return path.read_text()


def _refuse_if_open(url: str, config: Config) -> None:
    try:
        parts = urlsplit(url)
    except ValueError:
        raise InputError(
            "PERENNIAL_REDIS_URL is not a URL. Use redis://:PASSWORD@HOST:PORT."
        ) from None
    guarded = parts.password or {"password", "ssl_certfile"} & parse_qs(parts.query).keys()
    if parts.scheme.startswith("redis") and not (guarded or config.settings.allow_open_redis):
        raise InputError(
            f"The Redis at {parts.netloc} has no password, so a command could reach it and "
            "forge a verdict. Give it one (redis://:PASSWORD@HOST), or set "
            "PERENNIAL_ALLOW_OPEN_REDIS=1."
        )
