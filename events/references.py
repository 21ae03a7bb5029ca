"""Finds what a log refers to, by the types of its events' fields."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, get_args, get_type_hints

from msgspec import Struct

from events.text import BlobName
from events.vocabulary import Entry
from events.vocabulary.base import Commit


def blobs(entries: Iterable[Entry]) -> set[BlobName]:
    return find(entries, BlobName)


def commits(entries: Iterable[Entry]) -> set[str]:
    return find(entries, Commit)


def find(entries: Iterable[Entry], kind: object) -> set[Any]:
    """Every value whose field is declared as `kind`, also in tuples and nested structs."""
    return {value for entry in entries for value in _values(entry.event, kind)}


def _values(struct: Struct, kind: object) -> Iterator[object]:
    for name, is_wanted in _fields(type(struct), kind).items():
        value = getattr(struct, name)
        for each in value if isinstance(value, tuple) else (value,):
            if isinstance(each, Struct):
                yield from _values(each, kind)
            elif is_wanted and each is not None:
                yield each


@cache
def _fields(struct: type, kind: object) -> dict[str, bool]:
    def mentions(hint: object) -> bool:
        return hint == kind or any(map(mentions, get_args(hint)))

    hints = get_type_hints(struct, include_extras=True)
    return {name: mentions(hint) for name, hint in hints.items()}
