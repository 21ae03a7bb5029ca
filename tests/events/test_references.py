"""Export and fork find what a log points to by the types of its fields."""

from typing import get_args

from events import references
from events import vocabulary as v
from events.text import BlobName, Text
from events.vocabulary.base import BaseEvent, Commit, Id


class Photographed(BaseEvent, frozen=True, tag="photographed"):
    agent: Id
    caption: str
    image: BlobName
    earlier: tuple[BlobName, ...]
    thumbnail: BlobName | None
    notes: tuple[Text, ...]
    of: Commit


def test_a_new_event_needs_no_further_change():
    notes = (Text("short"), Text("long…", "note"))
    event = Photographed("lead", "caption", "image", ("one", "two"), None, notes, "commit")
    entries = [v.Entry(1, 0.0, None, event)]

    assert references.blobs(entries) == {"image", "one", "two", "note"}
    assert references.commits(entries) == {"commit"}
    assert references.find(entries, Id) == {"lead"}


def test_every_event_class_is_in_the_union_that_logs_are_read_with():
    def subclasses(cls):
        return {each for child in cls.__subclasses__() for each in {child, *subclasses(child)}}

    defined = {each for each in subclasses(BaseEvent) if each.__module__.startswith("events.")}
    assert defined - {v.RoutineEvent} == set(get_args(v.Event))
