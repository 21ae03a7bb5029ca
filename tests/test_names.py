"""Python names may change, and must be distinct. Stored names may not change."""

import ast
from collections import Counter
from pathlib import Path

from msgspec import inspect

from events import commands
from events import vocabulary as v
from events.documents import Brief, Goal, HiddenFile, Proposal
from events.review import ChangedTest, Review
from events.spec import Spec
from events.store.home import Identity, RunFiles
from events.store.streams import Member
from subagent_worker.model.request import Prefix
from subagent_worker.model.stream import ReplyPart, StoredReply
from subagent_worker.workspace.git import Origin
from subagent_worker.workspace.layout import Layout

ROOT = Path(__file__).parents[1]
PACKAGES = ("events", "coordinator", "subagent_worker", "judge", "ops", "perennial")
STORED = {
    "entry": v.Entry,
    "spec": Spec,
    "brief": Brief,
    "goal": Goal,
    "proposal": Proposal,
    "review": Review,
    "changed_test": ChangedTest,
    "hidden_file": HiddenFile,
    "origin": Origin,
    "prefix": Prefix,
    "reply": StoredReply,
    "reply_part": ReplyPart,
    "layout": Layout,
    "home": Identity,
    "member": Member,
}


def test_no_two_classes_share_a_name():
    names = Counter(
        node.name
        for package in PACKAGES
        for path in (ROOT / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ClassDef)
    )
    assert len(names) > 200
    assert [name for name, times in names.items() if times > 1] == []


def stored_names(path, kind, above=()):
    """Every tag, field and literal value that msgspec writes for a type."""
    match kind:
        case inspect.StructType() if kind.cls not in above:
            path = f"event.{kind.tag}" if kind.tag else path
            yield path
            for field in kind.fields:
                yield from stored_names(
                    f"{path}.{field.encode_name}", field.type, (*above, kind.cls)
                )
        case inspect.UnionType():
            for each in kind.types:
                yield from stored_names(path, each, above)
        case inspect.CollectionType():
            yield from stored_names(path, kind.item_type, above)
        case inspect.DictType():
            yield from stored_names(path, kind.value_type, above)
        case inspect.LiteralType():
            yield from (f"{path}={value}" for value in kind.values)
        case _:
            yield path


def names_today():
    files = RunFiles(Path())
    places = [each for name, each in vars(files).items() if name not in ("root", "blobs", "store")]
    streams = (commands.COORDINATOR, commands.WORK, commands.JUDGE, commands.JOBS)
    return {
        *(n for key, cls in STORED.items() for n in stored_names(key, inspect.type_info(cls))),
        *(f"file.{place}" for place in [*places, files.blobs.folder]),
        *(f"stream.{stream}" for stream in streams),
    }


def test_stored_names_are_those_that_were_pinned():
    pinned = set((ROOT / "tests" / "fixtures" / "stored-names.txt").read_text().split())

    assert pinned - names_today() == set(), "Stored data has these. Keep them with `field(name=…)`."
    assert names_today() - pinned == set(), "Add these to stored-names.txt."
