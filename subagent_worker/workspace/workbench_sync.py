"""Keeps this host's folder of the workbench and the log's record of it in step.

Each changed file is recorded, with the copy of the workbench in which it was changed. Another copy
takes that version once, so the last writer of a file wins. Every call blocks.
"""

import os
import re
import secrets
import stat
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

from events.decoding import to_text
from events.store.durable import create_once
from events.store.home import RunFiles
from events.text import clip, name_of, one_line
from events.vocabulary import WorkbenchChanged
from subagent_worker.refusal import Refused
from subagent_worker.workspace import file_kinds
from subagent_worker.workspace.files.access import Filesystem

# What is beyond these stays on the host where it was made.
MOST_FILES, MOST_BYTES, MOST_FILE_BYTES, LONGEST_PATH = 200, 16 * 2**20, 2**20, 500
HEAD_BYTES = 1000
_COMMENT = re.compile(r"""^\s*(?:#(?!!)|//|--|\"\"\"|''')\s*(\w.*?)["']*\s*$""", re.MULTILINE)

Record = Mapping[str, tuple[int, WorkbenchChanged]]  # By path, each with its position.


def paths_in(workbench: Path) -> Iterator[str]:
    """The files that agents share, the shallowest first.

    Symlinks, caches, dependencies and names that an event cannot hold are left out.
    """
    folders = [workbench]
    for folder in folders:
        with suppress(OSError):
            for path in sorted(folder.iterdir()):
                if path.is_symlink() or file_kinds.is_cache(path):
                    continue
                name = str(path.relative_to(workbench))
                if not path.is_dir():
                    if clip(name, LONGEST_PATH) == name:
                        yield name
                elif not file_kinds.is_dependency(path):
                    folders.append(path)


def first_comment(content: bytes) -> str:
    """What a script says of itself at its top."""
    comment = _COMMENT.search(to_text(content[:HEAD_BYTES]))
    return one_line(comment[1], 100) if comment else ""


class WorkbenchCopy:
    def __init__(self, files: RunFiles, epoch: str) -> None:
        self._files = files
        self._notes = files.root / "workbench.sync" / epoch  # A new epoch trusts no file.

    @cached_property
    def _top(self) -> Path:
        self._files.workbench.mkdir(parents=True, exist_ok=True)
        return self._files.workbench.resolve()

    @cached_property
    def name(self) -> str:
        if not (path := self._notes / "name").exists():
            self._notes.mkdir(parents=True, exist_ok=True)
            create_once(path, secrets.token_hex(4).encode())
        return path.read_text()

    def due(self, record: Record) -> dict[Path, WorkbenchChanged]:
        """The changes from other copies that this one lacks, by the file that marks each taken."""
        in_order = sorted(record.values(), key=lambda each: each[0])
        foreign = ((at, change) for at, change in in_order if change.copy != self.name)
        marks = {self._notes / name_of(repr(each).encode()): each[1] for each in foreign}
        return {mark: change for mark, change in marks.items() if not mark.exists()}

    def take(self, record: Record) -> None:
        due = self.due(record)
        self._files.blobs.prefetch(each.content for each in due.values() if each.content)
        for mark, change in due.items():
            content = self._files.blobs.get(change.content) if change.content else None
            # Something else may be in its way, or a removed file's folder gone too.
            with suppress(NotADirectoryError, IsADirectoryError, FileNotFoundError):
                if not change.is_local:
                    self._write(change, content)
            mark.touch()

    def changes(self, agent: str, record: Record) -> list[WorkbenchChanged]:
        """The events that bring the record up to date. Their blobs are stored."""
        awaited = {change.path for change in self.due(record).values()}
        return [each for each in self.differences(agent, record) if each.path not in awaited]

    def differences(self, agent: str, record: Record) -> list[WorkbenchChanged]:
        """How the folder differs from the record. Removals come first, to clear the way."""
        found, room = dict[str, WorkbenchChanged](), MOST_BYTES
        for path in islice(paths_in(self._top), MOST_FILES):
            if read := self._read(path, min(room, MOST_FILE_BYTES)):
                content, executable = read
                room -= len(content)
                if path in record and record[path][1].content == name_of(content):
                    blob, about = record[path][1].content, record[path][1].about
                else:
                    blob, about = self._files.blobs.put(content), first_comment(content)
                found[path] = WorkbenchChanged(
                    agent, self.name, path, blob, executable, about=about
                )
        others = {
            path: WorkbenchChanged(agent, self.name, path, is_local=self._is_unrecorded(path))
            for path, (_, last) in record.items()
            if path not in found and (not last.is_local or last.copy == self.name)
        }
        return [
            change
            for path, change in (others | found).items()
            if path not in record or _state_of(record[path][1]) != _state_of(change)
        ]

    def _is_unrecorded(self, path: str) -> bool:
        with suppress(OSError):
            return not stat.S_ISDIR((self._top / path).lstat().st_mode)
        return False

    def _read(self, path: str, room: int) -> tuple[bytes, bool] | None:
        """No link is followed, since a command could point one at a secret."""
        with (
            suppress(OSError, Refused),
            Filesystem.of_host() as host,
            host.open_entry(self._top / path) as entry,
        ):
            if (status := os.fstat(entry)).st_size <= room:
                return os.read(entry, status.st_size), bool(status.st_mode & stat.S_IXUSR)
        return None

    def _write(self, change: WorkbenchChanged, content: bytes | None) -> None:
        target, draft = self._top / change.path, self._notes / f".{secrets.token_hex(4)}"
        if ".." in target.parts or not target.is_relative_to(self._top):
            return  # Only an imported run could have such a path.
        with (
            Filesystem.of_host() as host,
            host.open_folder(target.parent, create=content is not None) as folder,
        ):
            if content is None:
                os.unlink(target.name, dir_fd=folder)
            else:
                with suppress(OSError):  # A folder whose files were removed may have had the name.
                    os.rmdir(target.name, dir_fd=folder)
                draft.write_bytes(content)
                draft.chmod(0o755 if change.executable else 0o644)
                os.rename(draft, target.name, dst_dir_fd=folder)


def _state_of(change: WorkbenchChanged) -> tuple[str | None, bool, bool]:
    return change.content, change.executable, change.is_local
