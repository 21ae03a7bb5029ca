"""Reads the person's files for hidden checks, and lays them over a check's copy of the project."""

import os
import re
from collections.abc import Iterable
from itertools import product
from pathlib import Path, PurePosixPath

from events.documents import HiddenFile
from events.errors import InputError
from events.text import well_formed
from subagent_worker.workspace import file_kinds
from subagent_worker.workspace.git.checkout import remove
from subagent_worker.workspace.git.process import Git
from subagent_worker.workspace.git.survey import is_folder

MOST_BYTES = 100 * 2**20


def read(folder: Path) -> list[HiddenFile]:
    files, size = [], 0
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        is_skipped = any(
            name == ".git" or file_kinds.is_pure_cache(Path(name)) for name in relative.parts
        )
        if is_skipped or not path.is_file():
            continue
        if (size := size + path.stat().st_size) > MOST_BYTES:
            raise InputError(f"--hidden {folder} holds over 100 MB. Leave only the tests in it.")
        if (name := relative.as_posix()) != well_formed(name):
            raise InputError(f"The name of {path!r} is not valid UTF-8. Rename it.")
        try:
            files.append(HiddenFile(name, path.read_bytes(), os.access(path, os.X_OK)))
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if not files:
        raise InputError(f"--hidden {folder} holds no file. Add them, or leave the option out.")
    return files


def places_to_hide(folder: Path, project: Path) -> list[Path]:
    """The folder, and any repository that has committed it. The project's own cannot be hidden."""
    if not folder.is_dir():
        raise InputError(f"--hidden {folder} is not a folder. Name one that holds the files.")
    if project.is_relative_to(folder):
        raise InputError(f"--hidden {folder} holds the project. Name a folder with just the files.")
    history = _history_of(folder)
    if history is None:
        return [folder]
    git = Git.for_person(folder)
    if not (git.text("ls-files") or git.text("rev-list", "--all", "-1", "--", ".")):
        return [folder]
    if history == _history_of(project):
        raise InputError(
            f"--hidden {folder} is in the project's git history, which agents can read. "
            "Use files that were never committed there."
        )
    return [folder, history]


def refuse_old_paths(
    checks: Iterable[str], folder: Path, project: Path, files: Iterable[HiddenFile]
) -> None:
    """Refuse a check that looks for the files in `folder`. It would fail, unexplained."""
    names = {str(folder), os.path.relpath(folder, project)}
    names -= {str(parent) for file in files for parent in PurePosixPath(file.path).parents}
    for check, name in product(checks, names):
        if re.search(rf"(?<![\w./-])(\./)?{re.escape(name)}/", check):
            raise InputError(
                f"The files in --hidden are laid over the project, so `{check}` would not find "
                f"them. Leave out {name}/ there."
            )


def lay_over(top: Path, subdirectory: str, files: Iterable[HiddenFile]) -> None:
    """Write the files into a copy, replacing what is in the way. No symlink is followed."""
    for file in files:
        path = top
        *folders, name = PurePosixPath(subdirectory, file.path.lstrip("/")).parts
        if ".." in (*folders, name):  # Only an imported run could have such a path.
            continue
        for folder in folders:
            if not is_folder(path := path / folder):
                remove(path)
                path.mkdir()
        remove(path := path / name)
        path.write_bytes(file.content)
        path.chmod(0o755 if file.executable else 0o644)


def _history_of(folder: Path) -> Path | None:
    query = ("rev-parse", "--path-format=absolute", "--git-common-dir")
    found = Git.for_person(folder).text(*query, ok=(0, 128))
    return Path(found) if found else None
