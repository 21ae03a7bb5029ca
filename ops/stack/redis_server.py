"""Finds the URL of a home's Redis: an external one, or the home's private one."""

import secrets
from urllib.parse import parse_qs, quote, urlsplit

from events.errors import InputError
from events.store.connection import address_of
from events.store.durable import create_once
from events.store.home import Home
from ops.settings import Config
from ops.stack.locks import ProcessLocks, data_folder

_LOGINS = ("password", "ssl_certfile")


def url_of(config: Config) -> str:
    if url := config.settings.redis_url:
        _refuse_if_open(url, config)
        return url
    return f"unix://:{password_of(config.home)}@{quote(str(ProcessLocks(config.home).socket))}"


def password_of(home: Home) -> str:
    path = data_folder(home) / "password"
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
    options = parse_qs(parts.query, keep_blank_values=True)
    guarded = parts.password or any(options.get(name, [""])[0] for name in _LOGINS)
    is_open = not guarded or options.get("sentinel_password") == [""]
    if parts.scheme.startswith("redis") and is_open and not config.settings.allow_open_redis:
        raise InputError(
            f"The {'Sentinel' if guarded else 'Redis'} at {address_of(url)} has no password, so a "
            "command could reach it and forge a verdict. Give it one (redis://:PASSWORD@HOST), or "
            "set PERENNIAL_ALLOW_OPEN_REDIS=1."
        )
