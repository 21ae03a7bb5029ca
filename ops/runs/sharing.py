"""Puts a run together on the person's machine, and makes it available to every host."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from events import references
from events.errors import ReportableError
from events.store.home import RunFiles
from ops.settings import Config
from subagent_worker.boundaries.globs import matches
from subagent_worker.workspace.git import Origin, capture, packs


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


def capture_project(config: Config, files: RunFiles, hidden: Sequence[Path] = ()) -> Origin:
    """Make the run's repository. With an object store, it gets only what may leave. This blocks."""
    store = config.home.store
    own = [config.home.root, *([store.url.folder] if store and store.url.folder else [])]
    uploads = may_upload(config) if store else None
    return capture(config.directory, files.repository, [*own, *hidden], uploads)


def may_upload(config: Config) -> Callable[[str], bool]:
    return lambda path: matches(path, config.settings.upload)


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
