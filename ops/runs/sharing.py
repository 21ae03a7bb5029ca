"""Puts a run together on the person's machine, and makes it available to every host."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from events import references
from events.errors import ReportableError
from events.store.home import RunFiles
from ops.settings import Config
from subagent_worker.boundaries.globs import matches
from subagent_worker.workspace.git import Origin, Repository, capture, packs
from subagent_worker.workspace.git.on_disk import OnDisk
from subagent_worker.workspace.git.private_files import private_files


@contextmanager
def all_or_nothing(files: RunFiles) -> Iterator[None]:
    """If making a run fails, remove its files. Without a log, no `gc` would find them."""
    try:
        yield
    except BaseException:
        shutil.rmtree(files.root, ignore_errors=True)
        with suppress(ReportableError):
            files.delete_stored(files.stored(files.root))
        raise


def capture_project(
    config: Config, files: RunFiles, hidden: Sequence[Path] = (), revision: str | None = None
) -> Origin:
    """Make the run's repository. With an object store, it gets only what may leave. This blocks."""
    store = config.home.store
    excluded = [config.home.root, *hidden]
    if store is None:
        return capture(config.directory, files.repository, excluded, None, revision)
    excluded += [config.directory / Path(path).expanduser() for path in config.settings.hide]
    excluded += filter(None, [store.url.folder])
    return capture(config.directory, files.repository, excluded, may_upload(config), revision)


def copy_repository(source: RunFiles, target: RunFiles) -> None:
    unfinished = shutil.ignore_patterns("tmp_*")
    shutil.copytree(source.repository, target.repository, ignore=unfinished, copy_function=link)


def link(source: str, target: str) -> None:
    """Hard-link a file that never changes."""
    try:
        os.link(source, target)
    except OSError:  # Not every file system has hard links.
        shutil.copy2(source, target)


def on_disk(repository: Repository, config: Config) -> OnDisk:
    return OnDisk(
        repository.store, repository.origin, may_upload(config) if config.home.store else None
    )


def may_upload(config: Config) -> Callable[[str], bool]:
    return lambda path: matches(path, config.settings.upload)


def private_file_in(repository: Repository, config: Config) -> str | None:
    """A file that must not be uploaded, in a run that was started without a store. This blocks."""
    origin, root = repository.origin, Path(repository.origin.root)
    paths = set(repository.files(origin.base))
    if origin.head:  # What is as it was committed is in the history anyway.
        paths &= {change.path for change in repository.changes(origin.head, origin.base)}
    private = private_files(root, paths) | paths.intersection(origin.unwatched)
    if origin.head and not (origin.is_repository and root.is_dir()):
        private |= paths.difference(origin.untracked)  # There is no telling which are encrypted.
    return min((p for p in private if not may_upload(config)(origin.from_top(p))), default=None)


def left_here(origin: Origin) -> list[Path]:
    """The ignored and private paths that are not uploaded, and so must not be quoted either."""
    left = (path for path in (*origin.shared, *origin.outputs) if path not in origin.unwatched)
    return [Path(origin.root, path) for path in (*left, *origin.kept_back)]


def share(files: RunFiles, entries: Sequence[references.Referrer]) -> None:
    """Call before its log is written. This blocks."""
    files.blobs.upload(references.blobs(entries))
    packs.share_start(files, references.commits(entries))


def gather(files: RunFiles, entries: Sequence[references.Referrer]) -> None:
    """Fetch all that these entries point to. This blocks."""
    files.blobs.prefetch(references.blobs(entries))
    packs.fetch(files, references.commits(entries))
