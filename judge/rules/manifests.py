"""Decides whether a change to a package manifest is harmless or could alter what a check runs."""

import json
import posixpath
import re
import tomllib
from collections.abc import Collection, Iterator
from typing import Any

from judge.rules.checks import mentions

NAMES = ("package.json", "pyproject.toml", "Cargo.toml")

# Keys of package.json that only describe the package or what it publishes.
_DESCRIBES_NODE = re.compile(
    r"name|version|description|keywords|author|contributors|maintainers|license|homepage|bugs"
    r"|repository|funding|private|files|main|module|types|typings|exports|imports|browser|type"
    r"|sideEffects|engines|publishConfig|peerDependenciesMeta"
)
_DEPENDENCIES = re.compile(r"(.*-|dev|peer|optional)?[dD]ependencies")
_HOOK = re.compile(r"(pre|post)?(install|prepare)|prepublish|dependencies")
_ARCHIVE = re.compile(r"\.(tgz|tar|tar\.gz)$", re.IGNORECASE)
_VERSION = re.compile(r"(workspace:|catalog:)?(?!\.)[\w\s.^~<>=|*+-]*")
_INSTALLERS = ("uv", "poetry", "pdm", "hatch", "setuptools", "flit")
_LISTS_OF_INSTALLERS = re.compile(
    r"(.*-)?dependencies|group|extras|default-groups|name|version|description|authors|license"
    r"|readme|keywords|classifiers|homepage|repository|documentation|urls"
)


def affects_check(
    path: str, before: str, after: str, run: str, changed: Collection[str] = ()
) -> bool:
    """Whether the change could alter how a check runs.

    `run` is the text of what the check runs, and `changed` holds all paths that the work changed.
    """
    name = posixpath.basename(path)
    parse = json.loads if name == "package.json" else tomllib.loads
    try:
        old, new = (parse(text) if text else {} for text in (before, after))
        if name == "package.json":
            return any(_node(old, new, run, posixpath.dirname(path), changed))
        return any(_python(old, new, run) if name == "pyproject.toml" else _rust(old, new))
    except (ValueError, AttributeError, TypeError):
        return True  # A manifest can be invalid in any way, and then counts as suspect.


def _node(
    old: dict[str, Any], new: dict[str, Any], run: str, folder: str, changed: Collection[str]
) -> Iterator[bool]:
    known = {name for key in filter(_DEPENDENCIES.fullmatch, old) for name in old[key]}

    def is_substituted(name: str, wanted: str) -> bool:
        """Whether a dependency changed its source, or is an archive that the work made."""
        if _ARCHIVE.search(wanted):
            archive = posixpath.normpath(posixpath.join(folder, wanted.removeprefix("file:")))
            return name in known or archive in changed
        return name in known and not _VERSION.fullmatch(wanted)

    for key in _changed(old, new):
        if key == "scripts":
            yield _scripts_differ(old.get(key, {}), new.get(key, {}), run)
        elif _DEPENDENCIES.fullmatch(key):
            wanted = new.get(key, {})
            for name in _changed(old.get(key, {}), wanted) & wanted.keys():
                yield is_substituted(name, wanted[name])
        elif key == "bin":  # The programs of a package inside the project come first on the PATH.
            yield folder != ""
        else:
            yield not _DESCRIBES_NODE.fullmatch(key)


def _scripts_differ(old: dict[str, str], new: dict[str, str], run: str) -> bool:
    """Whether an install script changed, or a script that the check runs, or its hooks."""
    reached = {name for name in old if name == "test" or mentions(run, name)}
    while more := {
        name
        for name in old.keys() - reached
        if any(mentions(old[each], name) or "*" in old[each] for each in reached)
        or name in {f"{when}{each}" for each in reached for when in ("pre", "post")}
    }:
        reached |= more
    hooks = {f"{when}{name}" for name in reached for when in ("", "pre", "post")}
    return any(name in hooks or _HOOK.fullmatch(name) for name in _changed(old, new))


def _python(old: dict[str, Any], new: dict[str, Any], run: str) -> Iterator[bool]:
    def part(manifest: dict[str, Any], *keys: str) -> Any:
        return part(manifest.get(keys[0], {}), *keys[1:]) if keys else manifest

    for keys in [("project", "entry-points", "pytest11"), ("build-system", "backend-path")]:
        yield part(old, *keys) != part(new, *keys)
    for tool in _changed(part(old, "tool"), part(new, "tool")):
        if tool in _INSTALLERS:
            settings = _changed(part(old, "tool", tool), part(new, "tool", tool))
            yield any(
                key.startswith(("override", "constraint"))
                or not _LISTS_OF_INSTALLERS.fullmatch(key)
                for key in settings
            )
        else:  # tox can run tools that the check does not name.
            yield tool in ("pytest", "coverage") or mentions(run, tool) or mentions(run, "tox")


def _rust(old: dict[str, Any], new: dict[str, Any]) -> Iterator[bool]:
    for key in _changed(old, new):
        if key == "package":
            settings = _changed(old.get(key, {}), new.get(key, {}))
            yield any(each == "build" or each.startswith("auto") for each in settings)
        else:
            yield not _DEPENDENCIES.fullmatch(key)


def _changed(old: dict[str, Any], new: dict[str, Any]) -> set[str]:
    return {key for key in old.keys() | new.keys() if old.get(key) != new.get(key)}
