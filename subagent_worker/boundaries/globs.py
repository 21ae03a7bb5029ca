"""Matches paths against the files, folders and globs that people and models name."""

import posixpath
import re
from collections.abc import Collection
from functools import lru_cache
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec


def matches(path: str, patterns: Collection[str]) -> bool:
    """Whether the path is, or is inside, a file, folder or glob in `patterns`.

    Patterns are anchored at the top. One without a slash also matches a file name anywhere.
    """
    path = path.replace("\n", " ")  # In pathspec, `**` does not match across a newline.
    return any(
        PurePosixPath(path).is_relative_to(pattern)  # A real name may hold brackets: app/[id]/.
        or _anchored(pattern).match_file(path)
        or ("/" not in pattern and _anchored(pattern).match_file(posixpath.basename(path)))
        for pattern in patterns
    )


@lru_cache(maxsize=1024)
def _anchored(pattern: str) -> GitIgnoreSpec:
    """Compile a pattern in which, unlike in git, `*` also matches across folders."""
    glob = pattern.removeprefix("./").removesuffix("/**").rstrip("/").replace("\\", "\\\\")
    glob = re.sub(r"(?<![^/])\*", "**/*", glob)  # src/*.py matches src/a/b.py.
    nested = re.sub(r"(?<=[^/*])\*", "*/**/*", glob)  # test_*.py matches test_a/b.py.
    try:
        return GitIgnoreSpec.from_lines(["*"] if glob in ("", ".") else [f"/{glob}", f"/{nested}"])
    except re.error:  # A backwards range, such as [z-a], matches nothing.
        return GitIgnoreSpec([])
