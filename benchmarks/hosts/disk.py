"""A host's disk: an ext4 image on a loop device."""

import fcntl
import os
import struct

from benchmarks.hosts.tools import run
from tests.support.machine import wait_for

# From linux/ext4.h.
_EXT4_IOC_SHUTDOWN = 0x8004587D
_NO_LOG_FLUSH = struct.pack("I", 2)


class Disk:
    """While it is mounted, the benchmark sees its files under `root`. The image is sparse."""

    def __init__(self, folder, megabytes, owner):
        self.root, self._image = folder / "disk", folder / "disk.img"
        self.megabytes = megabytes
        self.root.mkdir()
        options = f"root_owner={owner}:{owner},lazy_journal_init=1"
        run("mkfs.ext4", "-q", "-m", 0, "-E", options, self._image, f"{megabytes}M")

    def mount(self):
        run("mount", "-o", "loop,noinit_itable", self._image, self.root)

    def unmount(self):
        if self._is_attached():
            run("umount", self.root)
            # Until the last namespace lets go, mounting again would revive the page cache.
            wait_for(lambda: not self._is_attached(), "the loop device to be released")

    def lose_power(self):
        """Let nothing more reach the image. The next mount replays the journal."""
        folder = os.open(self.root, os.O_RDONLY)
        try:
            fcntl.ioctl(folder, _EXT4_IOC_SHUTDOWN, _NO_LOG_FLUSH)
        finally:
            os.close(folder)

    def _is_attached(self):
        return bool(run("losetup", "--associated", self._image))
