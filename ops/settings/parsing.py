"""Turns a settings file, or a variable's text, into checked values."""

import re
import tomllib
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from events.errors import InputError
from ops.settings.fields import fields_of
from ops.settings.schema import Settings
from ops.settings.textfiles import read_text

Values = dict[str, Any]


class _BadSetting(Exception):
    def __init__(self, keys: tuple[str, ...], message: str) -> None:
        self.keys, self.message = keys, message


def parse_file(path: Path) -> Values:
    text = read_text(path, "the settings file").replace("\N{NO-BREAK SPACE}", " ")
    try:
        values = _checked_table(tomllib.loads(text), Settings, ())
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Fix that line.") from None
    except _BadSetting as error:
        raise InputError(f"{path}, line {_line_of(error.keys, text)}: {error.message}") from None
    for role in values.get("roles", {}).values():
        if named := role.pop("prompt_file", None):
            role["prompt"] = _prompt_from(path, named)
    return values


def parse_value(name: str, value: Any, source: str) -> Any:
    """Parse the value of a flag or an environment variable. Lists are comma-separated."""
    kind = fields_of(Settings)[name].type
    if isinstance(value, str) and isinstance(kind, inspect.VarTupleType):
        value = [part.strip() for part in value.split(",") if part.strip()]
    try:
        return _checked_table({name: value}, Settings, ())[name]
    except _BadSetting as error:
        raise InputError(f"{source}: {error.message}") from None


def _checked(value: Any, kind: inspect.Type, keys: tuple[str, ...]) -> Any:
    """Normalise case, hyphens and a single item given for a list. Raise on other mistakes."""
    match kind, value:
        case inspect.StructType(), dict():
            return _checked_table(value, kind.cls, keys)
        case inspect.DictType(), dict():
            return {key: _checked(value[key], kind.value_type, (*keys, key)) for key in value}
        case inspect.VarTupleType(), list():
            return [_checked(each, kind.item_type, keys) for each in value]
        case inspect.VarTupleType(), str():
            return [value]
        case inspect.BoolType(), str():
            return {"yes": True, "on": True, "no": False, "off": False}.get(value.lower(), value)
        case inspect.IntType(), str() if re.fullmatch(r"\s*\d+\.\d{3}\s*", value):
            raise _BadSetting(keys, f"{keys[-1]} cannot be {value!r}. Write it without the point.")
        case inspect.LiteralType(), str():
            return value.strip().lower()
        case inspect.UnionType(), str():  # An amount of dollars, or "none".
            try:
                return float(value.strip().removeprefix("$"))
            except ValueError:
                return value.strip().lower()
    return value


def _checked_table(table: Values, struct: type, keys: tuple[str, ...]) -> Values:
    fields, values = fields_of(struct), Values()
    for key, value in table.items():
        name = key.strip().lower().replace("-", "_")
        if name not in fields:
            (nearest,) = get_close_matches(name, fields, n=1, cutoff=0)
            misplaced = keys and name in fields_of(Settings)
            fix = "Move it above the first [table]." if misplaced else f"Did you mean {nearest!r}?"
            raise _BadSetting((*keys, key), f"there is no setting {key!r} here. {fix}")
        if name in values:
            raise _BadSetting((*keys, key), f"{name} is set twice. Remove one.")
        values[name] = _checked(value, fields[name].type, (*keys, key))
    try:
        msgspec.convert(values, struct, strict=False)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        if not place:
            raise _BadSetting(keys, f"{problem}.") from None
        name = re.split(r"[`.\[]", place)[0]
        takes = fields[name].type
        if isinstance(takes, inspect.LiteralType):
            problem = f"Use one of {', '.join(map(str, takes.values))}"
        elif isinstance(takes, inspect.UnionType):
            problem = 'Use a number above 0, or "none"'
        raise _BadSetting((*keys, name), f"{name} cannot be {values[name]!r}. {problem}.") from None
    return values


def _line_of(keys: tuple[str, ...], text: str) -> int:
    """Find a nested key's line by searching the text, as tomllib keeps no positions."""
    code = re.sub(r"(?m)^\s*#.*", lambda comment: re.sub(r"[^\n]", " ", comment[0]), text)
    at = 0
    for key in keys:
        name = re.escape(key).replace("_", "[-_]")
        pattern = re.compile(rf"(?:^|[\[.{{,])[ \t]*[\"']?({name})[\"']?\s*[=.\]]", re.I | re.M)
        if found := pattern.search(code, at):
            at = found.end(1)
    return text.count("\n", 0, at) + 1


def _prompt_from(settings: Path, named: str) -> str:
    folder = settings.resolve().parent
    path = (folder / named).resolve()
    # Otherwise a repository could have any of the person's files sent to an agent.
    if not path.is_relative_to(folder) or path.suffix.lower() not in (".md", ".txt"):
        raise InputError(f"{settings}: prompt_file must name a .md or .txt file under {folder}.")
    return read_text(path, "the prompt file")
