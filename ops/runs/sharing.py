"""Makes a run that was put together on this machine available to every host."""

from collections.abc import Sequence

from events import references
from events.store.home import RunFiles
from subagent_worker.workspace.git import packs


def share(files: RunFiles, entries: Sequence[references.Referrer]) -> None:
    """Call before its log is written. This blocks."""
    files.blobs.upload(references.blobs(entries))
    packs.share_start(files, references.commits(entries))


def gather(files: RunFiles, entries: Sequence[references.Referrer]) -> None:
    """Fetch all that these entries point to. This blocks."""
    files.blobs.prefetch(references.blobs(entries))
    packs.fetch(files, references.commits(entries))
