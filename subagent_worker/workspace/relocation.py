"""Points what refers to the person's directory at a checkout instead."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

# The files in site-packages through which an editable install finds its source.
EDITABLE_HOOKS = ("*.pth", "*.egg-link", "_*editable*.py")

_FINDER_ENTRY = re.compile(r"""['"]([\w.]+)['"][:,] ['"](/[^'"]+)['"]""")
_SITE_PACKAGES = "lib*/py*/*-packages"


@dataclass(frozen=True)
class Relocation:
    root: Path
    checkout: Path
    excluded: tuple[Path, ...]  # Inside `root`, but no part of the work.

    def path(self, name: str) -> str:
        """The checkout's counterpart of an absolute path; anything else as it is."""
        path = Path(name)
        if not path.is_absolute():
            return name
        # The shell may have reached the root through a symlink.
        for ancestor in (path, *path.parents):
            if os.path.realpath(ancestor) == str(self.root):
                inner = path.relative_to(ancestor)
                stays = any(map((self.root / inner).is_relative_to, self._exempt))
                return name if stays else str(self.checkout / inner)
        return name

    def text(self, content: bytes) -> bytes:
        """A script or a setting, with each mention of the root changed."""
        for old, new in {
            bytes(self.root): bytes(self.checkout),
            self.root.as_uri().encode(): self.checkout.as_uri().encode(),
        }.items():
            mention = rb"(?<![\w.-])(?<!file://)" + re.escape(old) + rb"""(?=[/'":\r\n]|\Z)"""
            content = new.join(re.split(mention, content))
        return content

    def environment(self, env: Mapping[str, str], venvs: Iterable[Path]) -> dict[str, str]:
        moved = {
            name: value if name == "HOME" else self._path_list(value) for name, value in env.items()
        }
        # An interpreter that was not relocated still finds its editable installs at the root.
        # PYTHONPATH is searched before them.
        sources = [
            self.path(source)
            for prefix in dict.fromkeys([*_python_prefixes(env), *venvs])
            for source in _editable_sources(prefix)
            if self.path(source) != source
        ]
        if sources:
            entries = filter(None, [moved.get("PYTHONPATH"), *dict.fromkeys(sources)])
            moved["PYTHONPATH"] = os.pathsep.join(entries)
        return moved

    @property
    def _exempt(self) -> tuple[Path, ...]:
        return (*self.excluded, self.checkout)

    def _path_list(self, value: str) -> str:
        return os.pathsep.join(map(self.path, value.split(os.pathsep)))


def _python_prefixes(env: Mapping[str, str]) -> Iterator[Path]:
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT"):
        if env.get(name):
            yield Path(env[name])
    for entry in map(Path, env.get("PATH", "").split(os.pathsep)):
        if entry.is_absolute():
            yield entry.parent
    if env.get("HOME"):
        yield Path(env["HOME"], ".local")


def _editable_sources(prefix: Path) -> Iterator[str]:
    """The directories that a Python installation's editable installs are imported from."""
    if not os.access(prefix, os.R_OK | os.X_OK):
        return
    hooks = [hook for name in EDITABLE_HOOKS for hook in prefix.glob(f"{_SITE_PACKAGES}/{name}")]
    for hook in sorted(hooks):
        content = os.fsdecode(hook.read_bytes()) if os.access(hook, os.R_OK) else ""
        if hook.suffix != ".py":
            yield from (line.rstrip() for line in content.splitlines() if line.startswith("/"))
            continue
        for module, location in _FINDER_ENTRY.findall(content):
            location = location.removesuffix("/__init__.py").removesuffix(".py")
            if location.endswith(tail := "/" + module.replace(".", "/")):
                yield location.removesuffix(tail)
