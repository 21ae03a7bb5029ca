"""Watches and stops a command or a supervisor through its records, from any process or host."""

import asyncio
import os
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from subagent_worker.sandbox.supervisor import records
from subagent_worker.sandbox.supervisor.processes import exists, host_identity, kill, start_time

Ending = Literal["exited", "timed_out", "stopped", "too_much_output", "lost"]

SILENCE_SECONDS = 60.0  # A supervisor on another host is dead after this long with no heartbeat.
_STOP_SECONDS = 5.0
_SOCKET_WAIT_SECONDS = 5.0  # After this, polling is fast enough.


class CommandOutcome(Struct, frozen=True):
    ending: Ending
    status: int | None  # As a shell reports it; None unless the command exited.
    seconds: float


class _OutcomeRecord(CommandOutcome, frozen=True):
    stored: int = 0


class ShellCommand:
    def __init__(self, directory: Path, supervisor: socket.socket | None = None) -> None:
        """`supervisor` is a connection that closes when the command ends, to avoid polling."""
        self.directory = directory
        self._supervisor = supervisor

    async def wait(self, seconds: float) -> CommandOutcome | None:
        """Return the outcome, or None after `seconds`. Cancelling leaves the command running."""
        began = time.monotonic()
        if self._supervisor:
            with self._supervisor, suppress(OSError):  # TimeoutError is an OSError.
                self._supervisor.setblocking(False)
                connection, self._supervisor = self._supervisor, None
                async with asyncio.timeout(min(seconds, _SOCKET_WAIT_SECONDS)):
                    await asyncio.get_running_loop().sock_recv(connection, 1)
        while (outcome := self.outcome()) is None:
            waited = time.monotonic() - began
            if waited >= seconds:
                break
            await asyncio.sleep(min(0.001 + waited / 20, 0.2, seconds - waited))
        return outcome

    def outcome(self) -> CommandOutcome | None:
        if self._read(records.OUTCOME) is None:
            claim = self._read(records.CLAIM)
            if claim == records.WITHDRAWN:
                return CommandOutcome("stopped", None, 0.0)
            if claim is None or self._is_alive(claim):
                return None
            # Record the loss, so that all observers agree. A supervisor that was only unreachable
            # sees the stop file when it returns, and ends the command.
            self._create(records.STOP, b"")
            self._create(records.OUTCOME, records.outcome_record("lost", None, 0.0))
        # A power cut may have left only a part of either file.
        with suppress(msgspec.DecodeError, FileNotFoundError):
            record = msgspec.json.decode(self._read(records.OUTCOME) or b"", type=_OutcomeRecord)
            if not record.stored or (self.directory / records.HEAD).stat().st_size >= record.stored:
                return CommandOutcome(record.ending, record.status, record.seconds)
        return CommandOutcome("lost", None, 0.0)

    def output(self) -> str:
        """Return standard output and error so far, with secrets masked."""
        parts = (self._read(name) or b"" for name in (records.HEAD, records.TAIL))
        return b"".join(parts).decode(errors="replace")

    def prepare(self) -> None:
        """Create the directory, so that `stop_commands` finds a command that is starting."""
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self.directory / records.MARKER).touch(mode=0o600)

    def stop(self) -> None:
        """Ask for the command and its descendants to end, or prevent it from starting."""
        self.prepare()
        (self.directory / records.STOP).touch(mode=0o600)  # Empty, so it fits on a full disk.
        if not self.is_claimed():
            self._create(records.CLAIM, records.WITHDRAWN)
            return
        match (self._read(records.CLAIM) or b"").decode().split("\n"):
            case [*host, pid, started] if tuple(host) == host_identity():
                if start_time(int(pid)) == started:  # Wake a supervisor on this host at once.
                    kill([int(pid)], records.WAKE_SIGNAL)

    def is_claimed(self) -> bool:
        """Whether the command was started, or was stopped before it could start."""
        return self._read(records.CLAIM) is not None

    def has_processes(self) -> bool:
        """Whether the command was started and is still running."""
        claim = self._read(records.CLAIM)
        is_over = self._read(records.OUTCOME) is not None and self._read(records.KEEPING) is None
        return claim is not None and not is_over and self._is_alive(claim)

    def _is_alive(self, claim: bytes) -> bool:
        try:
            machine, boot, namespace, pid, started = claim.decode().split("\n")
        except ValueError:  # The claim is WITHDRAWN, or was truncated by a power failure.
            return False
        our_machine, our_boot, our_namespace = host_identity()
        if boot and (boot, namespace) == (our_boot, our_namespace):
            return start_time(int(pid)) == started
        if machine == our_machine and boot != our_boot:
            return False  # This machine has restarted.
        if machine == our_machine and not boot and not exists(int(pid)):
            return False
        return self._heartbeat_age(observer=our_boot or our_machine) <= SILENCE_SECONDS

    def _heartbeat_age(self, observer: str) -> float:
        """Return how long the heartbeat is unchanged, by our monotonic clock, as clocks differ."""
        beat = self._read(records.HEARTBEAT) or b""
        name = f"seen-by-{observer}"
        since, _, seen = (self._read(name) or b"").partition(b" ")
        now = time.monotonic()
        if since and seen == beat and float(since) <= now:
            return now - float(since)
        records.replace(str(self.directory / name), b"%r %s" % (now, beat))
        return 0.0

    def _read(self, name: str) -> bytes | None:
        try:
            return (self.directory / name).read_bytes()
        except FileNotFoundError:
            return None

    def _create(self, name: str, content: bytes) -> None:
        records.create(str(self.directory / name), content)


async def stop_commands(parent: Path) -> None:
    """Stop every command and sandbox below `parent`, and wait briefly for them to end."""
    stopping = await asyncio.to_thread(_stop_all, parent)
    with suppress(TimeoutError):
        async with asyncio.timeout(_STOP_SECONDS):
            for command in stopping:
                while command.has_processes():
                    await asyncio.sleep(0.002)


def _stop_all(parent: Path) -> list[ShellCommand]:
    """Stop the commands below a folder. Unlike `rglob`, `os.walk` survives their removal."""
    folders = (folder for folder, _, names in os.walk(parent) if records.MARKER in names)
    commands = [ShellCommand(Path(folder)) for folder in folders]
    running = [each for each in commands if each.has_processes() or not each.is_claimed()]
    for command in running:
        with suppress(FileNotFoundError):
            command.stop()
    return running
