"""Builds the script that updates dependencies after a manifest changed: npm, uv, pip and so on."""

import ast
import configparser
import hashlib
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

from events.decoding import to_text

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
_FOR_OTHER_TOOLS = re.compile(r"lint|style|typing|types|mypy|build|release|publish|bench")
_LOCAL_REQUIREMENT = re.compile(rb"^\.[\w./-]*", re.MULTILINE)
_FOR_TESTING = re.compile(r"dev|tests?|testing")
_PACKAGE_NAME = re.compile(r"(@\w[\w.-]*/)?\w[\w.-]*")
_VENV_IN_A_COMMAND = re.compile(r"(?<![\w/.])(?:\./)?(\.?venv|\.?env)/bin/")
_INSTALLS_NODE = re.compile(r"\b(npm|pnpm|yarn) (install|ci)\b(?![^&;|]* (-g|--global)\b)")
_INSTALLS_PYTHON = re.compile(r"\b(uv sync|poetry install|pip3? install[^&;|]* (-r|--requirement))")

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
class ProjectState:
    """The facts that decide what to install. Paths are relative to the repository's root."""

    changed: Collection[str]  # Since the run began.
    files: Collection[str]  # The commit's files, and the ignored paths that checkouts get.
    before: Callable[[str], bytes]  # A file's content at the start; empty if it was not there.
    after: Callable[[str], bytes]  # Likewise, in the commit.
    venvs: Collection[str]  # The person's venvs inside the project.
    start: str  # The folder in which checks run.
    commands: str  # The check commands, one per line.
    setup: str
    programs: Collection[str]  # Which of uv and poetry the person has.
    sees_home: bool  # Whether an environment under $HOME can be used and added to.
    with_local_packages: Collection[str]  # Each package.json that has a `file:` dependency.
    installed_copies: Mapping[str, str]  # Project folder -> the Python that has a copy of it.
    is_bare: bool = False  # Nothing is installed yet, so every file counts as new.


def is_manifest(path: str) -> bool:
    name = posixpath.basename(path)
    return name in _NODE_FILES or name in _PYTHON_FILES or bool(_REQUIREMENTS.search(path))


def script(project: ProjectState) -> str:
    """Return shell commands to run at the project's root, or "" if nothing needs installing."""
    manifests = (path for path in project.changed if path in project.files and is_manifest(path))
    changed = sorted(path for path in manifests if not _is_side_project(path, project))
    steps: list[tuple[str, str]] = []
    if not _INSTALLS_NODE.search(project.setup):
        steps += [*_node(changed, project), *_local_packages(project)]
    if not _INSTALLS_PYTHON.search(project.setup):
        steps += _python(changed, project)
    lines = [f"(cd {shlex.quote(f'./{folder}')}; {step})" for folder, step in dict.fromkeys(steps)]
    return "\n".join(["set -e", _PIP, *lines]) if lines else ""


def _node(changed: list[str], project: ProjectState) -> Iterator[tuple[str, str]]:
    for path in changed:
        folder, name = posixpath.split(path)
        if name not in _NODE_FILES:
            continue
        if name == "package.json":
            old, new = (_parsed(path, read) for read in (project.before, project.after))
            if all(old.get(key) == new.get(key) for key in filter(_NODE_KEYS.fullmatch, old | new)):
                continue
        yield _node_install(folder, project)


def _local_packages(project: ProjectState) -> Iterator[tuple[str, str]]:
    """Reinstall each `file:` dependency whose sources changed, as it may be installed as a copy."""
    for path in sorted(project.with_local_packages):
        folder, manifest = posixpath.dirname(path), _parsed(path, project.after)
        lists = (each for key, each in manifest.items() if _NODE_KEYS.fullmatch(key))
        entries = (item for each in lists if isinstance(each, dict) for item in each.items())
        for name, wanted in entries:
            if not (str(wanted).startswith("file:") and _PACKAGE_NAME.fullmatch(name)):
                continue
            if noop := _fingerprint(posixpath.join(folder, wanted.removeprefix("file:")), project):
                top, command = _node_install(folder, project)
                copies = (f"./{posixpath.join(at, 'node_modules', name)}" for at in (folder, top))
                record = f"./{posixpath.join(top, 'node_modules/.yarn-integrity')}"
                yield "", shlex.join(["rm", "-rf", *copies, record])
                yield top, f"{noop}; {command}"


def _node_install(folder: str, project: ProjectState) -> tuple[str, str]:
    top, lock = _nearest(folder, _NODE_TOOLS, project) or (folder, "package-lock.json")
    return top, _NODE_TOOLS[lock]


def _fingerprint(source: str, project: ProjectState) -> str:
    """Return a no-op command with a hash of the changes in `source`, or "" if there are none.

    An install is reused only for an identical script, so this ties the install to those files.
    """
    folder = posixpath.normpath(source)
    inside = (path for path in project.changed if PurePosixPath(path).is_relative_to(folder))
    contents = [(path, project.after(path)) for path in sorted(inside)]
    return f": {hashlib.sha256(repr(contents).encode()).hexdigest()}" if contents else ""


def _python(changed: list[str], project: ProjectState) -> Iterator[tuple[str, str]]:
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
        elif name in _PYTHON_FILES:
            old, new = (_requirements(path, read) for read in (project.before, project.after))
            added = sorted(new - old)
            if project.is_bare and _is_package(path, project):
                added += ["--editable", f"./{folder}"]
            if added:
                yield from _pip(project, folder, *added)
        elif _REQUIREMENTS.search(path) and not _FOR_OTHER_TOOLS.search(name):
            local = _LOCAL_REQUIREMENT.findall(project.after(path))
            fingerprints = (_fingerprint(each.decode(), project) for each in local)
            yield from (("", each) for each in fingerprints if each)
            yield from _pip(project, folder, "--requirement", f"./{path}")
    for folder, python in project.installed_copies.items():
        yield "", shlex.join(["pip_install", python, "--no-deps", "--editable", folder])


def _is_package(path: str, project: ProjectState) -> bool:
    declares = {"project", "build-system"} & _parsed(path, project.after).keys()
    return posixpath.basename(path) == "setup.py" or bool(declares)


def _uv(path: str, project: ProjectState) -> str:
    """Return the `uv sync` command. `--inexact` keeps the extras that the person has installed."""
    manifest = posixpath.join(posixpath.dirname(path), "pyproject.toml")
    groups = _groups(_parsed(manifest, project.after))
    return " ".join(["uv sync --inexact", *(f"--{kind} {name}" for kind, name in groups)])


def _poetry(project: ProjectState) -> str:
    inside = "" if project.sees_home else "POETRY_VIRTUALENVS_IN_PROJECT=true "
    return f"{inside}poetry install --no-interaction"


def _pip(project: ProjectState, folder: str, *arguments: str) -> Iterator[tuple[str, str]]:
    """Install into the venv that a check names, else the nearest one, else PATH's python3."""
    by_nearness = sorted(project.venvs, key=lambda venv: -len(posixpath.commonpath([venv, folder])))
    named = _VENV_IN_A_COMMAND.search(project.commands)
    venv = posixpath.join(project.start, named[1]) if named else next(iter(by_nearness), None)
    venv = venv or (".venv" if project.is_bare else None)
    if venv and venv not in project.venvs:
        yield "", shlex.join(["python3", "-m", "venv", f"./{venv}"])
    yield "", shlex.join(["pip_install", f"./{venv}/bin/python" if venv else "python3", *arguments])


def _groups(manifest: dict[str, Any]) -> dict[tuple[str, str], list[Any]]:
    """Return the extras and dependency groups that tests need, keyed by kind and name."""
    with suppress(AttributeError):  # The installer will report a malformed manifest.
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


def _requirements(path: str, read: Callable[[str], bytes]) -> set[str]:
    """Return a manifest's runtime and test requirements. A setup.py is parsed, never run."""
    lists: list[Any] = []
    if path.endswith(".toml"):
        manifest = _parsed(path, read)
        lists += _groups(manifest).values()
        match manifest:
            case {"project": {"dependencies": main}}:
                lists.append(main)
    elif path.endswith(".cfg"):
        with suppress(configparser.Error):
            settings = configparser.ConfigParser(interpolation=None)
            settings.read_string(to_text(read(path)))
            lists.append(settings.get("options", "install_requires").splitlines())
    elif path.endswith(".py"):
        with suppress(SyntaxError, ValueError):
            lists += _install_requires(ast.parse(read(path)))
    wanted = (each for group in lists if isinstance(group, list) for each in group)
    return {each for each in wanted if isinstance(each, str) and each[:1].isalnum()}


def _install_requires(module: ast.Module) -> Iterator[list[Any]]:
    """Yield the lists passed as `install_requires` or `tests_require`, also through a variable."""
    assignments = (each for each in module.body if isinstance(each, ast.Assign))
    variables = {ast.unparse(each.targets[0]): each.value for each in assignments}
    for node in ast.walk(module):
        if isinstance(node, ast.keyword) and node.arg in ("install_requires", "tests_require"):
            value = variables.get(ast.unparse(node.value), node.value)
            if isinstance(value, ast.List | ast.Tuple):
                yield [each.value for each in value.elts if isinstance(each, ast.Constant)]


def _parsed(path: str, read: Callable[[str], bytes]) -> dict[str, Any]:
    try:
        text = to_text(read(path))
        parsed = json.loads(text) if path.endswith(".json") else tomllib.loads(text)
    except ValueError:
        return {}
    return parsed if isinstance(parsed, dict) else {}


def _nearest(folder: str, names: Collection[str], project: ProjectState) -> tuple[str, str] | None:
    """Find the nearest of these files in `folder` or above it. Return its folder and name."""
    for place in (PurePosixPath(folder), *PurePosixPath(folder).parents):
        for name in names:
            if str(place / name) in project.files:
                return "/".join(place.parts), name
    return None


def _is_side_project(path: str, project: ProjectState) -> bool:
    """Whether this manifest is for docs, examples or fixtures that the person has not installed."""
    folder = posixpath.dirname(path)
    installed = any(
        posixpath.join(folder, each) in project.files for each in ("node_modules", ".venv")
    )
    is_own = folder != "" and (installed or folder == project.start)
    return bool(_SIDE_PROJECT.search(path)) and not is_own
