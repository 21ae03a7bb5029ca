"""Starts a process inside a host, forked from the spare that has done the imports."""

import os
import signal
import sys
import tempfile
import traceback
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import log_to, spare
from events.store import home
from subagent_worker.sandbox.supervisor import libc

_PR_SET_DUMPABLE = 4
_NAMESPACES = 0x6C020000  # CLONE_NEWNET, NEWPID, NEWIPC, NEWUTS and NEWNS.


class Login(NamedTuple):
    """Where and as whom a process runs. `init` is the id of the host's process 1."""

    init: int
    uid: int
    directory: Path
    environment: dict
    log_file: Path


class HostProcess:
    """Like a `multiprocessing.Process`. `pid` is its id outside the host."""

    def __init__(self, name, login, function, *arguments):
        self.name = name
        self._replies, replies = spare.Pipe(duplex=False)
        # Only a process's children enter a PID namespace, so a parent stays outside and waits.
        self._parent = spare.Process(
            target=_enter, args=(login, replies, function, arguments), daemon=True
        )
        with replies:
            self._parent.start()
        self.pid = self._receive()

    @property
    def exitcode(self):
        return self._parent.exitcode

    def is_alive(self):
        return self._parent.is_alive()

    def kill(self):
        if self.is_alive():
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)

    def join(self):
        self._parent.join()

    def result(self):
        """Wait for the function to return, and return the same."""
        result = self._receive()
        self.join()
        return result

    def _receive(self):
        try:
            reply = self._replies.recv()
        except EOFError:
            raise RuntimeError(f"{self.name} died in its host. See the cluster's log.") from None
        if isinstance(reply, _Failure):
            raise RuntimeError(f"{self.name} failed in its host:\n{reply.traceback}")
        return reply


class _Failure(NamedTuple):
    traceback: str


def _enter(login, replies, function, arguments):
    log_to(login.log_file)
    libc.call("setns", os.pidfd_open(login.init), _NAMESPACES)
    may_start, starter = os.pipe()
    if child := os.fork():
        replies.send(child)
        replies.close()
        os.close(starter)
        _exit_as(child)
    os.close(starter)
    os.read(may_start, 1)  # Or its result could overtake its pid.
    try:
        _log_in(login)
        replies.send(function(*arguments))
    except Exception:
        traceback.print_exc()
        replies.send(_Failure(traceback.format_exc()))
        sys.exit(1)


def _exit_as(child):
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if code < 0:
        with suppress(OSError):  # SIGKILL has no handler to remove.
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code)


def _log_in(login):
    os.setsid()
    os.setgroups([])
    os.setgid(login.uid)
    os.setuid(login.uid)
    libc.prctl(_PR_SET_DUMPABLE, 1)  # As after an exec, so that it owns its files in /proc.
    os.chdir(login.directory)
    os.environ.clear()
    os.environ.update(login.environment)
    _forget_root()


def _forget_root():
    """The spare imported perennial as root, and remembers two of root's folders."""
    tempfile.tempdir = None
    roots, own = home.RUNTIME, home.RUNTIME.with_name(f"perennial-{os.getuid()}")
    for module in list(sys.modules.values()):
        if getattr(module, "__dict__", {}).get("RUNTIME") is roots:
            module.RUNTIME = own
