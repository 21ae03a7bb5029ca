"""Blobs on a real disk."""

import errno
import os

import pytest

from events.store.blobs import Blobs, DamagedBlobError, MissingBlobError


def test_a_blob_is_checked_when_read(tmp_path):
    blobs = Blobs(tmp_path)
    name = blobs.put(b"content")
    (tmp_path / name).write_bytes(b"altered")

    with pytest.raises(DamagedBlobError):
        blobs.get(name)
    with pytest.raises(MissingBlobError):
        blobs.get(f"../{tmp_path.name}/{name}")


def test_a_full_disk_leaves_no_blob_behind(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        Blobs(tmp_path).put(b"content")

    assert list(tmp_path.iterdir()) == []
