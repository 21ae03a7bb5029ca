"""Makes a run's commits outlast this machine, and fetches those that other machines made.

The object store has one pack for the run's start, and one for each later commit. That holds what
its parents lack, and begins with a line that names the packs it builds on. Without a store, the
run's repository is the truth, and there is only a sync to do. Every call blocks.
"""

import os
import shutil
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import msgspec
from msgspec import Struct

from events.errors import InputError, ReportableError
from events.store.durable import sync_path, write_durably
from events.store.home import RunFiles
from events.store.scratch import scratch_folder
from subagent_worker.workspace.git.process import terminated
from subagent_worker.workspace.git.store import Store, init_git, read_optional

START = "start"
_SETTINGS = ("info/exclude", "shallow", "packed-refs")
_AT_ONCE = 32  # Downloads. A pack names so many of those that it builds on, however indirectly.
_LOOSE_BYTES = 2**20  # A smaller pack is unpacked, since many packs slow git down.

_fetching: dict[Path, threading.Lock] = defaultdict(threading.Lock)


class _PackHeader(Struct, frozen=True):
    commits: list[str]  # Those that it completes.
    needs: list[str] = []  # The nearest first.
    settings: dict[str, bytes] = {}  # Files of the repository.


def share_start(files: RunFiles, commits: Iterable[str]) -> None:
    """Share a repository that no other host knows yet, with these commits and the person's refs."""
    if not files.store:
        for folder in ("objects/pack", "objects", "info", ""):
            sync_path(files.repository / folder)
        return
    settings = {name: read_optional(files.repository / name) for name in _SETTINGS}
    header = _PackHeader(sorted(commits), settings=settings)
    # As in `capture`: a partial clone lacks old blobs, and better deltas would take minutes.
    _upload(files, START, header, header.commits, "--all", "--window=0", "--missing=allow-any")
    shutil.rmtree(_record(files, START).parent, ignore_errors=True)
    _note(files, START, header)


def share(files: RunFiles, commit: str, like: str | None = None) -> None:
    """Make a commit durable, before an event points to it.

    `like` is a commit with similar files that is shared already, which makes the pack smaller.
    """
    if not files.store:
        with suppress(FileNotFoundError):  # Git has synced its objects, but not their names.
            sync_path(files.repository / "objects" / commit[:2])
        return
    if _missing(files, [commit]):
        parents = Store(files.repository).parents(commit)
        for parent in parents:
            share(files, parent)
        needs = [*parents, *filter(None, [like])]
        further = [each for need in needs for each in _header_of(files, need).needs]
        header = _PackHeader([commit], list(dict.fromkeys(needs + further))[:_AT_ONCE])
        known = [f"^{need}{part}" for need in needs for part in ("", "^{tree}")]
        _upload(files, commit, header, [commit, *known])
        _note(files, commit, header)


def share_history(files: RunFiles, commit: str, known: str) -> None:
    """Like `share`, for a commit from elsewhere. One pack holds all that `known` lacks of it."""
    if not files.store:
        sync_path(files.repository / "objects/pack")
        share(files, commit)
    elif _missing(files, [commit]):
        header = _PackHeader([commit], [known])
        _upload(files, commit, header, [commit, f"^{known}"], "--window=0", "--missing=allow-any")
        _note(files, commit, header)


def fetch(files: RunFiles, commits: Iterable[str]) -> None:
    """See that the run's repository is here, with these commits of its log."""
    if not files.store:
        return
    with _fetching[files.root], ThreadPoolExecutor(_AT_ONCE) as threads:
        if not _record(files, START).exists():
            _fetch_start(files)
        fetched: dict[str, _PackHeader] = {}
        while commits := sorted(_missing(files, commits) - fetched.keys()):
            headers = list(threads.map(lambda commit: _unpack(files, commit), commits))
            fetched |= zip(commits, headers, strict=True)
            commits = [need for header in headers for need in header.needs]
        for commit, header in fetched.items():  # Only now is each of them complete.
            _note(files, commit, header)


def is_freed(files: RunFiles) -> bool:
    if files.store:
        return not files.store.has(files.key(files.packs / START))
    return not files.repository.exists()


def _missing(files: RunFiles, commits: Iterable[str]) -> set[str]:
    unknown = {commit for commit in commits if not _record(files, commit).exists()}
    return unknown.difference(_header_of(files, START).commits) if unknown else unknown


def _record(files: RunFiles, name: str) -> Path:
    """If this exists, both the store and this repository have the pack and all that it needs."""
    return files.repository / "shared" / name


def _note(files: RunFiles, name: str, header: _PackHeader) -> None:
    _record(files, name).parent.mkdir(exist_ok=True)
    write_durably(_record(files, name), msgspec.json.encode([header.commits, header.needs]))


def _header_of(files: RunFiles, name: str) -> _PackHeader:
    return _PackHeader(*msgspec.json.decode(read_optional(_record(files, name)) or b"[[]]"))


def _upload(
    files: RunFiles, name: str, header: _PackHeader, revisions: list[str], *options: str
) -> None:
    assert files.store
    with tempfile.NamedTemporaryFile(dir=files.root, prefix=".pack-", buffering=0) as file:
        file.write(msgspec.json.encode(header) + b"\n")
        pack = ("pack-objects", "--revs", "--stdout", "--quiet", "--delta-base-offset", *options)
        Store(files.repository).git.run(*pack, feed=terminated(revisions, "\n"), into=file)
        files.store.put(files.key(files.packs / name), Path(file.name))


@contextmanager
def _download(files: RunFiles, name: str) -> Iterator[tuple[_PackHeader, IO[bytes]]]:
    """Yield a pack's header, and a file from which git can read the rest."""
    assert files.store
    files.root.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=files.root) as file:
        if not files.store.get(key := files.key(files.packs / name), file):
            if name == START:
                raise freed_error(files)
            raise ReportableError(f"{files.store.url.address}/{key} is missing. Restore it.")
        file.seek(0)
        line = file.readline()
        with open(file.fileno(), "rb", buffering=0, closefd=False) as unbuffered:
            unbuffered.seek(len(line))
            try:
                header = msgspec.json.decode(line, type=_PackHeader)
            except (msgspec.DecodeError, UnicodeDecodeError):
                place = f"{files.store.url.address}/{key}"
                raise ReportableError(f"{place} is damaged. Restore it.") from None
            yield header, unbuffered


def _unpack(files: RunFiles, commit: str) -> _PackHeader:
    with _download(files, commit) as (header, pack):
        is_small = os.fstat(pack.fileno()).st_size < _LOOSE_BYTES
        command = ("unpack-objects", "-q") if is_small else ("index-pack", "--stdin")
        Store(files.repository).git.run(*command, feed=pack)
    return header


def _fetch_start(files: RunFiles) -> None:
    """The repository is built aside, since other processes on this host may be doing the same."""
    with (
        _download(files, START) as (header, pack),
        scratch_folder(files.root, ".start-") as scratch,
    ):
        draft = RunFiles(scratch)
        settings = {name: header.settings.get(name, b"") for name in _SETTINGS}
        init_git(draft.repository, settings, bare=True, like=header.commits[0])
        Store(draft.repository).git.run("index-pack", "--stdin", feed=pack)
        _note(draft, START, header)
        try:
            draft.repository.rename(files.repository)
        except OSError:
            if not _record(files, START).exists():
                raise


def freed_error(files: RunFiles) -> InputError:
    return InputError(f"The files of run {files.root.name} were freed by gc. Its log remains.")
