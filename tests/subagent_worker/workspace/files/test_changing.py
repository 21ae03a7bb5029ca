import errno
import os

import pytest

from events.decoding import SAMPLE_BYTES
from subagent_worker.refusal import Refused
from subagent_worker.workspace.files import (
    move_from_fence,
    move_into_place,
    plan_edit,
    plan_write,
    stage,
)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a\nb\nc\n", b"x\ny\nc\n"),
        (b"a\r\nb\r\nc", b"x\r\ny\r\nc"),
        (b"a\r\nb\r\nc\nd\r\n", b"x\r\ny\r\nc\nd\r\n"),
        (b"\xef\xbb\xbfa\nb\n", b"\xef\xbb\xbfx\ny\n"),
        ("\ufeffa\nb".encode("utf-16-be"), "\ufeffx\ny".encode("utf-16-be")),
        (b"a\nb\n\xe9\n", b"x\ny\n\xe9\n"),
    ],
)
def test_an_edit_keeps_all_other_bytes(work, files, before, after):
    (work / "file").write_bytes(before)
    assert plan_edit(files, work / "file", "a\nb", "x\ny").data == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"\xef\xbb\xbfa\r\n", b"\xef\xbb\xbf\xc3\xa9\r\nb\r\n"),
        ("Le thé et la crème sont déjà prêts.\n".encode("cp1252"), b"\xe9\nb\n"),
        (b"\0\r\n", b"\xc3\xa9\nb"),
    ],
)
def test_a_write_spells_text_as_the_old_file_did(work, files, before, after):
    (work / "file").write_bytes(before)
    assert plan_write(files, work / "file", "é\nb").data == after


def test_every_occurrence_is_replaced_literally(work, files):
    (work / "file").write_text("\na.a.\n")
    change = plan_edit(files, work / "file", "a.", r"\1", every=True)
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
        ("one", "\u2603", "encoding, .*, has no"),
    ],
)
def test_a_bad_edit_says_what_to_do(work, files, old, new, reason):
    (work / "file").write_bytes(b"def one():\n    return 1\ndef two():\n    return 2\n### \xe9\n")
    with pytest.raises(Refused, match=reason):
        plan_edit(files, work / "file", old, new)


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
def test_a_write_is_refused(work, files, name, reason):
    (work / "dangling").symlink_to("../../outside")
    os.mkfifo(work / "fifo")
    with pytest.raises(Refused, match=reason):
        plan_write(files, work / name, "x")


def test_a_change_lands_once_and_makes_its_folders(work, files):
    change = plan_write(files, work / "a/b/file", "new")
    stage(files, change, "1", claim=1)
    stage(files, change, "1", claim=1)
    assert not change.path.exists()
    move_into_place(files, change.path, "1.1")
    assert change.path.read_text() == "new"
    change.path.write_text("later")
    move_into_place(files, change.path, "1.1")
    assert [path.read_text() for path in change.path.parent.iterdir()] == ["later"]


def test_an_edit_through_a_symlink_keeps_the_link_and_the_mode(work, files):
    (work / "script").write_text("old\n")
    (work / "script").chmod(0o750)
    (work / "link").symlink_to("script")
    change = plan_edit(files, work / "link", "old\n", "new")
    stage(files, change, "1", claim=1)
    move_into_place(files, change.path, "1.1")
    assert (work / "link").is_symlink()
    assert ((work / "link").read_text(), change.path.stat().st_mode & 0o777) == ("new\n", 0o750)


def test_a_worker_that_lost_its_claim_cannot_disturb_its_successors_draft(work, files):
    stage(files, plan_write(files, work / "file", "crashed"), "1", claim=4)
    recorded = stage(files, plan_write(files, work / "file", "new"), "1", claim=6)
    stage(files, plan_write(files, work / "file", "thawed"), "1", claim=5)
    move_into_place(files, work / "file", recorded)
    assert sorted(path.read_text() for path in work.iterdir()) == ["new", "thawed"]
    assert (work / "file").read_text() == "new"


def test_a_file_that_the_first_release_staged_in_its_fence_folder_lands(work, tmp_path):
    (tmp_path / "7-1").write_text("new")
    for _ in range(2):
        move_from_fence(tmp_path / "7-1", work / "folder/file")
    assert (work / "folder/file").read_text() == "new"


@pytest.mark.parametrize("name", ["file", "a/b/new"])
def test_a_full_disk_keeps_the_old_file_and_leaves_nothing(work, files, monkeypatch, name):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (work / "file").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        stage(files, plan_write(files, work / name, "new"), "1", claim=1)
    assert [path.read_text() for path in work.iterdir()] == ["old"]


def test_a_folder_swapped_for_a_symlink_before_landing_is_refused(work, files, tmp_path):
    (work / "folder").mkdir()
    change = plan_write(files, work / "folder/file", "new")
    stage(files, change, "1", claim=1)
    (work / "folder").rename(tmp_path / "outside")
    (work / "folder").symlink_to(tmp_path / "outside")
    with pytest.raises(Refused):
        move_into_place(files, change.path, "1.1")
    assert not (tmp_path / "outside/file").exists()


@pytest.mark.parametrize(
    ("codec", "comment", "old", "new"),
    [
        ("shift_jis", "合計金額を計算する関数です。税込みの価格を返します。", "税込み", "税抜き"),
        ("gbk", "这个函数计算订单的总价，并且返回含税的价格。", "含税", "不含税"),  # noqa: RUF001
        ("cp1251", "Функция считает общую сумму заказа.", "общую", "полную"),
        ("cp1252", "Die Größe wird für jede Änderung geprüft.", "Größe", "Länge"),
        ("utf-8", "Plain words only.", "Plain", "日本語の"),
    ],
)
def test_an_edit_keeps_the_files_encoding(work, files, codec, comment, old, new):
    text = f"# {comment}\ndef total(order):\n    return order.sum\n"
    (work / "file.py").write_bytes(text.encode(codec))
    assert plan_edit(files, work / "file.py", old, new).data == text.replace(old, new).encode(codec)


def test_an_edit_that_would_lose_a_byte_is_refused(work, files):
    text = "# 合計金額を計算する関数です。税込みの価格を返します。one ".encode("cp932")
    (work / "file").write_bytes(text + b"\xed\x40\x87\x90\n")  # Each has a second spelling.
    with pytest.raises(Refused, match="would not keep"):
        plan_edit(files, work / "file", "one", "1")


def test_a_character_across_the_end_of_the_sample_does_not_change_the_encoding(work, files):
    text = "a" * (SAMPLE_BYTES - 1) + "ééé\n"
    (work / "file").write_text(text)
    assert plan_edit(files, work / "file", "\n", "è\n").data == f"{text[:-1]}è\n".encode()
