"""Follows the `@path` imports of an instruction file."""

import os
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from events.text import one_line
from ops.runs.instructions import markdown
from ops.runs.instructions.project import ProjectFiles, real

MOST_HOPS = 4
_PARSED_CHARACTERS = 200_000  # Far more than is ever shown, and parsed within a second.
# In other files, `@` begins a decorator or a package's name.
_PROSE_SUFFIXES = ("", ".md", ".mdc", ".mdx", ".markdown", ".txt")
_PUNCTUATION = ".,;:!?)*_"
# Tells a broken import from a mention, such as @alice or @types/node.
_SURELY_A_PATH = re.compile(r"(\.\.?|~)/.+|.+\.(md|mdc|mdx|txt|rst|json|toml|ya?ml)", re.IGNORECASE)


class LoadedFile(NamedTuple):
    path: Path
    text: str
    hops: int  # How many imports away it is.


def with_imports(project: ProjectFiles, first: Path, text: str) -> Iterator[LoadedFile]:
    """Yield a file and all that it imports, each once, the nearest first."""
    pending, seen = deque([LoadedFile(first, text, 0)]), {real(first)}
    while pending:
        path, text, hops = pending.popleft()
        is_prose = path.suffix.lower() in _PROSE_SUFFIXES
        text = markdown.without_comments(text[:_PARSED_CHARACTERS]) if is_prose else text
        yield LoadedFile(path, text.strip(), hops)
        for written in markdown.imports(text) if is_prose else ():
            target = _locate(written, path)
            if target is None or real(target) in seen:
                continue
            called = f"@{one_line(written.rstrip(_PUNCTUATION))} in {project.name(path)}"
            if hops == MOST_HOPS:
                project.leave_out(called, f"imports are followed only {MOST_HOPS} deep")
            elif imported := project.read(target, called):
                seen.add(real(target))
                pending.append(LoadedFile(real(target), imported, hops + 1))


def _locate(written: str, importer: Path) -> Path | None:
    """The file that an import names, or None if it is only a mention."""
    bare = written.rstrip(_PUNCTUATION)
    # If the importer is a link, its author may have meant either folder.
    candidates = [
        folder / os.path.expanduser(name)  # noqa: PTH111 (`Path`'s raises for an unknown user.)
        for name in (written, bare)
        for folder in (real(importer).parent, importer.parent)
    ]
    missing = candidates[-1] if _SURELY_A_PATH.fullmatch(bare) else None
    return next(filter(os.path.isfile, candidates), missing)
