"""Classifies failed model requests, and decides how long to wait before a retry."""

import re
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import get_args

from events.text import one_line
from events.vocabulary.conversation import Fault, SetupFault, TransientFault

TRANSIENT: tuple[Fault, ...] = get_args(TransientFault)
NEEDS_PERSON: tuple[Fault, ...] = get_args(SetupFault)
LONGEST_BACK_OFF = 120.0

_FAULT_OF_STOP: dict[str, tuple[Fault, str]] = {
    "refusal": ("refusal", "The model refused to go on."),
    "model_context_window_exceeded": ("too_long", "The reply ran into the model's window."),
    "schema_enforcement_failed": ("malformed", "The reply did not fit its schema."),
}
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}
_TOO_LONG = re.compile(r"too long|context (window|length|limit|size)", re.IGNORECASE)
# A pattern in a server's error message, and the setting that avoids the refused field.
_SETTINGS = {
    r"\bttl\b": 'cache = "5m"',
    r"cache_control": 'cache = "off"',
    r"diagnostics": "diagnostics = false",
    r"output_config|effort": "effort = false",
    r"thinking\.type|^thinking:|not support thinking|adaptive": "thinking = false",
    r"max_tokens": "a smaller max_output",
}


class ModelFault(Exception):
    def __init__(self, fault: Fault, detail: str, retry_after: float | None = None) -> None:
        super().__init__(detail)
        self.fault: Fault = fault
        self.detail = one_line(detail, 600)
        self.retry_after = retry_after


def unreadable(error: Exception) -> ModelFault:
    return ModelFault("malformed", f"The reply cannot be read: {error!r}")


def fault_of_stop(stop: str) -> ModelFault | None:
    """The fault for a stop reason that makes the reply unusable, or None for any other."""
    return ModelFault(*_FAULT_OF_STOP[stop]) if stop in _FAULT_OF_STOP else None


def fault_of_error(
    status: int, body: object, headers: Mapping[str, str], model: str, now: float
) -> ModelFault:
    """Classify an error response, or an error event in a stream that began with 200."""
    error = body.get("error", body) if isinstance(body, dict) else body
    fields = error if isinstance(error, dict) else {"message": error}
    if status < 300:
        status = _STATUS_OF_TYPE.get(str(fields.get("type")), 500)
    message = f"{one_line(str(fields.get('message') or 'no details'), 300)} (HTTP {status})"
    wait = _retry_after(headers, now)

    if status in (401, 403):
        return ModelFault("key", f"The API refused the key: {message}. Set ANTHROPIC_API_KEY anew.")
    if status == 402 or (status == 400 and "credit balance" in message):
        return ModelFault("payment", f"The account cannot pay: {message}. Add credit.")
    if status == 404:
        fix = "Check --model and ANTHROPIC_BASE_URL."
        return ModelFault("setting", f"The API does not know the model {model}: {message}. {fix}")
    if status == 429:
        return ModelFault("rate_limit", f"Rate limited: {message}", wait)
    if status == 529:
        return ModelFault("overloaded", f"The API is overloaded: {message}", wait)
    if status >= 500 or status in (408, 409) or headers.get("x-should-retry") == "true":
        return ModelFault("server", f"The API failed: {message}", wait)
    if status == 413 or _TOO_LONG.search(message):
        return ModelFault("too_long", f"The prompt is too long: {message}")
    for pattern, setting in _SETTINGS.items():
        if re.search(pattern, message):
            fix = f'Set {setting} under [models."{model}"] in perennial.toml.'
            return ModelFault("setting", f"The API refused a field: {message}. {fix}")
    return ModelFault("history", f"The API refused the conversation: {message}")


def back_off(failures: int, retry_after: float | None, chance: float) -> float:
    """Seconds to wait. `chance`, from 0 to 1, staggers agents that failed together."""
    if retry_after is not None:
        return staggered(retry_after, chance)
    return float(min(LONGEST_BACK_OFF, 2 ** min(failures - 2, 10))) * (1 + chance) / 2


def staggered(seconds: float, chance: float) -> float:
    return seconds + chance * min(30.0, 0.2 + seconds / 4)


def _retry_after(headers: Mapping[str, str], now: float) -> float | None:
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return min(max(0.0, float(value)), 86_400.0)
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - now)
    return None
