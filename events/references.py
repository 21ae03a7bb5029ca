"""Finds what entries or events refer to, by the types of their fields."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, get_args, get_type_hints

from msgspec import Struct

from events.text import BlobName
from events.vocabulary import Entry, Event
from events.vocabulary.base import Commit

Referrer = Entry | Event


def blobs(entries: Iterable[Referrer]) -> set[BlobName]:
    return find(entries, BlobName)


def commits(entries: Iterable[Referrer]) -> set[str]:
    return find(entries, Commit)


def find(entries: Iterable[Referrer], kind: object) -> set[Any]:
    """Every value whose field is declared as `kind`, also in tuples and nested structs."""
    return {value for entry in entries for value in _values(entry, kind)}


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
    """The fields that are worth a look, and whether each is itself of this kind."""

    def mentions(hint: object) -> bool:
        return hint == kind or any(map(mentions, get_args(hint)))

    def nests(hint: object) -> bool:
        is_struct = isinstance(hint, type) and issubclass(hint, Struct)
        return is_struct or any(map(nests, get_args(hint)))

    hints = get_type_hints(struct, include_extras=True)
    return {name: mentions(hint) for name, hint in hints.items() if mentions(hint) or nests(hint)}
