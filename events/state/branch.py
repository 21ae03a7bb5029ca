"""A run's branch: a line of commits, one for each piece that was merged and for each sync."""

from dataclasses import dataclass, field

from events import vocabulary as v

SYNC = "sync"  # Stands for the agent of a merge that needed none.


@dataclass(slots=True)
class Branch:
    """The branch and its history. A commit's height is its number of merges, 0 at the start."""

    start: str = ""
    head: str = ""
    applied: str | None = None  # The last commit that was brought into the person's files.
    achieved: str | None = None  # The head when the run last ended achieved or accepted.
    merges: list[v.Merged] = field(default_factory=list)
    published: v.Published | None = None
    moved: int = 0  # The position of the last merge.
    syncs: dict[str, v.Synced] = field(default_factory=dict)  # By their commits.
    synced: int = 0  # The position at which a sync last merged, or met a conflict.
    conflict: v.SyncConflicted | None = None  # While it is being resolved.
    unresolved: v.SyncConflicted | None = None  # One that was given up, until the next sync.
    _heights: dict[str, int] = field(default_factory=dict)
    _started_at: dict[str, int] = field(default_factory=dict)  # The height that a piece built on.
    _bases: dict[str, str] = field(default_factory=dict)

    @property
    def base(self) -> str:
        """The files without the run's work: as at the start, or as the last sync left them."""
        return self.base_of(self.head)

    @property
    def commits(self) -> list[str]:
        """The commits that a host must fetch to have the whole branch and each of its bases."""
        return [self.head, *(each.incoming.base for each in self.syncs.values())]

    @property
    def has_work(self) -> bool:
        return self.has_work_after(self.start)

    @property
    def awaits_publishing(self) -> bool:
        return self.head != (self.published.commit if self.published else self.start)

    def base_of(self, commit: str) -> str:
        return self._bases.get(commit, self.start)

    def holds(self, commit: str) -> bool:
        return commit == self.start or commit in self._heights

    def height(self, commit: str) -> int:
        return self._heights.get(commit, 0)

    def commit_at(self, height: int) -> str:
        return self.merges[height - 1].commit if height else self.start

    def merge_of(self, commit: str) -> v.Merged:
        return self.merges[self._heights[commit] - 1]

    def unseen_by(self, commit: str) -> list[v.Merged]:
        """The pieces that were merged while the piece of this commit was being made."""
        return self.merges[self._started_at[commit] : self._heights[commit] - 1]

    def has_work_after(self, commit: str) -> bool:
        return any(each.commit not in self.syncs for each in self.merges[self.height(commit) :])

    def has_same_work_as(self, commit: str) -> bool:
        """Whether all that was merged since is the person's, and left the run's work alone."""
        since = (self.syncs.get(each.commit) for each in self.merges[self.height(commit) :])
        return all(sync and not (sync.agent or sync.alters_work) for sync in since)

    def advance(self, merge: v.Merged, position: int, built_on: str) -> None:
        self._bases[merge.commit] = self.base
        self.head, self.moved = merge.commit, position
        self.merges.append(merge)
        self._started_at[merge.commit] = self.height(built_on)
        self._heights[merge.commit] = len(self.merges)

    def sync(self, event: v.Synced | v.SyncConflicted, position: int) -> None:
        self.synced = position
        if isinstance(event, v.SyncConflicted):
            self.conflict = event
            return
        base, title = event.incoming.base, event.incoming.title
        self.advance(v.Merged(event.agent or SYNC, event.commit, title), position, self.head)
        self._bases |= {event.commit: base, base: base}
        self.syncs[event.commit] = event
        self.conflict = self.unresolved = None

    def give_up_sync(self) -> None:
        self.conflict, self.unresolved = None, self.conflict or self.unresolved
