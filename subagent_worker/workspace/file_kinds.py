"""Recognises caches, dependencies, secrets and build output, even if `.gitignore` omits them."""

import fnmatch
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from pathlib import Path


def _any_of(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns.split())))


_PURE_CACHES = """
    __pycache__ *.py[co] .pytest_cache .mypy_cache .ruff_cache .hypothesis .coverage .eslintcache
    .ipynb_checkpoints .DS_Store .*.sw[op] .perennial-*.tmp
"""
CACHES = f"""{_PURE_CACHES}
    .tox .nox .eggs .parcel-cache .turbo .next .gradle *.tsbuildinfo *.o *.lo *.gcda *.gcno *.class
    .pnpm-store
"""
DEPENDENCIES = "node_modules .venv *.egg-info"

_PURE_CACHE = _any_of(_PURE_CACHES)
_CACHE = _any_of(CACHES)
_DEPENDENCY = _any_of(DEPENDENCIES)
_SECRET = _any_of(".env .env.* .envrc")
_SAMPLE = _any_of("*.example *.sample *.template *.dist")
_COMPILED = _any_of("*.a *.node *.so *.dylib *.rlib *.whl")
_USUALLY_OUTPUT = _any_of(
    "build _build build-* cmake-build-* dist target out bin obj site coverage htmlcov .cache"
    " Debug Release .nuxt .svelte-kit *.log *.d *.exe *.dll *.jar"
)
_OUTPUT_FOLDER = _any_of("build _build dist target out obj Debug Release")
_EXECUTABLE_MAGIC = (b"\x7fELF", b"\xcf\xfa\xed\xfe")
# The extension of a generated file, and the extensions of its possible sources.
_MADE_FROM = {
    **dict.fromkeys((".js", ".mjs", ".cjs"), (".ts", ".tsx", ".mts", ".cts", ".jsx", ".coffee")),
    **dict.fromkeys((".c", ".cpp"), (".pyx", ".y", ".l")),
    ".css": (".scss", ".sass", ".less"),
}
_COMPILED_FROM = (".c", ".cc", ".cpp", ".go", ".rs")
_FILES_SAMPLED = 200
_BUILD_FILES = """
    Makefile CMakeLists.txt meson.build Cargo.toml go.mod package.json pyproject.toml setup.py
    pom.xml build.gradle build.gradle.kts
"""


def is_secret(path: Path) -> bool:
    return bool(_SECRET.match(path.name)) and not _SAMPLE.match(path.name) and not is_venv(path)


def is_venv(path: Path) -> bool:
    return _contains(path, "pyvenv.cfg")


def is_dependency(path: Path) -> bool:
    if _DEPENDENCY.match(path.name) or is_venv(path) or _contains(path, "conda-meta"):
        return True
    # An overlay's upper layer holds packages added to a venv, but not the venv's pyvenv.cfg.
    return _contains(path, "lib") and any(path.glob("lib/py*/site-packages"))


def is_pure_cache(path: Path) -> bool:
    """Whether this is a cache that affects only a tool's speed, not its result."""
    return bool(_PURE_CACHE.match(path.name))


def is_cache(path: Path) -> bool:
    return bool(_CACHE.match(path.name)) or (_contains(path, "CACHEDIR.TAG") and not is_venv(path))


def is_build_product(path: Path) -> bool:
    """Whether this looks built. It could still be wanted, so leaving it out is reported."""
    if path.is_symlink():
        return False
    if path.is_dir():
        # Without a build file beside it, a folder named `build` is as likely to be source.
        return (path.name in ("build", "dist", "target") and _near_build_file(path)) or (
            _contains(path, "CMakeCache.txt") and not _contains(path, "CMakeLists.txt")
        )
    if _COMPILED.match(path.name):
        return True
    if not (path.is_file() and os.access(path, os.R_OK | os.X_OK)):
        return False
    with path.open("rb") as file:
        return file.read(4) in _EXECUTABLE_MAGIC


def _near_build_file(path: Path) -> bool:
    return any(_contains(path.parent, name) for name in _BUILD_FILES.split())


def is_output(path: Path, *, ignored: bool) -> bool:
    """Whether a path that is left out of commits is build output. Stale output can pass checks."""
    if is_cache(path):
        return True
    if ignored:
        return bool(_USUALLY_OUTPUT.match(path.name)) or is_build_product(path)
    # A binary that is not ignored and has no build file beside it counts as an input.
    return not path.is_file() or _near_build_file(path)


class SourceIndex:
    """Recognises build output by its similarity to source files, such as lib/a.js to src/a.ts."""

    def __init__(self, files: Iterable[str]) -> None:
        self._files = set(files)
        self._endings: dict[str, set[str]] = defaultdict(set)
        for file in self._files:
            stem, ending = os.path.splitext(file.rpartition("/")[2])  # noqa: PTH122
            self._endings[stem].add(ending)

    def generates(self, root: Path, path: str) -> bool:
        place = root / path
        above = (root / folder for folder in Path(path).parents[:-1])
        if any(_OUTPUT_FOLDER.match(each.name) and _near_build_file(each) for each in above):
            return True  # The output folder is tracked only because it holds a .gitkeep.
        if not place.is_dir():
            stem = path.removesuffix(place.suffix)
            return any(stem + each in self._files for each in _MADE_FROM.get(place.suffix, ()))
        if not _near_build_file(place):
            return False
        sample = list(islice(place.rglob("*"), _FILES_SAMPLED))
        compiled = (file for file in sample if file.suffix == ".o" or is_build_product(file))
        if any(self._endings[file.stem].intersection(_COMPILED_FROM) for file in compiled):
            return True
        alike = [
            not self._endings[file.stem].isdisjoint({file.suffix, *_MADE_FROM[file.suffix]})
            for file in sample
            if file.suffix in _MADE_FROM
        ]
        return 2 * sum(alike) >= len(alike) > 0


def _contains(directory: Path, name: str) -> bool:
    return os.path.lexists(directory / name)
