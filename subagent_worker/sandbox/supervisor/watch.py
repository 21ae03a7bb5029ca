"""Follows a command from its start until its last process has ended."""

import _thread
import os
import select
import time

from . import processes, records
from .output import Output
from .start import start

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .order import Order

    Verdict = tuple[str, int | None]  # An ending and an exit status.

_TICK_SECONDS = 0.1
_TICKS_PER_CENSUS = 3
_TICKS_PER_HEARTBEAT = 10
_PIPE_BYTES = 1 << 20  # The most that a pipe holds.
_SIGNALLED = 128


class Watch:
    def __init__(self, order: "Order") -> None:
        self._order = order
        self._output = Output(order["kept_bytes"], order["secrets"])
        self._began = time.monotonic()  # This clock stands still while the machine sleeps.
        self._has_exited = False
        self._ticks = 0
        self._next_tick = self._began + _TICK_SECONDS
        self._shell, self._stream = start(order)
        self._exits, exits_end = os.pipe()
        self._open = [self._stream, self._exits]
        _thread.start_new_thread(_reap_all, (self._shell, exits_end))

    def run(self) -> None:
        ending, status = self._follow(deadline=self._began + self._order["seconds"])
        if self._has_exited and self._order["keep_children"]:
            self._drain()
            self._record(ending, status, keeping=True)
            self._follow(deadline=float("inf"))
            self._end()
            self._output.save(durable=True)
            os.unlink(records.KEEPING)
        else:
            self._end()
            self._record(ending, status, keeping=False)

    def _follow(self, deadline: float) -> "Verdict":
        """Until the shell exits or, if it already has, until its last child does."""
        while True:
            wait = max(0.0, min(self._next_tick, deadline) - time.monotonic())
            ready, _, _ = select.select(self._open, [], [], wait)
            if self._stream in ready:
                self._read()
            if self._output.received > self._order["output_bytes"]:
                return "too_much_output", None
            if self._exits in ready:
                self._has_exited = True
                status = os.read(self._exits, 1)
                return "exited", status[0] if status else None
            if time.monotonic() >= deadline:
                return "timed_out", None
            if time.monotonic() >= self._next_tick and (verdict := self._tick()):
                return verdict

    def _tick(self) -> "Verdict | None":
        self._ticks += 1
        self._next_tick = time.monotonic() + _TICK_SECONDS
        if os.path.exists(records.STOP) or not os.path.exists(records.CLAIM):
            return "stopped", None
        if self._ticks % _TICKS_PER_CENSUS == 0 and (excess := self._excess()):
            self._output.add(f"\n[Killed: the command used more than {excess}.]\n".encode())
            return "exited", _SIGNALLED + processes.SIGKILL
        if self._ticks % _TICKS_PER_HEARTBEAT == 1:
            try:
                records.replace(records.HEARTBEAT, b"%d" % self._ticks)
                self._output.save()
            except OSError:  # A full disk is no reason to lose the command.
                pass
        return None

    def _excess(self) -> str:
        """The limit that the command's processes are over, if any."""
        tree = processes.descendants()
        if len(tree) > self._order["processes"]:
            return f"{self._order['processes']} processes"
        if processes.memory_of(tree) > self._order["memory_bytes"]:
            return f"{self._order['memory_bytes'] >> 20} MiB of memory"
        return ""

    def _read(self) -> None:
        if chunk := os.read(self._stream, _PIPE_BYTES):
            self._output.add(chunk)
        else:
            self._open.remove(self._stream)

    def _drain(self) -> None:
        """Take what is in the pipe now. A child may hold it open for ever."""
        if self._stream in select.select(self._open, [], [], 0)[0]:
            self._read()

    def _end(self) -> None:
        processes.end_descendants(group=self._shell)
        self._drain()
        self._output.add(b"", last=True)

    def _record(self, ending: str, status: int | None, *, keeping: bool) -> None:
        """The outcome is the last file to appear, so whoever sees it may remove the directory."""
        record = records.outcome_record(ending, status, time.monotonic() - self._began)
        while os.path.exists(records.CLAIM) and not os.path.exists(records.OUTCOME):
            try:
                self._output.save(durable=True)
                if keeping:
                    records.replace(records.KEEPING, b"")
                records.replace(records.OUTCOME, record, durable=True)
                records.sync(".")
            except OSError:  # Hold the result until the disk has room for it.
                time.sleep(1)


def _reap_all(shell: int, pipe: int) -> None:
    """Send the shell's exit status as one byte, and close the pipe once no child is left."""
    try:
        while True:
            pid, status = os.wait()
            if pid == shell:
                code = os.waitstatus_to_exitcode(status)
                os.write(pipe, bytes([code if code >= 0 else _SIGNALLED - code]))
    except ChildProcessError:
        os.close(pipe)
