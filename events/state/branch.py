"""A run's branch: a line of commits, one for each piece that was merged."""

from dataclasses import dataclass, field

from events import vocabulary as v


@dataclass(slots=True)
class Branch:
    """A commit's height is how many merges it holds. That of the base is 0."""

    base: str = ""
    head: str = ""
    applied: str | None = None  # The last commit that was brought into the person's files.
    merges: list[v.Merged] = field(default_factory=list)
    published: v.Published | None = None
    moved: int = 0  # The position of the last merge.
    _heights: dict[str, int] = field(default_factory=dict)
    _started_at: dict[str, int] = field(default_factory=dict)  # The height that a piece built on.

    @property
    def awaits_publishing(self) -> bool:
        return self.head != (self.published.commit if self.published else self.base)

    def height(self, commit: str) -> int:
        return self._heights.get(commit, 0)

    def commit_at(self, height: int) -> str:
        return self.merges[height - 1].commit if height else self.base

    def merge_of(self, commit: str) -> v.Merged:
        return self.merges[self._heights[commit] - 1]

    def unseen_by(self, commit: str) -> list[v.Merged]:
        """The pieces that were merged while the piece of this commit was being made."""
        return self.merges[self._started_at[commit] : self._heights[commit] - 1]

    def advance(self, merge: v.Merged, position: int, built_on: str) -> None:
        self.head, self.moved = merge.commit, position
        self.merges.append(merge)
        self._started_at[merge.commit] = self.height(built_on)
        self._heights[merge.commit] = len(self.merges)
