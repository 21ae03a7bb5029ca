"""Creates the sandbox's namespaces with bubblewrap, and lets other processes join them."""

import fcntl
import json
import os
import subprocess

from . import libc

# From linux/sched.h, nsfs.h and mount.h.
_MOUNTS, _IPC, _USERS, _PROCESSES, _NETWORK = 1 << 17, 1 << 27, 1 << 28, 1 << 29, 1 << 30
# In joining order. The inner user namespace is last, as it has no rights over the others.
_KINDS = {"mnt": _MOUNTS, "ipc": _IPC, "pid": _PROCESSES, "net": _NETWORK, "user": _USERS}
_NS_GET_USERNS = 0xB701
_MS_BIND = 4096

# The init process only waits. With SIGCHLD ignored, the kernel reaps the orphans that it inherits.
_HOLD = ("bash", "-c", "trap '' CHLD; echo; exec cat")


class Namespaces:
    def __init__(self, bubblewrap: list[str], hidden: list[str]) -> None:
        program, *options = bubblewrap
        info, info_end = os.pipe()
        self._holder = subprocess.Popen(
            [program, "--info-fd", str(info_end), *options, *_HOLD],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=[info_end],
            env={"PATH": os.environ["PATH"]},
        )
        os.close(info_end)
        line = _await_line(self._holder)
        with open(info, "rb", buffering=0) as stream:
            reported = stream.read(4096)
        if not reported:
            raise OSError(line or "it made no namespace")
        self._init_pid = json.loads(reported)["child-pid"]
        self.helpers = {self._holder.pid, self._init_pid}
        self.root = os.open(f"/proc/{self._init_pid}/root", os.O_PATH | os.O_DIRECTORY)
        self._files = {
            kind: os.open(f"/proc/{self._init_pid}/ns/{name}", os.O_RDONLY)
            for name, kind in _KINDS.items()
            if os.readlink(f"/proc/{self._init_pid}/ns/{name}")
            != os.readlink(f"/proc/self/ns/{name}")
        }
        # For an ordinary user, bubblewrap nests a second user namespace inside this one.
        self._owner = fcntl.ioctl(self._files[_MOUNTS], _NS_GET_USERNS)
        self._hiding_inodes = {path: self._inode_at(path) for path in hidden}

    def join(self) -> None:
        """Enter the namespaces. The PID namespace applies only to children forked later."""
        libc.call("setns", self._owner, _USERS)
        for kind, file in self._files.items():
            if kind != _USERS or not os.path.sameopenfile(file, self._owner):
                libc.call("setns", file, kind)

    def connect(self, pasta: list[str]) -> None:
        """Start pasta, which connects the network namespace to the outside."""
        places = ["--userns", "/proc/self/fd/0", "--netns", f"/proc/{self._init_pid}/ns/net"]
        self._pasta = subprocess.Popen(
            [*pasta, *places, "--foreground", "--pid", "/dev/stdout"],
            stdin=self._owner,  # pasta closes every other descriptor as it starts.
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        self.helpers.add(self._pasta.pid)
        _await_line(self._pasta)

    def hide(self, hidden: list[str]) -> None:
        """Hide those paths that the person has created or replaced since the sandbox started."""
        for path in filter(os.path.lexists, hidden):
            if self._inode_at(path) not in (None, self._hiding_inodes.get(path)):
                if not (helper := os.fork()):
                    os._exit(self._mount_over(path))
                if os.waitpid(helper, 0)[1]:
                    raise OSError(f"{path} could not be hidden")
                self._hiding_inodes[path] = self._inode_at(path)

    def _inode_at(self, path: str) -> tuple[int, int] | None:
        try:
            status = os.stat(f".{path}", dir_fd=self.root, follow_symlinks=False)
        except OSError:
            return None
        return status.st_dev, status.st_ino

    def _mount_over(self, path: str) -> int:
        try:
            libc.call("setns", self._owner, _USERS)
            libc.call("setns", self._files[_MOUNTS], _MOUNTS)
            if os.path.isdir(path):
                libc.call("mount", b"tmpfs", os.fsencode(path), b"tmpfs", 0, None)
            else:
                libc.call("mount", b"/dev/null", os.fsencode(path), None, _MS_BIND, None)
        except OSError:
            return 1
        return 0


def _await_line(process: subprocess.Popen[bytes]) -> str:
    """Wait for the line that a helper prints when ready. If it exits, raise its error output."""
    assert process.stdout and process.stderr
    if not (line := process.stdout.readline()):
        said = " ".join(process.stderr.read().decode(errors="replace").split())
        raise OSError(said or "a helper program exited without a message")
    process.stderr.close()
    return line.decode(errors="replace").strip()
