"""What a log points to: blobs, commits, and names that become paths and keys."""

from collections.abc import Iterable, Iterator

from msgspec import structs

from events import vocabulary as v
from events.text import Text

_BLOBS = frozenset(("spec", "brief", "goal", "prefix", "opening", "reply", "spill"))
_COMMITS = frozenset(("base", "commit", "work", "files"))
_NAMES = frozenset(
    ("agent", "child", "parent", "to", "role", "seat", "exam", "subject", "call", "job", "question")
)


def blobs(entries: Iterable[v.Entry]) -> set[str]:
    found = set()
    for event, field, value in _fields(entries):
        if isinstance(value, Text):
            found.update([value.blob] if value.blob else [])
        elif field in _BLOBS or (field == "result" and isinstance(event, v.ToolFinished)):
            found.add(str(value))
    return found


def commits(entries: Iterable[v.Entry]) -> set[str]:
    return {str(value) for _, field, value in _fields(entries) if field in _COMMITS}


def names(entries: Iterable[v.Entry]) -> set[str]:
    return {str(value) for _, field, value in _fields(entries) if field in _NAMES}


def streams(entries: Iterable[v.Entry]) -> set[str]:
    return {str(value) for _, field, value in _fields(entries) if field == "stream"}


def _fields(entries: Iterable[v.Entry]) -> Iterator[tuple[v.Event, str, object]]:
    for entry in entries:
        for field, value in structs.asdict(entry.event).items():
            if value is not None:
                yield entry.event, field, value
