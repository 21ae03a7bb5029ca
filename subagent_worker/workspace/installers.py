"""Which of a project's own tools brings its dependencies in line with changed manifests."""

import json
import posixpath
import re
import shlex
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

_NODE_TOOLS = {
    "pnpm-lock.yaml": "CI=true pnpm install --no-frozen-lockfile",
    "yarn.lock": "yarn install",
    "package-lock.json": "npm install --no-save --no-audit --no-fund",
    "npm-shrinkwrap.json": "npm install --no-save --no-audit --no-fund",
}
_NODE_FILES = ("package.json", "pnpm-workspace.yaml", *_NODE_TOOLS)
_NODE_KEYS = re.compile(r".*ependencies|overrides|resolutions|pnpm|workspaces")
_PYTHON_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "uv.lock", "poetry.lock")
_REQUIREMENTS = re.compile(r"(^|/)([\w.-]*requirements[\w.-]*|requirements/[\w.-]+)\.txt$")
_SIDE_PROJECT = re.compile(r"(^|[/_-])(docs?|examples?|fixtures?|templates?|testdata)([/_.-]|$)")
_FOR_RUNNING = re.compile(r"requirements|base|common|main|prod|production")
_FOR_TESTING = re.compile(r"dev|tests?|testing")
_VENV_IN_A_COMMAND = re.compile(r"(?<![\w/.])(?:\./)?(\.?venv|\.?env)/bin/")
_INSTALLS = re.compile(r"\b(npm|pnpm|yarn|uv|pip3?|poetry) (?:pip )?(?:install|ci|sync)\b")
_ECOSYSTEM = dict.fromkeys(("npm", "pnpm", "yarn"), "node")

# A venv that uv made has no pip.
_PIP = """\
pip_install() {
  local python=$1; shift
  if "$python" -m pip --version > /dev/null 2>&1
  then PIP_BREAK_SYSTEM_PACKAGES=1 "$python" -m pip install "$@"
  else uv pip install --python "$python" "$@"
  fi
}"""


@dataclass(frozen=True)
class Project:
    """Paths are from the top of the repository."""

    changed: Collection[str]  # Added or modified since the run began.
    files: Collection[str]  # Those of the commit, and those that are lent.
    before: Callable[[str], bytes]  # A file's content at the start; empty if it was not there.
    after: Callable[[str], bytes]
    venvs: Collection[str]  # The person's, inside the project.
    start: str  # The folder in which checks run.
    commands: str  # The checks.
    setup: str
    programs: Collection[str]  # Which of uv and poetry the person has.
    sees_home: bool  # Whether an environment under $HOME can be used and added to.
    installed_copies: Mapping[str, str]  # Folders of which a Python holds a copy; that Python.


def is_manifest(path: str) -> bool:
    name = posixpath.basename(path)
    return name in _NODE_FILES or name in _PYTHON_FILES or bool(_REQUIREMENTS.search(path))


def script(project: Project) -> str:
    """Shell commands to run at the top of the project; empty if nothing needs installing."""
    by_setup = {_ECOSYSTEM.get(tool, "python") for tool in _INSTALLS.findall(project.setup)}
    changed = sorted(
        path for path in project.changed if is_manifest(path) and not _is_aside(path, project)
    )
    steps = [
        *(() if "node" in by_setup else _node(changed, project)),
        *(() if "python" in by_setup else _python(changed, project)),
    ]
    lines = [f"(cd {shlex.quote(f'./{folder}')}; {step})" for folder, step in dict.fromkeys(steps)]
    return "\n".join(["set -e", _PIP, *lines]) if lines else ""


def _node(changed: list[str], project: Project) -> Iterator[tuple[str, str]]:
    for path in changed:
        folder, name = posixpath.split(path)
        if name not in _NODE_FILES:
            continue
        if name == "package.json":
            old, new = (_parsed(path, read) for read in (project.before, project.after))
            if all(old.get(key) == new.get(key) for key in filter(_NODE_KEYS.fullmatch, old | new)):
                continue
        top, lock = _nearest(folder, _NODE_TOOLS, project) or (folder, "package-lock.json")
        yield top, _NODE_TOOLS[lock]


def _python(changed: list[str], project: Project) -> Iterator[tuple[str, str]]:
    locks = [f"{tool}.lock" for tool in ("uv", "poetry") if tool in project.programs]
    nearby = _nearest(project.start, ["poetry.lock"], project)
    if nearby and "poetry" in project.commands and not (project.sees_home or project.venvs):
        yield nearby[0], _poetry(project)
    for path in changed:
        folder, name = posixpath.split(path)
        locked = _nearest(folder, locks, project) if name in _PYTHON_FILES else None
        if locked and locked[1] == "uv.lock":
            yield locked[0], _uv(path, project)
        elif locked:
            yield locked[0], _poetry(project)
        elif name == "pyproject.toml":
            old, new = (_wanted(_parsed(path, read)) for read in (project.before, project.after))
            if added := sorted(new - old):
                yield from _pip(project, folder, *added)
        elif name in ("setup.py", "setup.cfg") and _mentions_requirements(path, project):
            yield from _pip(project, folder, "--editable", f"./{folder}")
        elif _REQUIREMENTS.search(path) and _is_for_tests(name):
            yield from _pip(project, folder, "--requirement", f"./{path}")
    for folder, python in project.installed_copies.items():
        yield "", shlex.join(["pip_install", python, "--no-deps", "--editable", folder])


def _uv(path: str, project: Project) -> str:
    """`--inexact` leaves the extras that the person has installed."""
    groups = _groups(
        _parsed(posixpath.join(posixpath.dirname(path), "pyproject.toml"), project.after)
    )
    return " ".join(["uv sync --inexact", *(f"--{kind} {name}" for kind, name in groups)])


def _poetry(project: Project) -> str:
    inside = "" if project.sees_home else "POETRY_VIRTUALENVS_IN_PROJECT=true "
    return f"{inside}poetry install --no-interaction"


def _pip(project: Project, folder: str, *arguments: str) -> Iterator[tuple[str, str]]:
    """Into the project's venv, or one that a check names, or else the Python on the PATH."""
    by_nearness = sorted(project.venvs, key=lambda venv: -len(posixpath.commonpath([venv, folder])))
    named = _VENV_IN_A_COMMAND.search(project.commands)
    venv = posixpath.join(project.start, named[1]) if named else next(iter(by_nearness), None)
    if venv and venv not in project.venvs:
        yield "", shlex.join(["python3", "-m", "venv", f"./{venv}"])
    yield "", shlex.join(["pip_install", f"./{venv}/bin/python" if venv else "python3", *arguments])


def _is_for_tests(requirements: str) -> bool:
    """Whether a file of this name lists what the product or its tests need, and not a linter."""
    words = re.findall(r"[a-z]+", requirements.removesuffix(".txt"))
    return all(_FOR_RUNNING.fullmatch(word) or _FOR_TESTING.fullmatch(word) for word in words)


def _mentions_requirements(path: str, project: Project) -> bool:
    """These files are code or loose text, so any change to one that lists requirements counts."""
    return b"require" in project.after(path)


def _groups(manifest: dict[str, Any]) -> dict[tuple[str, str], list[Any]]:
    """The extras and dependency groups that tests need, by their names."""
    with suppress(AttributeError):  # A manifest of the wrong shape is for the tool to report.
        kinds = {
            "extra": manifest.get("project", {}).get("optional-dependencies", {}),
            "group": manifest.get("dependency-groups", {}),
        }
        return {
            (kind, name): list(wanted)
            for kind, groups in kinds.items()
            for name, wanted in groups.items()
            if _FOR_TESTING.fullmatch(name) and isinstance(wanted, list)
        }
    return {}


def _wanted(manifest: dict[str, Any]) -> set[str]:
    lists = list(_groups(manifest).values())
    match manifest:
        case {"project": {"dependencies": list(main)}}:
            lists.append(main)
    return {each for group in lists for each in group if isinstance(each, str) and each[:1] != "-"}


def _parsed(path: str, read: Callable[[str], bytes]) -> dict[str, Any]:
    try:
        text = read(path).decode("utf-8-sig")  # Both formats prescribe UTF-8.
        parsed = json.loads(text) if path.endswith(".json") else tomllib.loads(text)
    except ValueError:
        return {}
    return parsed if isinstance(parsed, dict) else {}


def _nearest(folder: str, names: Collection[str], project: Project) -> tuple[str, str] | None:
    """The first of these files in the folder or above it, with the folder that holds it."""
    for place in (PurePosixPath(folder), *PurePosixPath(folder).parents):
        for name in names:
            if str(place / name) in project.files:
                return "/".join(place.parts), name
    return None


def _is_aside(path: str, project: Project) -> bool:
    """Manifests of docs, examples and fixtures count only where the person has installed them."""
    folder = posixpath.dirname(path)
    installed = any(
        posixpath.join(folder, each) in project.files for each in ("node_modules", ".venv")
    )
    is_own = folder != "" and (installed or folder == project.start)
    return bool(_SIDE_PROJECT.search(path)) and not is_own
