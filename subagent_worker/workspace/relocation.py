"""Rewrites paths into the person's directory, in variables, scripts and links, to a checkout's.

Only a sandbox that cannot mount the checkout at the person's own path needs this.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import translate
from itertools import chain
from pathlib import Path
from urllib.parse import unquote, urlsplit

# The files in site-packages through which an editable install finds its source.
_EDITABLE_HOOKS = ("*.pth", "*.egg-link", "_*editable*.py")

_FINDER_ENTRY = re.compile(r"""['"]([\w.]+)['"][:,] ['"](/[^'"]+)['"]""")
_SITE_PACKAGES = "lib*/py*/*-packages"
_LOCATING = (*_EDITABLE_HOOKS, "direct_url.json", "pyvenv.cfg", "bin/*", ".bin/*", ".modules.yaml")
_LOCATING_NAME = re.compile("|".join(translate(f"*/{pattern}") for pattern in _LOCATING))
_MAX_SCRIPT_BYTES = 256 * 1024


@dataclass(frozen=True)
class Relocation:
    root: Path
    checkout: Path
    excluded: tuple[Path, ...]  # Paths inside `root` that are not relocated.

    def path(self, name: str) -> str:
        """Map an absolute path in `root` to the checkout. Return anything else unchanged."""
        path = Path(name)
        if not path.is_absolute():
            return name
        # The shell may have reached the root through a symlink.
        for ancestor in (path, *path.parents):
            if os.path.realpath(ancestor) == str(self.root):
                inner = path.relative_to(ancestor)
                exempt = (*self.excluded, self.checkout)
                stays = any(map((self.root / inner).is_relative_to, exempt))
                return name if stays else str(self.checkout / inner)
        return name

    def text(self, content: bytes) -> bytes:
        """Replace each mention of `root` in a script or a configuration file."""
        for old, new in {
            bytes(self.root): bytes(self.checkout),
            self.root.as_uri().encode(): self.checkout.as_uri().encode(),
        }.items():
            mention = rb"(?<![\w.-])(?<!file://)" + re.escape(old) + rb"""(?=[/'":\r\n]|\Z)"""
            content = new.join(re.split(mention, content))
        return content

    def copied(self, top: Path) -> None:
        """Fix the symlinks, scripts and editable installs in `top`, a copy inside the checkout."""
        below = (f"{folder}/{name}" for folder, *names in os.walk(top) for name in chain(*names))
        for name in chain([str(top)], () if top.is_symlink() else below):
            if os.path.islink(name):  # noqa: PTH114
                self._retarget(Path(name))
            elif _LOCATING_NAME.match(name):
                self._rewrite(Path(name))

    def environment(self, env: Mapping[str, str], venvs: Iterable[Path]) -> dict[str, str]:
        moved = {
            name: value if name == "HOME" else self._path_list(value) for name, value in env.items()
        }
        # An interpreter that was not relocated still finds its editable installs at the root.
        # PYTHONPATH is searched before them.
        sources = [
            self.path(source)
            for prefix in _python_prefixes(env, venvs)
            for source in _editable_sources(prefix)
            if self.path(source) != source
        ]
        if sources:
            entries = filter(None, [moved.get("PYTHONPATH"), *dict.fromkeys(sources)])
            moved["PYTHONPATH"] = os.pathsep.join(entries)
        return moved

    def _retarget(self, link: Path) -> None:
        """Repoint a symlink. A relative link that stays inside `root` is already correct."""
        original = self.root / link.parent.relative_to(self.checkout)
        destination = os.path.normpath(original / (written := link.readlink()))
        if written.is_absolute() or self.root not in Path(destination).parents:
            link.unlink()
            link.symlink_to(self.path(destination))

    def _rewrite(self, file: Path) -> None:
        if not file.is_file() or file.stat().st_size > _MAX_SCRIPT_BYTES:
            return
        content = file.read_bytes()
        if b"\0" not in content and (changed := self.text(content)) != content:
            mode = file.stat().st_mode
            file.unlink()  # It may be read-only, or a hard link.
            file.write_bytes(self._runnable(changed))
            file.chmod(mode)

    def _runnable(self, script: bytes) -> bytes:
        """Start the script through sh if its Python's path has a space, which `#!` forbids."""
        first, _, rest = script.partition(b"\n")
        if " " not in str(self.checkout) or not first.startswith(b"#!" + bytes(self.checkout)):
            return script
        return b"#!/bin/sh\n'''exec' \"%s\" \"$0\" \"$@\"\n' '''\n%s" % (first[2:], rest)

    def _path_list(self, value: str) -> str:
        return os.pathsep.join(map(self.path, value.split(os.pathsep)))


def installed_copies(root: Path, env: Mapping[str, str], venvs: Iterable[Path]) -> dict[Path, Path]:
    """Map each project folder that is installed non-editably to that Python's prefix.

    A check that imported such a copy would test the person's code instead of the run's.
    """
    copies = {}
    for prefix in _python_prefixes(env, venvs):
        for record in _readable(prefix, ["*.dist-info/direct_url.json"]):
            with suppress(ValueError, LookupError, TypeError, AttributeError):
                install = json.loads(record.read_bytes())
                folder = Path(unquote(urlsplit(install["url"]).path))
                if folder.is_relative_to(root) and not install["dir_info"].get("editable"):
                    copies[folder] = prefix
    return copies


def _readable(prefix: Path, patterns: Iterable[str]) -> list[Path]:
    """Return the readable files that match these patterns in a Python's site-packages."""
    if not os.access(prefix, os.R_OK | os.X_OK):
        return []
    found = (file for name in patterns for file in prefix.glob(f"{_SITE_PACKAGES}/{name}"))
    return sorted(file for file in found if os.access(file, os.R_OK))


def _python_prefixes(env: Mapping[str, str], venvs: Iterable[Path]) -> list[Path]:
    names = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT")
    active = [Path(env[name]) for name in names if env.get(name)]
    on_path = [Path(p).parent for p in env.get("PATH", "").split(os.pathsep) if p.startswith("/")]
    user = [Path(env["HOME"], ".local")] if env.get("HOME") else []
    return list(dict.fromkeys([*active, *on_path, *user, *venvs]))


def _editable_sources(prefix: Path) -> Iterator[str]:
    """Yield the directories that a Python's editable installs are imported from."""
    for hook in _readable(prefix, _EDITABLE_HOOKS):
        content = os.fsdecode(hook.read_bytes())
        if hook.suffix != ".py":
            yield from (line.rstrip() for line in content.splitlines() if line.startswith("/"))
            continue
        for module, location in _FINDER_ENTRY.findall(content):
            location = location.removesuffix("/__init__.py").removesuffix(".py")
            if location.endswith(tail := "/" + module.replace(".", "/")):
                yield location.removesuffix(tail)
