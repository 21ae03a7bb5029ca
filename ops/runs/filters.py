"""Which runs a listing shows."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from ops.runs.location import Location
from ops.runs.outcome import Json
from ops.runs.person import user_of


@dataclass(frozen=True)
class RunFilter:
    """A run must pass each part that is given."""

    location: Location | None = None
    name: str | None = None  # Of a repository's folder.
    states: Collection[str] = ()
    owner: str | None = None  # A user, or user@machine.

    def admits(self, shown: Json) -> bool:
        root, starter = shown.get("repository"), shown.get("started_by") or ""
        states = {shown["state"], "stalled" if shown["stalled"] else shown["state"]}
        return (
            (self.location is None or bool(root and self.location.distance(root) is not None))
            and (self.name is None or bool(root and Path(root).name == self.name))
            and (not self.states or not states.isdisjoint(self.states))
            and self.owner in (None, starter, user_of(starter))
        )
