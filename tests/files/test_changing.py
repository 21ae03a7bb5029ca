import errno
import os
import tempfile
from pathlib import Path

import pytest

from subagent_worker.files import FileRefused, discard, land, plan_edit, plan_write, stage


@pytest.fixture(params=["near", "on another device"])
def any_desk(request, desk):
    if request.param == "near":
        yield desk
        return
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        far = Path(folder, "desk")
        far.mkdir()
        assert far.stat().st_dev != desk.stat().st_dev
        yield far


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a\nb\nc\n", b"x\ny\nc\n"),
        (b"a\r\nb\r\nc", b"x\r\ny\r\nc"),
        (b"a\r\nb\r\nc\nd\r\n", b"x\r\ny\r\nc\nd\r\n"),
        (b"\xef\xbb\xbfa\nb\n", b"\xef\xbb\xbfx\ny\n"),
        ("\ufeffa\nb".encode("utf-16-be"), "\ufeffx\ny".encode("utf-16-be")),
        (b"a\nb\n\xe9\n", b"x\ny\n\xe9\n"),
        (b"a\nb\n\xc3\xa9\xff", b"x\ny\n\xc3\xa9\xff"),
    ],
)
def test_an_edit_keeps_all_other_bytes(work, walls, before, after):
    (work / "file").write_bytes(before)
    assert plan_edit(work / "file", "a\nb", "x\ny", walls).data == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"\xef\xbb\xbfa\r\n", b"\xef\xbb\xbf\xc3\xa9\r\nb\r\n"),
        (b"\xe8\n", b"\xe9\nb\n"),
        (b"\0\r\n", b"\xc3\xa9\nb"),
    ],
)
def test_a_write_spells_text_as_the_old_file_did(work, walls, before, after):
    (work / "file").write_bytes(before)
    assert plan_write(work / "file", "é\nb", walls).data == after


def test_every_occurrence_is_replaced_literally(work, walls):
    (work / "file").write_text("\na.a.\n")
    change = plan_edit(work / "file", "a.", r"\1", walls, every=True)
    assert (change.data, "2 places, from line 2" in change.summary) == (b"\n\\1\\1\n", True)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("def two():\n  return 2", "", r"nearest match is:\n3\tdef two\(\):\n4\t    return 2"),
        ("return", "", r"(?s)occurs 2 times.*2\t    return 1\n4\t    return 2"),
        ("##", "", "occurs 2 times"),
        ("@@@@@@", "", "Nothing in it comes close"),
        ("", "x", "empty"),
        ("one", "one", "the same"),
        ("one", "\u2603", "latin-1"),
    ],
)
def test_a_bad_edit_says_what_to_do(work, walls, old, new, reason):
    (work / "file").write_bytes(b"def one():\n    return 1\ndef two():\n    return 2\n### \xe9\n")
    with pytest.raises(FileRefused, match=reason):
        plan_edit(work / "file", old, new, walls)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("../../outside", "--allow-write"),
        ("dangling", "--allow-write"),
        ("../log", "hidden"),
        (".", "is a folder"),
        ("fifo", "pipe"),
        ("fifo/below", "not a folder"),
    ],
)
def test_a_write_is_refused(work, walls, name, reason):
    (work / "dangling").symlink_to("../../outside")
    os.mkfifo(work / "fifo")
    with pytest.raises(FileRefused, match=reason):
        plan_write(work / name, "x", walls)


def test_a_change_lands_once_and_makes_its_folders(work, walls, any_desk):
    change = plan_write(work / "a/b/file", "new", walls)
    stage(change, any_desk, "1")
    stage(change, any_desk, "1")
    assert not change.path.exists()
    land(change.path, any_desk, "1")
    assert change.path.read_text() == "new"
    change.path.write_text("later")
    land(change.path, any_desk, "1")
    assert [path.read_text() for path in change.path.parent.iterdir()] == ["later"]


def test_an_edit_through_a_symlink_keeps_the_link_and_the_mode(work, walls, any_desk):
    (work / "script").write_text("old\n")
    (work / "script").chmod(0o750)
    (work / "link").symlink_to("script")
    change = plan_edit(work / "link", "old\n", "new", walls)
    stage(change, any_desk, "1")
    land(change.path, any_desk, "1")
    assert (work / "link").is_symlink()
    assert ((work / "link").read_text(), change.path.stat().st_mode & 0o777) == ("new\n", 0o750)


def test_only_the_worker_that_has_the_desk_can_land(work, walls, any_desk):
    change = plan_write(work / "file", "new", walls)
    stage(change, any_desk, "1")
    successor = any_desk.rename(any_desk.with_name("successor"))
    land(change.path, any_desk, "1")
    discard(change.path, any_desk, "1")
    with pytest.raises(FileNotFoundError):
        stage(change, any_desk, "2")
    assert (change.path.exists(), any_desk.exists()) == (False, False)
    land(change.path, successor, "1")
    assert change.path.read_text() == "new"


def test_a_discarded_change_leaves_nothing(work, walls, any_desk):
    change = plan_write(work / "file", "new", walls)
    stage(change, any_desk, "1")
    discard(change.path, any_desk, "1")
    land(change.path, any_desk, "1")
    assert [*work.iterdir(), *any_desk.iterdir()] == []


@pytest.mark.parametrize("name", ["file", "a/b/new"])
def test_a_full_disk_keeps_the_old_file_and_leaves_nothing(
    work, walls, any_desk, monkeypatch, name
):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (work / "file").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        stage(plan_write(work / name, "new", walls), any_desk, "1")
    assert [path.read_text() for path in (*work.iterdir(), *any_desk.iterdir())] == ["old"]


def test_a_folder_swapped_for_a_symlink_before_landing_is_refused(work, walls, any_desk, tmp_path):
    (work / "folder").mkdir()
    change = plan_write(work / "folder/file", "new", walls)
    stage(change, any_desk, "1")
    (work / "folder").rename(tmp_path / "outside")
    (work / "folder").symlink_to(tmp_path / "outside")
    with pytest.raises(FileRefused):
        land(change.path, any_desk, "1")
    assert not (tmp_path / "outside/file").exists()
