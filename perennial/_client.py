"""The same few calls twice: blocking, and for asyncio."""

from collections.abc import AsyncGenerator, Generator, Mapping, Sequence
from contextlib import aclosing, closing
from pathlib import Path
from typing import Unpack

from perennial._command import Cli, CliCall, Options
from perennial._shapes import Event, Finding, Status, parse_event, parse_findings, parse_status


class _Client:
    def __init__(
        self,
        directory: str | Path = ".",
        *,
        executable: str | Path | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        """`env` adds to this process's. `executable` names a `perennial` installed elsewhere."""
        self._command = Cli(directory, executable, env or {})


class _Run:
    def __init__(self, command: Cli, run: str) -> None:
        self.id = run
        self._command = command
        self._followed = 0

    def _stream(self) -> CliCall:
        return CliCall("stream", self.id, options={"after": self._followed})

    def _note(self, line: bytes) -> Event:
        event = parse_event(line)
        self._followed = event.position
        return event


class Client(_Client):
    """Runs in one directory. They go on when this program ends."""

    def start(self, task: str, **options: Unpack[Options]) -> "Run":
        return Run(self._command, _status(self._command, _start(task, options)).id)

    def attach(self, run: str) -> "Run":
        """By an id, a unique prefix of one, or "last"."""
        return Run(self._command, _status(self._command, CliCall("status", run)).id)

    def doctor(self, *, check: Sequence[str] = ()) -> list[Finding]:
        """Try the set-up, or these commands as a judge would run them."""
        return parse_findings(b"".join(self._command.lines(_doctor(check))))


class Run(_Run):
    def status(self) -> Status:
        return _status(self._command, CliCall("status", self.id))

    def follow(self) -> Generator[Event, None, None]:
        """The events not yet seen, as they come, until the run ends, pauses or asks."""
        with closing(self._command.lines(self._stream())) as lines:
            yield from map(self._note, lines)

    def result(self) -> Status:
        """Wait until the run ends, pauses or asks."""
        for _ in self.follow():
            pass
        return self.status()

    def answer(self, text: str, *, question: str | None = None) -> Status:
        return _status(self._command, _words("answer", self.id, text, question=question))

    def say(self, text: str, *, agent: str | None = None) -> Status:
        return _status(self._command, _words("say", self.id, text, agent=agent))

    def resume(self, text: str | None = None, *, budget: float | str | None = None) -> Status:
        """Lift a pause, or with `text` follow up a finished run."""
        return _status(self._command, _words("resume", self.id, text, budget=budget, detach=True))

    def cancel(self) -> Status:
        return _status(self._command, CliCall("cancel", self.id))


class AsyncClient(_Client):
    """`Client` for asyncio. Cancelling a call leaves the run going."""

    async def start(self, task: str, **options: Unpack[Options]) -> "AsyncRun":
        started = await _async_status(self._command, _start(task, options))
        return AsyncRun(self._command, started.id)

    async def attach(self, run: str) -> "AsyncRun":
        found = await _async_status(self._command, CliCall("status", run))
        return AsyncRun(self._command, found.id)

    async def doctor(self, *, check: Sequence[str] = ()) -> list[Finding]:
        lines = self._command.async_lines(_doctor(check))
        return parse_findings(b"".join([line async for line in lines]))


class AsyncRun(_Run):
    """`Run` for asyncio."""

    async def status(self) -> Status:
        return await _async_status(self._command, CliCall("status", self.id))

    async def follow(self) -> AsyncGenerator[Event, None]:
        async with aclosing(self._command.async_lines(self._stream())) as lines:
            async for line in lines:
                yield self._note(line)

    async def result(self) -> Status:
        async for _ in self.follow():
            pass
        return await self.status()

    async def answer(self, text: str, *, question: str | None = None) -> Status:
        call = _words("answer", self.id, text, question=question)
        return await _async_status(self._command, call)

    async def say(self, text: str, *, agent: str | None = None) -> Status:
        return await _async_status(self._command, _words("say", self.id, text, agent=agent))

    async def resume(self, text: str | None = None, *, budget: float | str | None = None) -> Status:
        call = _words("resume", self.id, text, budget=budget, detach=True)
        return await _async_status(self._command, call)

    async def cancel(self) -> Status:
        return await _async_status(self._command, CliCall("cancel", self.id))


def _start(task: str, options: Options) -> CliCall:
    return _words("run", None, task, **options, detach=True)


def _doctor(check: Sequence[str]) -> CliCall:
    return _words("doctor", None, None, check=check)


def _words(name: str, run: str | None, text: str | None, **options: object) -> CliCall:
    return CliCall(name, run, text, {**options, "json": True})


def _status(command: Cli, call: CliCall) -> Status:
    return parse_status(b"".join(command.lines(call)))


async def _async_status(command: Cli, call: CliCall) -> Status:
    return parse_status(b"".join([line async for line in command.async_lines(call)]))
