"""Gives a sandbox a private /tmp and $HOME, as far as the machine allows.

With overlays, both are copy-on-write views of the person's. Without overlays, $HOME is read-only,
and environment variables redirect package caches to a writable folder.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from subagent_worker.sandbox.policy import Mount, real_path

TMP = Path("/tmp")

# Variables that name a folder that tools write to, each with its subfolder in the run's cache.
_CACHES = {
    "XDG_CACHE_HOME": ".cache",
    "XDG_STATE_HOME": "state",
    "BUN_INSTALL_CACHE_DIR": ".bun-install-cache",
    "CARGO_HOME": "cargo",
    "GOCACHE": ".cache/go-build",
    "GOMODCACHE": "go-modules",
    "GRADLE_USER_HOME": ".gradle",
    "NUGET_PACKAGES": ".nuget-packages",
    "PIP_CACHE_DIR": ".cache/pip",
    "PNPM_HOME": "pnpm",
    "POETRY_CACHE_DIR": ".cache/pypoetry",
    "UV_CACHE_DIR": ".cache/uv",
    "YARN_GLOBAL_FOLDER": ".yarn-berry",
    "npm_config_cache": ".npm",
}
_ENVIRONMENTS = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT", "GOPATH")
# Programs that the person has installed in their cache, and that no package manager would restore.
_INSTALLED = {
    "PLAYWRIGHT_BROWSERS_PATH": "ms-playwright",
    "PUPPETEER_CACHE_DIR": "puppeteer",
    "CYPRESS_CACHE_FOLDER": "Cypress",
}


def home_of(env: Mapping[str, str]) -> Path:
    return real_path(Path(env.get("HOME") or Path.home()))


def written_places(env: Mapping[str, str]) -> list[Path]:
    """Return the folders that tools write to: $HOME, and caches and environments outside it."""
    named = (env.get(name, "") for name in (*_CACHES, *_ENVIRONMENTS))
    places = [home_of(env)]
    for place in sorted({real_path(Path(each)) for each in named if each.startswith("/")}):
        if place.is_dir() and not any(map(place.is_relative_to, places)):
            places.append(place)
    return places


def changes_to(place: Path, storage: Path) -> Path:
    """Return the folder in `storage` that receives what a sandbox writes to `place`."""
    return storage / quote(bytes(place), safe="")


def copy_on_write(place: Path, storage: Path, layer: Path | None) -> Iterator[Mount]:
    """Yield copy-on-write mounts of `place`. `layer` adds an earlier sandbox's writes on top."""
    if layer is None or place not in layer.parents:
        layers = (each for each in (layer, place) if each and each.is_dir())
        yield Mount(place, changes_to(place, storage), tuple(layers))
        return
    # The kernel refuses a layer that lies inside another, so mount each subfolder separately.
    yield from copy_on_write(place, storage, None)
    for inner in sorted(layer.iterdir()) if layer.is_dir() else ():
        if inner.is_dir() and not (inner.is_symlink() or (place / inner.name).is_symlink()):
            yield from copy_on_write(place / inner.name, storage, inner)


def needed_from_tmp(texts: Iterable[str]) -> list[Path]:
    """Return the entries of /tmp that these paths, variables or commands mention."""
    mentioned = "\n".join(texts)
    with os.scandir(TMP) as entries:
        return sorted(Path(entry.path) for entry in entries if entry.path in mentioned)


def sockets_in_tmp() -> list[Path]:
    """Return the sockets in /tmp, such as PostgreSQL's. They do not work through an overlay."""
    return sorted(path for path in (*TMP.glob(".s.*"), *TMP.glob("*.sock")) if path.is_socket())


def cache_variables(env: Mapping[str, str], cache: Path) -> dict[str, str]:
    """Return variables that redirect package caches to `cache`, for when $HOME is read-only."""
    home = home_of(env)
    cache.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError):  # Cargo keeps its settings beside its cache.
        (cache / "cargo").mkdir()
        settings = Path(env.get("CARGO_HOME", home / ".cargo"), "config.toml")
        (cache / "cargo" / settings.name).symlink_to(settings)
    user_cache = Path(env.get("XDG_CACHE_HOME", home / ".cache"))
    installed = {
        name: str(user_cache / folder)
        for name, folder in _INSTALLED.items()
        if name not in env and (user_cache / folder).is_dir()
    }
    return installed | {name: str(cache / folder) for name, folder in _CACHES.items()}


def tool_variables(
    env: Mapping[str, str], tmp: Path, *, has_tmp: bool, network: bool
) -> dict[str, str]:
    """Return the variables that a few tools need in order to work in a sandbox."""
    variables = {"TMPDIR": str(tmp)}
    if not has_tmp:  # Java ignores $TMPDIR.
        options = env.get("JAVA_TOOL_OPTIONS", "")
        variables["JAVA_TOOL_OPTIONS"] = f"{options} '-Djava.io.tmpdir={tmp}'".strip()
    if not network:  # Otherwise uv contacts its index before it uses its cache.
        variables["UV_OFFLINE"] = "1"
    return variables
