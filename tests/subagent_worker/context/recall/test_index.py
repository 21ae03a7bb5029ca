"""Stored segments save time, and nothing that happens to them changes an answer."""

import asyncio
import shutil

import pytest

from events import vocabulary as v
from events.store.connection import PREFIX
from events.store.log import LogReplacedError
from events.text import Text
from subagent_worker.context.recall import storage
from subagent_worker.context.recall.index import SearchIndex
from subagent_worker.context.recall.indexer import Indexer
from subagent_worker.context.recall.segment import Segment

NO_TOOLS = frozenset()


@pytest.fixture
def indexed(monkeypatch):
    """The positions that have been indexed, by anyone."""
    positions, add = [], Segment.add

    def watched(self, entries, *rest):
        positions.extend(entry.position for entry in entries)
        add(self, entries, *rest)

    monkeypatch.setattr(Segment, "add", watched)
    return positions


async def grow(view, until, word="kiwi"):
    positions = range(view.run.position + 1, until + 1)
    await view.append(*(v.Noted("lead", Text(f"{word} n{n}")) for n in positions))


async def in_background(view, indexer=None):
    indexer = indexer or Indexer(NO_TOOLS)
    indexer.notice(view)
    await asyncio.gather(*indexer.tasks.values())


async def new_index(view, skipped=NO_TOOLS):
    index = SearchIndex(view, skipped)
    await index.catch_up()
    return index


async def assert_complete(index, first, last, word="kiwi"):
    for n in range(first, last + 1):
        assert await index.search(f"n{n}", 6000) == f"#{n} note, lead: {word} n{n}"
        assert await index.by_id(f"#{n}") == f"note:\n{word} n{n}"


def stored(view):
    return sorted(view.files.search_index.glob("*"))


async def test_a_short_run_stores_nothing_and_indexes_only_when_asked(view, indexed):
    await grow(view, 4)
    await in_background(view)
    assert indexed == []

    await assert_complete(await new_index(view), 4, 4)
    assert not view.files.search_index.exists()


@pytest.mark.parametrize(("length", "rest"), [(32, [31, 32]), (30, [])])
async def test_a_new_worker_indexes_only_the_end_of_the_log(view, indexed, length, rest):
    await grow(view, length)
    await in_background(view)
    indexed.clear()

    await assert_complete(await new_index(view), 4, length)
    assert indexed == rest


async def test_a_new_worker_reads_only_the_end_of_the_log(view, monkeypatch):
    await grow(view, 42)
    await in_background(view)
    starts, read = [], view.log.read
    monkeypatch.setattr(view.log, "read", lambda run, at: starts.append(at) or read(run, at))

    await in_background(view)
    await new_index(view)

    assert min(starts) == 30


async def test_workers_index_each_span_once_between_them(view, indexed):
    workers = [Indexer(NO_TOOLS), Indexer(NO_TOOLS)]
    for length in (6, 9, 10, 21):
        await grow(view, length)
        await asyncio.gather(*(in_background(view, each) for each in workers))

    assert indexed == list(range(1, 21))


async def test_workers_that_build_the_same_segments_at_once_leave_sound_ones(view, indexed):
    await grow(view, 20)
    await asyncio.gather(in_background(view), new_index(view), new_index(view))
    indexed.clear()

    await assert_complete(await new_index(view), 4, 20)
    assert indexed == [] and len(stored(view)) == 4


async def test_a_dead_workers_lease_only_delays_indexing(view):
    await grow(view, 11)
    indexer, lease = Indexer(NO_TOOLS), f"{PREFIX}indexing:r"
    await view.log.redis.set(lease, 1)
    await in_background(view, indexer)
    assert stored(view) == []

    await view.log.redis.delete(lease)
    await in_background(view, indexer)

    assert len(stored(view)) == 2


async def test_an_index_follows_the_log_across_spans(view):
    index = await new_index(view)
    for length in (4, 5, 6, 9, 18, 19):
        await grow(view, length)
        await asyncio.gather(index.catch_up(), index.catch_up())
        await assert_complete(index, 4, length)


def flip_a_word(path, other):
    path.write_bytes(path.read_bytes().replace(b"kiwi", b"kiwa"))


@pytest.mark.parametrize(
    "harm",
    [
        lambda path, other: path.unlink(),
        lambda path, other: path.write_bytes(b""),
        lambda path, other: path.write_bytes(path.read_bytes()[:5000]),
        lambda path, other: shutil.copy(other, path),
        flip_a_word,
    ],
    ids=["missing", "empty", "cut short", "another", "changed"],
)
async def test_a_harmed_segment_is_built_again_and_no_other(view, indexed, harm):
    await grow(view, 20)
    await in_background(view)
    files = stored(view)

    for n, path in enumerate(files):
        harm(path, files[n - 1])
        indexed.clear()
        await assert_complete(await new_index(view), 4, 20)
        await new_index(view)
        assert len(indexed) == 5


async def test_recall_works_where_nothing_can_be_stored(view):
    view.files.search_index.write_text("Not a folder")
    await grow(view, 14)
    await in_background(view)

    await assert_complete(await new_index(view), 4, 14)


async def restore(view, position):
    entries = await view.log.read("r")
    await view.log.purge("r")
    await view.log.install("r", entries[:position])


async def test_a_restored_log_finds_nothing_of_the_history_that_it_lost(view, indexed):
    await grow(view, 17)
    await in_background(view)
    await restore(view, 12)
    view = await view.latest()
    await grow(view, 17, "plum")
    indexed.clear()

    index = await new_index(view)

    await assert_complete(index, 4, 12)
    await assert_complete(index, 13, 17, "plum")
    assert min(indexed) == 11


async def test_a_restore_that_the_view_has_not_noticed_stores_nothing(view):
    await grow(view, 12)
    await restore(view, 8)

    with pytest.raises(LogReplacedError):
        await new_index(view)
    assert stored(view) == []


async def test_segments_of_another_format_or_other_tools_are_not_used(view, monkeypatch):
    await grow(view, 5)
    await new_index(view)
    await new_index(view, frozenset({"bash"}))
    monkeypatch.setattr(storage, "FORMAT", storage.FORMAT + 1)
    await new_index(view)

    assert len(stored(view)) == 3


@pytest.mark.parametrize("length", [7, 11], ids=["at the end", "in a full span"])
async def test_a_missing_blob_hides_only_its_record_and_only_while_it_is_missing(view, length):
    await grow(view, 5)
    late = "mango " * 100
    await view.append(v.Noted("lead", Text.of(late)))
    await grow(view, length)
    index = SearchIndex(view, NO_TOOLS)
    await in_background(view)
    await index.catch_up()
    await assert_complete(index, 7, length)

    name = view.blobs.keep(late).blob
    await index.catch_up()
    for each in (index, await new_index(view)):
        assert (await each.search("mango", 6000)).startswith("#6 note")

    (view.blobs.folder / name).write_text("damaged")
    assert await index.search("mango n4", 6000) == "#4 note, lead: kiwi n4"


async def test_an_id_shows_records_whole_from_any_segment(view):
    brief, details = "ＡＰＩを直す。" * 200, "住所は必須。" * 200
    await view.append(
        v.Dispatched("lead", "1-1", "sub-1", "Fix", view.blobs.keep(brief)),
        v.AgentStarted("sub-1", "subagent", "Fix", "2", "work", parent="lead"),
        v.AgentEnded("sub-1", "reported", Text("Done"), view.blobs.keep(details)),
        v.Said(Text("配送先も")),
    )
    index = await new_index(view)

    assert await index.by_id("sub-1") == f"brief:\nFix\n{brief}\n\nreport:\nDone\n\n{details}"
    assert await index.by_id("#4") == f"brief:\nFix\n{brief}"
    assert [await index.by_id(name) for name in ("#0", "#5", "#99", "sub-2")] == [""] * 4
    assert await index.search("住所", 6000) == "#6 report, sub-1: 住所は必須。"
    assert await index.search("配送", 6000) == "#7 person, the person: 配送先も"


async def test_each_of_the_persons_many_messages_is_found_and_shown_whole(view, monkeypatch):
    monkeypatch.setattr(storage, "SPAN", 100)
    said = [f"Rule R{n} is new. " + "Keep to every rule that I gave. " * 18 for n in range(250)]
    await view.append(*(v.Said(view.blobs.keep(text)) for text in said))
    index = await new_index(view)

    for n, text in enumerate(said):
        name, _, _ = (await index.search(f"R{n}", 6000)).partition(" ")
        assert await index.by_id(name) == f"person:\n{text}"


async def test_a_hidden_checks_evidence_is_neither_stored_nor_found(view):
    found = v.Found("e1", "c1", "fail", Text("It failed"), "check", hidden_evidence=Text("secret"))
    await view.append(v.ExamOpened("e1", "verdict", "0" * 40, "judge", ("c1",)), found)

    index = await new_index(view)

    assert await index.by_id("#5") == "finding:\nIt failed"
    assert await index.search("secret", 6000) == ""
    (segment,) = stored(view)
    assert b"It failed" in segment.read_bytes() and b"secret" not in segment.read_bytes()
