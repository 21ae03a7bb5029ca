"""Tells work from what tools leave lying about, for projects whose `.gitignore` does not."""

import fnmatch
import os
import re
from pathlib import Path


def _any_of(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns.split())))


CACHES = """
    __pycache__ *.py[co] .pytest_cache .mypy_cache .ruff_cache .hypothesis .tox .nox .eggs
    .coverage .ipynb_checkpoints .eslintcache .parcel-cache .turbo .next .gradle *.tsbuildinfo
    *.o *.lo *.gcda *.gcno *.class .DS_Store .*.sw[op] .perennial-*.tmp
"""
DEPENDENCIES = "node_modules .venv *.egg-info"

_CACHE = _any_of(CACHES)
_DEPENDENCY = _any_of(DEPENDENCIES)
_SECRET = _any_of(".env .env.* .envrc")
_SAMPLE = _any_of("*.example *.sample *.template *.dist")
_COMPILED = _any_of("*.a *.so *.dylib *.rlib *.whl")
_USUALLY_OUTPUT = _any_of(
    "build _build build-* cmake-build-* dist target out bin obj site coverage htmlcov .cache"
    " .nuxt .svelte-kit *.log *.d *.exe *.dll *.jar"
)
_EXECUTABLE_MAGIC = (b"\x7fELF", b"\xcf\xfa\xed\xfe")
_BUILD_FILES = (
    "Makefile",
    "CMakeLists.txt",
    "meson.build",
    "Cargo.toml",
    "go.mod",
    "package.json",
    "pyproject.toml",
    "setup.py",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
)


def is_secret(path: Path) -> bool:
    return bool(_SECRET.match(path.name)) and not _SAMPLE.match(path.name) and not is_venv(path)


def is_venv(path: Path) -> bool:
    return _holds(path, "pyvenv.cfg")


def is_dependency(path: Path) -> bool:
    return bool(_DEPENDENCY.match(path.name)) or is_venv(path) or _holds(path, "conda-meta")


def is_cache(path: Path) -> bool:
    return bool(_CACHE.match(path.name)) or (_holds(path, "CACHEDIR.TAG") and not is_venv(path))


def is_product(path: Path) -> bool:
    """Whether a build made this. It could still be wanted, so leaving it out is reported."""
    if path.is_symlink():
        return False
    if path.is_dir():
        # Away from a build file, a folder named `build` is as likely to be source.
        return (path.name in ("build", "dist", "target") and is_beside_a_build(path)) or (
            _holds(path, "CMakeCache.txt") and not _holds(path, "CMakeLists.txt")
        )
    if _COMPILED.match(path.name):
        return True
    if not (path.is_file() and os.access(path, os.R_OK | os.X_OK)):
        return False
    with path.open("rb") as file:
        return file.read(4) in _EXECUTABLE_MAGIC


def is_beside_a_build(path: Path) -> bool:
    return any(_holds(path.parent, name) for name in _BUILD_FILES)


def is_worth_lending(path: Path, *, ignored: bool) -> bool:
    """Whether a build may need this. Its outputs stay behind: a stale one could pass a check."""
    if is_secret(path) or is_cache(path) or not os.access(path, os.R_OK):
        return False
    if is_dependency(path):
        return True
    if ignored:
        return not (_USUALLY_OUTPUT.match(path.name) or is_product(path))
    # A binary that nobody ignores, and that nothing beside it builds, is an input.
    return path.is_file() and not is_beside_a_build(path)


def _holds(directory: Path, name: str) -> bool:
    return os.path.lexists(directory / name)
