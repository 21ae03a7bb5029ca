"""The template that `perennial init` writes, and the values that `perennial config` shows."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from ops.settings.fields import fields_of, is_table
from ops.settings.loading import Config
from ops.settings.schema import Settings
from ops.settings.sign_in import KEY_VARIABLES

_EXAMPLES = {
    "fallback_model": "claude-opus-4-8",
    "ask_timeout": 30,
    "max_tokens": 20_000_000,
    "max_hours": 8,
    "max_runs": 2,
    "setup": "npm ci",
    "notify_webhook": "https://example.com/hooks/perennial",
    "notify_command": "notify-send perennial",
    "redis_url": "redis://:PASSWORD@localhost:6379",
    "store_url": "s3://my-bucket/team",
}
_TABLES = """\
# Each role can have its own model and effort.
# [roles.subagent]
# model = "claude-sonnet-5-5"
# effort = "high"

# Describe a local model or a gateway that the Models API does not cover.
# [models."my-model"]
# window = 32768
# cache = "off"
# price = { input = 0, output = 0 }
"""


def toml_value(value: Any) -> str:
    return "(not set)" if value is None else json.dumps(value, ensure_ascii=False)


def template() -> str:
    parts = ["# Settings for perennial. `perennial config` shows what is in force.\n"]
    for field in fields_of(Settings).values():
        if not is_table(field.type):
            value = _EXAMPLES.get(field.name, field.default)
            note = " Needs `perennial trust`." if field.risky else ""
            parts.append(f"# {field.about}{note}\n# {field.name} = {toml_value(value)}\n")
    return "\n".join([*parts, _TABLES])


def explain(config: Config) -> list[tuple[str, Any, str]]:
    """Each setting's name, value (with secrets masked) and source."""
    values = [
        (name, _without_password(value), config.sources.get(name, "default"))
        for name, value in _flattened(msgspec.to_builtins(config.settings), "")
        if "." not in name or name in config.sources
    ]

    def source(variable: str) -> str:
        if not config.environment.get(variable):
            return "default"
        return variable if config.inherited.get(variable) else f"{variable} in .env"

    key = next((name for name in KEY_VARIABLES if config.environment.get(name)), None)
    base_url = config.environment.get("ANTHROPIC_BASE_URL")
    return [
        *values,
        ("home", str(config.home.root), source("PERENNIAL_HOME")),
        ("key", "(set)" if key else None, source(key or "")),
        ("base_url", _without_password(base_url), source("ANTHROPIC_BASE_URL")),
    ]


def _flattened(table: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _without_password(value: Any) -> Any:
    if not (isinstance(value, str) and "://" in value):
        return value
    return re.sub(r"(?<=://)[^?]*(?=@)|((?:password|key|token|secret)=)[^&]+", r"\1***", value)
