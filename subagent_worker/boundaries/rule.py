"""One boundary, as data."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from subagent_worker.boundaries.globs import matches

MOST_NAMED = 20


class Rule(Struct, frozen=True):
    source: str  # The boundary in words.
    inside: tuple[str, ...] = ()  # If empty, the rule covers every file.
    outside: tuple[str, ...] = ()
    statuses: frozenset[str] = frozenset(("added", "modified", "deleted"))

    def forbids(self, path: str, status: str) -> bool:
        covered = not self.inside or matches(path, self.inside)
        return covered and not matches(path, self.outside) and status in self.statuses


def crossings(rules: Iterable[Rule], changes: Mapping[str, str]) -> list[str]:
    """One message for each rule that `changes`, a map from path to status, violates."""
    lines = []
    for rule in rules:
        if crossed := [path for path, status in changes.items() if rule.forbids(path, status)]:
            names = ", ".join(crossed[:MOST_NAMED])
            if len(crossed) > MOST_NAMED:
                names += " and more"
            lines.append(f"the boundary “{rule.source}” is crossed by {names}")
    return lines
