"""Chooses the instructions to show when an agent reads or changes a file that they cover."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from events.spec import ScopedInstruction, Spec
from events.text import one_line, tagged

_NOTE_CHARACTERS = 300


def covering(spec: Spec, path: PurePosixPath) -> Iterator[ScopedInstruction]:
    """The instructions for a path, which is relative to the project's top."""
    by_folder = (_of_folder(folder, text) for folder, text in spec.instructions.items())
    for each in (*by_folder, *spec.scoped_instructions):
        if path.is_relative_to(each.folder) and (
            not each.globs or _compiled(each.globs).match_file(path.relative_to(each.folder))
        ):
            yield each


def unseen_text(
    instructions: Iterable[ScopedInstruction], has_seen: Callable[[str], bool], room: int
) -> str:
    """The text to add to a result, in about `room` characters. The rest waits for a later call."""
    shown, waiting = "", list[str]()
    room = max(0, room - _NOTE_CHARACTERS)
    for name, text in {each.name: each.text for each in instructions}.items():
        heading = f"From {name}:"
        if has_seen(f"<instructions>\n{heading}"):
            continue
        if shown and len(shown) + len(heading) + len(text) > room:
            waiting.append(name)
            continue
        rest = f"\n[Read {name} for the rest.]" if len(text) > room else ""
        shown += "\n\n" + tagged("instructions", f"{heading}\n{text[:room]}{rest}")
    if waiting:
        names = one_line(", ".join(waiting), 160)
        shown += f"\n[More instructions cover this file, and come when you next read it: {names}]"
    return shown


def is_valid_glob(glob: str) -> bool:
    """Whether a pattern can match anything. Braces that are left were too many to expand."""
    if re.search(r"(?<!\\)(\[[^]]*$|\{[^}]*,)", glob):
        return False
    try:
        GitIgnoreSpec.from_lines([_anchored(glob)])
    except (ValueError, re.error):
        return False
    return True


@lru_cache(maxsize=1024)
def _compiled(globs: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(map(_anchored, filter(is_valid_glob, globs)))


def _anchored(glob: str) -> str:
    """Unlike in `.gitignore`, `*.md` means only the files at the top."""
    negation = "!" if glob.startswith("!") else ""
    return f"{negation}/{glob.removeprefix('!').removeprefix('./').lstrip('/')}"


def _of_folder(folder: str, stored: str) -> ScopedInstruction:
    """An entry of `Spec.instructions`, whose text begins with its heading."""
    heading, _, text = stored.partition("\n")
    return ScopedInstruction(heading.removeprefix("From ").removesuffix(":"), text, folder)
