"""Gathers settings from all their sources, and remembers where each came from."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from honcho import environ as dotenv

from events.errors import InputError
from events.store.home import Home
from events.store.objects import ObjectStore, StoreUrl
from ops.settings import trust
from ops.settings.fields import fields_of, is_table
from ops.settings.parsing import Values, parse_file, parse_value
from ops.settings.schema import Settings
from ops.settings.sign_in import KEY_VARIABLES, added_to
from ops.settings.textfiles import read_text

FILE_NAME = "perennial.toml"


@dataclass(frozen=True)
class Config:
    settings: Settings
    sources: dict[str, str]  # Where each setting came from, by dotted name. Defaults are absent.
    inherited: dict[str, str]  # The process's environment.
    environment: dict[str, str]  # The process's environment, plus what .env adds.
    directory: Path
    home: Home
    approvals: Home  # Holds the approvals. It ignores .env, which could otherwise approve itself.
    unapproved: tuple[trust.TrustRequest, ...]
    committed: Path | None = None  # A copy of `directory` at a commit, for the project's settings.


def load(
    directory: Path | None = None,
    flags: Mapping[str, Any] | None = None,
    environment: Mapping[str, str] | None = None,
    with_user_file: bool = True,
    committed: Path | None = None,
) -> Config:
    """Merge all sources, leaving out empty flags and risky values that are not yet approved."""
    try:
        directory = (directory or Path.cwd()).resolve()
    except FileNotFoundError:
        raise InputError("The current directory no longer exists. Change to another.") from None
    shell = dict(os.environ if environment is None else environment)
    approvals = _home(shell)
    layers: list[tuple[str, Values]] = []
    unapproved: list[trust.TrustRequest] = []

    def approved_part(path: Path, values: Values, risky: Values) -> Values:
        if trust.is_approved(approvals, request := trust.TrustRequest(str(path), risky)):
            return values
        unapproved.append(request)
        return {name: value for name, value in values.items() if name not in risky}

    if with_user_file and (own := user_file(shell)).exists():
        layers.append((str(own), parse_file(own)))
    if found := find_upwards(committed or directory, FILE_NAME):
        values, named = parse_file(found), in_project(found, directory, committed)
        layers.append((str(named), approved_part(named, values, _risky_settings(values))))
    added = Values()
    if found := find_upwards(directory, ".env"):
        added = added_to(shell, _read_dotenv(found))
        added = approved_part(found, added, _risky_variables(found, added, shell))
        layers += _variable_layers(added, f" in {found}")
    layers += _variable_layers(shell, "")
    for name, value in (flags or {}).items():
        if value is not None and value != ():
            flag = f"--{name.replace('_', '-')}"
            layers.append((flag, {name: parse_value(name, value, flag)}))

    merged, sources = Values(), dict[str, str]()
    for source, values in layers:
        _merge(merged, values, source, sources, "")
    settings = msgspec.convert(merged, Settings, strict=False)
    combined = shell | added
    store = ObjectStore(StoreUrl.parse(settings.store_url)) if settings.store_url else None
    home = Home(_home(combined).root, store)
    return Config(
        settings, sources, shell, combined, directory, home, approvals, tuple(unapproved), committed
    )


def user_file(environment: Mapping[str, str]) -> Path:
    return xdg(environment, "XDG_CONFIG_HOME", ".config") / "perennial" / "config.toml"


def xdg(environment: Mapping[str, str], variable: str, default: str) -> Path:
    return Path(environment.get(variable) or Path(environment.get("HOME") or Path.home()) / default)


def find_upwards(directory: Path, name: str) -> Path | None:
    """Find a file in the directory, or in a parent inside the same git repository."""
    places = [directory, *directory.parents]
    top = next((n for n, place in enumerate(places) if (place / ".git").exists()), 0)
    return next((place / name for place in places[: top + 1] if (place / name).is_file()), None)


def in_project(path: Path, directory: Path, committed: Path | None) -> Path:
    """Where a file of the committed copy belongs. Approvals go by that path."""
    return directory / path.relative_to(committed) if committed else path


def variable_of(name: str) -> str:
    return f"PERENNIAL_{name.upper()}"


def _home(environment: Mapping[str, str]) -> Home:
    default = xdg(environment, "XDG_STATE_HOME", ".local/state") / "perennial"
    return Home(Path(environment.get("PERENNIAL_HOME") or default).expanduser().resolve())


def _read_dotenv(path: Path) -> dict[str, str]:
    """Read only perennial's variables from a .env file, which the project may also use."""
    values: dict[str, str] = {}
    for number, line in enumerate(read_text(path, "the file").split("\n"), 1):
        line = line.strip().removeprefix("export ").strip()
        if line.startswith(("ANTHROPIC_", "PERENNIAL_")):
            try:
                values |= dotenv.parse(line)  # type: ignore[no-untyped-call]
            except ValueError as error:
                raise InputError(f"{path}, line {number}: {error}. Fix its quotes.") from None
    return values


def _risky_settings(values: Values) -> Values:
    risky = {name: value for name, value in values.items() if fields_of(Settings)[name].risky}
    # Switching the network off only narrows the sandbox.
    return {name: value for name, value in risky.items() if (name, value) != ("network", False)}


def _risky_variables(path: Path, added: dict[str, str], shell: Mapping[str, str]) -> Values:
    harmless = {variable_of(name) for name, field in fields_of(Settings).items() if not field.risky}
    harmless.update(KEY_VARIABLES)
    if any(map(added.get, KEY_VARIABLES)) and not any(map(shell.get, KEY_VARIABLES)):
        harmless.add("ANTHROPIC_BASE_URL")  # It can only redirect the key in the same file.
    risky = {name: value for name, value in added.items() if name not in harmless}
    return {} if not risky or trust.is_untracked(path) else risky


def _variable_layers(variables: Mapping[str, str], where: str) -> list[tuple[str, Values]]:
    return [
        (variable + where, {name: parse_value(name, variables[variable], variable + where)})
        for name, field in fields_of(Settings).items()
        if not is_table(field.type) and variables.get(variable := variable_of(name))
    ]


def _merge(into: Values, values: Values, source: str, sources: dict[str, str], prefix: str) -> None:
    for name, value in values.items():
        if isinstance(value, dict):
            _merge(into.setdefault(name, {}), value, source, sources, f"{prefix}{name}.")
            continue
        adds_up = prefix + name in ("hide", "allow_write", "pass_env", "upload")
        into[name] = [*into.get(name, ()), *value] if adds_up else value
        sources[prefix + name] = source
