"""Which token a forge gets. A token never goes to a site other than its own."""

from contextlib import suppress
from pathlib import Path

from events.errors import InputError
from events.text import name_of
from ops.settings import Config

VARIABLE = "PERENNIAL_FORGE_TOKEN"
_FOR_GITHUB = ("GH_TOKEN", "GITHUB_TOKEN")


def find(config: Config, site: str, *, is_origin: bool = True) -> str | None:
    """Our own variable names no site, so it belongs to the first `origin` that accepted it."""
    environment, own_site = config.environment, _site_of_token(config)
    if environment.get(VARIABLE) and (own_site == site or (is_origin and not own_site)):
        return environment[VARIABLE].strip()
    if site == environment.get("GITHUB_SERVER_URL", "https://github.com").rstrip("/").lower():
        return next((environment[n].strip() for n in _FOR_GITHUB if environment.get(n)), None)
    return None


def require(config: Config, site: str) -> str:
    if token := find(config, site):
        return token
    if own_site := _site_of_token(config):
        raise InputError(
            f"{VARIABLE} is a token of {own_site}, so it is not sent to {site}. Set one of that "
            f"site's. If the forge has moved, delete {_record(config)}."
        )
    raise InputError(f"There is no token for {site}. Set {VARIABLE} to one that may write there.")


def bind(config: Config, site: str) -> None:
    """Call once the site has accepted the token that `find` gave."""
    if config.environment.get(VARIABLE) and not _site_of_token(config):
        _record(config).parent.mkdir(parents=True, exist_ok=True)
        _record(config).write_text(site)


def _site_of_token(config: Config) -> str:
    with suppress(FileNotFoundError):
        return _record(config).read_text()
    return ""


def _record(config: Config) -> Path:
    token = config.environment.get(VARIABLE, "").strip()
    return config.approvals.root / "trusted" / f"forge-{name_of(token.encode(errors='replace'))}"
