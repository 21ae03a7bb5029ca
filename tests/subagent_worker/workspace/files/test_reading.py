import io
import os
import re
import socket
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from subagent_worker.refusal import Refused
from subagent_worker.workspace.files import Filesystem, page, read_file


@pytest.fixture
def read(files):
    return lambda path, **options: read_file(files, path, max_chars=1000, **options)


def test_a_page_says_how_to_go_on():
    assert page("a\nb\nc\n", offset=2, limit=1, max_chars=200) == (
        "2\tb\n[There is more. Go on with offset=3.]"
    )
    assert page("a\nb\n", offset=9, max_chars=200) == "[The text ends at offset=2.]"
    assert page("", max_chars=200) == "[Empty.]"


def test_find_ignores_case_and_sees_across_a_fold():
    assert page("one\nTwo\ntwo", find="TWO", max_chars=200) == "2\tTwo\n3\ttwo"
    found = page("x" * 1998 + "needle", find="needle", max_chars=9000)
    assert found.endswith("xne\n2 (line 1)\tedle")


@settings(deadline=None)
@given(st.lists(st.integers(0, 500), min_size=1, max_size=8), st.integers(100, 400))
def test_every_character_is_reached_and_no_page_is_too_long(lengths, max_chars):
    text = "".join("x" * length + "\n" for length in lengths)
    offset, seen = 1, 0
    while offset:
        shown = page(text, offset=offset, max_chars=max_chars)
        assert len(shown) <= max_chars
        seen += shown.count("x")
        more = re.search(r"offset=(\d+)\.\]$", shown)
        offset = more and int(more[1])
    assert seen == sum(lengths)


def test_a_huge_line_is_not_loaded_whole(work, read):
    (work / "big").write_bytes(b"x" * 20_000_000 + b" needle")
    tracemalloc.start()
    found = read(work / "big", find="needle")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found.endswith("needle")
    assert peak < 2_000_000


@pytest.mark.parametrize(
    ("data", "shown"),
    [
        ("é\r\n".encode("utf-8-sig"), "1\té"),
        ("é\r\n".encode("utf-16"), "1\té"),
        ("café\n".encode("latin-1"), "1\tcafé"),
        ('print("こんにちは")\n'.encode("shift_jis"), '1\tprint("こんにちは")'),
        ("BM25 é\n".encode(), "1\tBM25 é"),  # It begins as a bitmap does.
        (b"\x1b[31mred\x1b[0m\n", "1\t\x1b[31mred\x1b[0m"),
    ],
)
def test_encodings(work, read, data, shown):
    (work / "file").write_bytes(data)
    assert read(work / "file") == shown


def test_a_folder_is_listed(work, read):
    (work / "b").mkdir()
    (work / os.fsdecode(b"a\xff")).touch()
    assert read(work) == "1\ta\ufffd\n2\tb/"


def test_a_picture_is_known_by_content_and_scaled(work, read):
    Image.new("P", (2500, 1000)).save(work / "picture.txt", "GIF")
    picture = read(work / "picture.txt")
    image = Image.open(io.BytesIO(picture.data))
    assert (picture.media_type, image.format, image.size) == ("image/png", "PNG", (1568, 627))
    (work / "text.png").write_text("words")
    assert read(work / "text.png") == "1\twords"


def test_a_noisy_picture_fits_the_api(work, read):
    Image.frombytes("RGB", (1200, 1200), os.urandom(1200 * 1200 * 3)).save(work / "noise.png")
    picture = read(work / "noise.png")
    assert (picture.media_type, len(picture.data) < 3_500_000) == ("image/jpeg", True)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("../log", "hidden"),
        ("link", "hidden"),
        ("../absent", "hidden"),
        ("/proc/self/status", "kernel"),
        ("/dev/zero", "kernel"),
        ("fifo", "pipe"),
        ("socket", "socket"),
        ("loop", "loops"),
        ("absent", "does not exist"),
        ("binary", "binary"),
        ("binary/below", "not a folder"),
        ("cut.png", "damaged"),
        ("nul\0", "not a valid path"),
        ("n" * 300, "too long"),
    ],
)
def test_refusals(work, read, monkeypatch, name, reason):
    monkeypatch.chdir(work)
    Path("../log").write_text("private")
    Path("link").symlink_to("../log")
    Path("loop").symlink_to("loop")
    Path("binary").write_bytes(b"\0\1")
    Image.new("RGB", (99, 99)).save("cut.png")
    os.truncate("cut.png", 50)
    os.mkfifo("fifo")
    socket.create_server("socket", family=socket.AF_UNIX).close()
    with pytest.raises(Refused, match=reason):
        read(work / name)


@pytest.mark.parametrize(("swapped", "target"), [("folder", ".."), ("folder/log", "../../log")])
def test_a_symlink_swapped_in_after_the_check_is_refused(work, read, monkeypatch, swapped, target):
    (work.parent / "log").write_text("private")
    (work / "folder").mkdir()
    (work / "folder/log").touch()
    check = Filesystem.readable_path

    def check_then_swap(*arguments):
        path = check(*arguments)
        (work / swapped).rename(work / "moved")
        (work / swapped).symlink_to(target)
        return path

    monkeypatch.setattr(Filesystem, "readable_path", check_then_swap)
    with pytest.raises(Refused):
        read(work / "folder/log")
    assert (work / "folder/log").read_text() == "private"
