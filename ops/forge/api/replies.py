"""Turns a forge's HTTP reply into a value, or into the error that it stands for."""

import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from yarl import URL

from ops.forge.api.errors import (
    ForgeError,
    ForgeUnavailableError,
    NotFoundError,
    TokenRefusedError,
)

T = TypeVar("T")

_RATE_LIMIT_SECONDS = 60.0  # What GitHub asks for when it names no time.
_LONGEST_WAIT_SECONDS = 3700.0  # Its limits last an hour, so any more is a mistake.


class _Refusal(Struct):
    message: str = ""
    errors: list[Any] | str | None = None


class ForgeReply(Struct, frozen=True):
    url: URL
    status: int
    headers: Mapping[str, str]
    body: bytes
    next_page: URL | None = None
    is_cached: bool = False

    def decode(self, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(self.body, type=shape)
        except (msgspec.DecodeError, UnicodeDecodeError):  # Often a proxy's maintenance page.
            raise ForgeUnavailableError(
                f"{self.url.host} did not answer {self.url.path} with the JSON expected. "
                "Try again later."
            ) from None

    def reason(self) -> str:
        """The forge's own words for a refusal, if it gave any."""
        try:
            refusal = self.decode(_Refusal)
        except ForgeError:
            return ""
        details = refusal.errors if isinstance(refusal.errors, list) else [refusal.errors]
        return ": ".join(filter(None, [refusal.message, *map(_detail, details)]))


def error_for(reply: ForgeReply, token: str | None) -> ForgeError:
    host, status, path = reply.url.host, reply.status, reply.url.path
    reason = fit_to_show(reply.reason(), token) or f"HTTP {status}"
    is_limit = status == 403 and (
        "retry-after" in reply.headers
        or reply.headers.get("x-ratelimit-remaining") == "0"
        or "rate limit" in reason.lower()
    )
    if is_limit or status == 429:
        return rate_limit_error(reply)
    if status >= 500 or status == 408:
        message = f"{host} is failing ({reason}). Try again later."
        return ForgeUnavailableError(message, _wait_asked_for(reply.headers) or 30.0)
    if status == 401 or (status == 403 and not token):
        cause = "refused the token" if token else "asks for a token"
        return TokenRefusedError(
            f"{host} {cause}. Set PERENNIAL_FORGE_TOKEN to one that is valid there.", status
        )
    if status in (404, 410):
        return NotFoundError(
            f"{host} has no {path}. Check the address, and that the token may read it.", status
        )
    if status < 400:
        return ForgeError(
            f"{host} redirects {path}. If the repository has moved, use its new address.", status
        )
    return ForgeError(f"{host} refused {path}: {reason}", status)


def rate_limit_error(reply: ForgeReply) -> ForgeUnavailableError:
    wait = _wait_asked_for(reply.headers) or _RATE_LIMIT_SECONDS
    return ForgeUnavailableError(
        f"The rate limit of {reply.url.host} is reached. Try again in {wait:.0f} seconds.", wait
    )


def fit_to_show(text: str, token: str | None) -> str:
    """A forge's words on one short line. Gitea quotes a token that it does not know."""
    text = text.replace(token, "[token]") if token else text
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())[:300]


def _detail(error: object) -> str:
    if isinstance(error, dict):
        return str(error.get("message") or f"{error.get('field')} is {error.get('code')}")
    return str(error or "")


def _wait_asked_for(headers: Mapping[str, str]) -> float | None:
    now = _timestamp(headers.get("date", "")) or time.time()  # The two clocks may differ.
    waits = []
    if (after := headers.get("retry-after", "")).isdecimal():
        waits.append(float(after))
    elif moment := _timestamp(after):
        waits.append(moment - now)
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        waits.append(float(reset) - now)
    return min(max(1.0, *waits), _LONGEST_WAIT_SECONDS) if waits else None


def _timestamp(http_date: str) -> float | None:
    with suppress(ValueError):
        return parsedate_to_datetime(http_date).timestamp()
    return None
