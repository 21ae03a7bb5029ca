"""Classifies failed model requests, and decides how long to wait before a retry."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple, get_args

from events.spec import Feature
from events.text import one_line
from events.vocabulary.conversation import Fault, HistoryFault, SetupFault, TransientFault
from subagent_worker.model import features

TRANSIENT: tuple[Fault, ...] = get_args(TransientFault)
NEEDS_PERSON: tuple[Fault, ...] = get_args(SetupFault)
OF_HISTORY: tuple[Fault, ...] = get_args(HistoryFault)
LONGEST_BACK_OFF = 120.0
LONGEST_RETRY_AFTER = 86_400.0

_FAULT_OF_STOP: dict[str, tuple[Fault, str]] = {
    "model_context_window_exceeded": ("too_long", "The reply ran into the model's window."),
    "schema_enforcement_failed": ("malformed", "The reply did not fit its schema."),
}
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "rate_limit_error": 429,
    "api_error": 500,
    "timeout_error": 504,
    "overloaded_error": 529,
}
# Both of these are searched for in an error's code and in its message.
_SPEND_LIMIT = re.compile(r"spend_limit_reached|reached your specified .*usage limits")
_BAD_THINKING = r"Invalid `\w+` in `\w*thinking` block|`thinking`.* blocks .*cannot be modified"
_BAD_HISTORY = re.compile(
    r"image_dimensions_too_large|media_processing_failed|document_text_limit_exceeded"
    r"|Could not process image|image exceeds|image dimensions|too much media"
    rf"|{_BAD_THINKING}"
    r"|`tool_use` ids were found without|unexpected `tool_use_id`|without a corresponding `"
    r"|if `is_error` is true|Invalid `encrypted_\w+`"
)
_TOO_LONG = re.compile(
    r"(prompt|input) is too long|context (window|length|limit|size)|request_json_values_limit",
    re.IGNORECASE,
)
# A pattern in a server's error message, and the setting that avoids the refused field.
_SETTINGS = {
    r"\bttl\b": 'cache = "5m"',
    r"cache_control": 'cache = "off"',
    r"diagnostics": "diagnostics = false",
    r"max_tokens": "a smaller max_output",
}


class ModelFault(Exception):
    def __init__(
        self,
        fault: Fault,
        detail: str,
        retry_after: float | None = None,
        feature: Feature | None = None,
    ) -> None:
        super().__init__(detail)
        self.fault: Fault = fault
        self.detail = one_line(detail, 600)
        self.retry_after = retry_after
        self.feature = feature
        self.status: int | None = None  # Of the response, if there was one.


class ApiError(NamedTuple):
    """An error response, or an error event in a stream that began with 200."""

    status: int
    code: str
    message: str
    headers: Mapping[str, str]

    @classmethod
    def of(cls, status: int, body: object, headers: Mapping[str, str]) -> "ApiError":
        error = body.get("error", body) if isinstance(body, dict) else body
        fields = error if isinstance(error, dict) else {"message": error}
        details = fields.get("details")
        code = details.get("error_code") if isinstance(details, dict) else None
        status = status if status >= 300 else _STATUS_OF_TYPE.get(str(fields.get("type")), status)
        message = one_line(str(fields.get("message") or "no details"), 300)
        return cls(status, one_line(str(code or ""), 60), message, headers)

    def __str__(self) -> str:
        request = one_line(self.headers.get("request-id", ""), 60)
        facts = filter(None, (f"HTTP {self.status}", self.code, request))
        return f"{self.message.rstrip('.')} ({', '.join(facts)})"


def unreadable(error: Exception) -> ModelFault:
    return ModelFault("malformed", f"The reply cannot be read: {error!r}")


def fault_of_stop(stop: str, details: Mapping[str, Any], model: str) -> ModelFault | None:
    """The fault for a stop reason that makes the reply unusable, or None for any other."""
    if stop == "refusal":
        category = one_line(str(details.get("category") or "no category"), 40)
        why = one_line(str(details.get("explanation") or ""), 200)
        return ModelFault("refusal", f"The model {model} refused to go on ({category}). {why}")
    return ModelFault(*_FAULT_OF_STOP[stop]) if stop in _FAULT_OF_STOP else None


def fault_of_error(
    error: ApiError, model: str, sent: Collection[Feature], now: float
) -> ModelFault:
    """Classify an error: by its code, then by its status, and last by its message."""
    status, said = error.status, f"{error.code} {error.message}"
    wait, should_retry = _retry_after(error.headers, now), error.headers.get("x-should-retry")

    if _SPEND_LIMIT.search(said):
        return ModelFault("payment", f"A spend limit is reached: {error}. Raise it, or wait.")
    if error.code.startswith("resumption_") and status < 500:
        return ModelFault("malformed", f"A reply that was cut off cannot be resumed: {error}.")
    if "anthropic-workspace-id" in said.lower():
        fix = "Set ANTHROPIC_WORKSPACE_ID to the workspace that should pay."
        return ModelFault("key", f"The API refused the key: {error}. {fix}")
    if status in (401, 403):
        return ModelFault("key", f"The API refused the key: {error}. Set ANTHROPIC_API_KEY anew.")
    if status == 402 or (status == 400 and "credit balance" in said):
        return ModelFault("payment", f"The account cannot pay: {error}. Add credit.")
    if status == 404:
        fix = "Check --model and ANTHROPIC_BASE_URL."
        return ModelFault("setting", f"The API does not know the model {model}: {error}. {fix}")
    if status == 429 and should_retry != "false":
        return ModelFault("rate_limit", f"Rate limited: {error}", wait)
    if status == 529:
        return ModelFault("overloaded", f"The API is overloaded: {error}", wait)
    if status >= 500 or status in (408, 409) or should_retry == "true":
        return ModelFault("server", f"The API failed: {error}", wait)
    if status == 413 or _TOO_LONG.search(said):
        return ModelFault("too_long", f"The prompt is too long: {error}.")
    if _BAD_HISTORY.search(said):
        return ModelFault("history", f"The API refused the conversation: {error}.")
    if feature := features.refused_by(error.message, sent):
        detail = f"Requests to {model} go on without {feature}, which was refused: {error.message}"
        return ModelFault("feature", detail, feature=feature)
    for pattern, setting in _SETTINGS.items():
        if re.search(pattern, error.message):
            fix = f'Set {setting} under [models."{model}"] in perennial.toml.'
            return ModelFault("setting", f"The API refused a field: {error}. {fix}")
    fix = "The conversation is kept. If this comes again, try `perennial resume --handoff`."
    return ModelFault("unknown", f"The API refused the request: {error}. {fix}")


def blames_thinking(detail: str) -> bool:
    return bool(re.search(_BAD_THINKING, detail))


def back_off(failures: int, retry_after: float | None, chance: float) -> float:
    """Seconds to wait. `chance`, from 0 to 1, staggers agents that failed together."""
    if retry_after is not None:
        return staggered(retry_after, chance)
    return float(min(LONGEST_BACK_OFF, 2 ** min(failures - 2, 10))) * (1 + chance) / 2


def staggered(seconds: float, chance: float) -> float:
    return seconds + chance * min(30.0, 0.2 + seconds / 4)


def _retry_after(headers: Mapping[str, str], now: float) -> float | None:
    """The wait that the server asks for. It is capped, since a rate limit holds for every run."""
    seconds = _seconds_until(headers.get("retry-after", ""), now)
    return None if seconds is None else min(max(0.0, seconds), LONGEST_RETRY_AFTER)


def _seconds_until(value: str, now: float) -> float | None:
    """Read a number of seconds, or an HTTP date, which is in UTC even if it names no zone."""
    with suppress(ValueError):
        return float(value)
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(value)
        return date.replace(tzinfo=date.tzinfo or UTC).timestamp() - now
    return None
