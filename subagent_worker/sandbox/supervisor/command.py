"""Tracks one command, from its start until its last process has closed the output pipe."""

import os
import socket
import time
from contextlib import suppress

from . import processes, records
from .launcher import Launcher
from .messages import CommandConfig
from .output import OutputRecorder

_PIPE_BYTES = 1 << 20  # The largest capacity of a pipe.
# The result of a faster command is not synced here, since the worker is about to store it durably.
# After a power cut in between, the command counts as lost.
_QUICK_SECONDS = 0.25


class RunningCommand:
    def __init__(self, config: CommandConfig, launcher: Launcher, waiter: socket.socket) -> None:
        """Start the command. `waiter` is closed once there is an outcome, to wake the worker."""
        self.config, self._waiter = config, waiter
        self._output = OutputRecorder(config["directory"], config["kept_bytes"], config["secrets"])
        self._began = time.monotonic()  # This clock stands still while the machine sleeps.
        self._ending = "exited"
        self._unrecorded = b""
        self.is_running = self.is_printing = True
        self.stream, stream_end = os.pipe()
        os.set_blocking(self.stream, False)
        # Importing `tempfile` would add a fifth to the start of each sandbox.
        with open(self._path("script"), "w+b", opener=records.open_private) as script:
            os.unlink(script.name)
            script.write(config["command"].encode(errors="replace"))
            script.seek(0)
            self.shell = launcher.start(config, script.fileno(), stream_end)
        os.close(stream_end)

    @property
    def is_over(self) -> bool:
        return not (self.is_running or self.is_printing or self._unrecorded)

    def read(self) -> None:
        """Read the available output without blocking, since a child may keep the pipe open."""
        if not self.is_printing:
            return
        try:
            chunk = os.read(self.stream, _PIPE_BYTES)
        except BlockingIOError:
            return
        self._output.add(chunk, last=not chunk)
        if self._output.received > self.config["output_bytes"]:
            self.end("too_much_output")
            chunk = b""  # Closing the pipe ends whatever still prints.
        self.is_printing = bool(chunk)

    def end(self, ending: str, note: str = "") -> None:
        """Kill the shell and its descendants. `exited` then records the outcome."""
        if self.is_running and self._ending == "exited":
            self._ending = ending
            processes.end_tree(self.shell)
            self._output.add(note.encode())

    def exited(self, status: int | None) -> None:
        self.is_running = False
        self.read()
        self.read()  # Reaching EOF flushes output that was held back as a possible secret.
        shown = status if self._ending == "exited" else None
        seconds = time.monotonic() - self._began
        self._unrecorded = records.outcome_record(self._ending, shown, seconds, self._output.stored)
        self._record()

    def watch(self) -> None:
        """Retry an unwritten outcome, or enforce a stop request or the time limit."""
        if self._unrecorded:
            self._record()
        elif self.is_running and records.is_stopped(self.config["directory"]):
            self.end("stopped")
        elif time.monotonic() - self._began >= self.config["seconds"]:
            self.end("timed_out")

    def heartbeat(self, count: int) -> None:
        with suppress(OSError):  # A full disk must not end the command.
            if self.is_running:
                records.replace(self._path(records.HEARTBEAT), b"%d" % count)
            self._output.save()

    def close(self) -> None:
        self.heartbeat(0)
        self._output.close()
        os.close(self.stream)

    def _record(self) -> None:
        outcome = self._path(records.OUTCOME)
        try:
            if os.path.exists(self._path(records.CLAIM)) and not os.path.exists(outcome):
                durable = time.monotonic() - self._began > _QUICK_SECONDS
                self._output.save(durable=durable)
                records.replace(outcome, self._unrecorded, durable=durable)
        except OSError:  # Keep the result in memory until the disk has room for it.
            return
        self._unrecorded = b""
        self._waiter.close()

    def _path(self, name: str) -> str:
        return f"{self.config['directory']}/{name}"
