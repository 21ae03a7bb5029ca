"""The Python client, in a blocking and an asyncio version."""

from collections.abc import AsyncGenerator, Generator, Mapping, Sequence
from contextlib import aclosing, closing
from pathlib import Path
from typing import Unpack

from perennial._command import Cli, CliCall, ListOptions, Options, PrOptions
from perennial._types import (
    Answer,
    Event,
    Finding,
    ListedRun,
    Status,
    parse_answer,
    parse_changes,
    parse_diff,
    parse_event,
    parse_findings,
    parse_runs,
    parse_status,
)


class _BaseClient:
    def __init__(
        self,
        directory: str | Path = ".",
        *,
        executable: str | Path | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        """`env` adds environment variables. `executable` is another `perennial` to run."""
        self._cli = Cli(directory, executable, env or {})


class _BaseRun:
    def __init__(self, cli: Cli, run: str) -> None:
        self.id = run
        self._cli = cli
        self._followed = 0

    def _stream(self) -> CliCall:
        return CliCall("stream", self.id, options={"after": self._followed})

    def _resume(
        self,
        text: str | None,
        budget: float | str | None,
        model: str | None,
        handoff: bool,
        daily_budget: float | str | None,
    ) -> CliCall:
        return _call(
            "resume",
            self.id,
            text,
            budget=budget,
            model=model,
            handoff=handoff,
            daily_budget=daily_budget,
            detach=True,
        )

    def _on_paths(self, name: str, paths: Sequence[str | Path], **options: object) -> CliCall:
        return _call(name, self.id, None, **options)._replace(paths=paths)

    def _advance(self, line: bytes) -> Event:
        event = parse_event(line)
        self._followed = event.position
        return event


class Client(_BaseClient):
    """Starts and finds runs in one directory. Runs continue after this program exits."""

    def start(self, task: str = "", **options: Unpack[Options]) -> "Run":
        call = _call("run", None, task, **options, detach=True)
        return Run(self._cli, _status(self._cli, call).id)

    def attach(self, run: str) -> "Run":
        """Find a run by its id, a unique prefix of its id, or "last"."""
        return Run(self._cli, _status(self._cli, CliCall("status", run)).id)

    def runs(self, **filters: Unpack[ListOptions]) -> list[ListedRun]:
        """The runs that pass the filters of `perennial list`, newest last."""
        return parse_runs(_output(self._cli, _call("list", None, None, **filters)))

    def doctor(self, *, check: Sequence[str] = ()) -> list[Finding]:
        """Test the installation, or run the `check` commands as a judge would."""
        return parse_findings(_output(self._cli, _call("doctor", None, None, check=check)))


class Run(_BaseRun):
    def status(self) -> Status:
        return _status(self._cli, CliCall("status", self.id))

    def follow(self) -> Generator[Event, None, None]:
        """Yield new events as they come, until the run ends, pauses or asks a question."""
        with closing(self._cli.lines(self._stream())) as lines:
            yield from map(self._advance, lines)

    def result(self) -> Status:
        """Wait until the run ends, pauses or asks a question."""
        for _ in self.follow():
            pass
        return self.status()

    def answer(self, text: str, *, question: str | None = None) -> Status:
        return _status(self._cli, _call("answer", self.id, text, question=question))

    def say(self, text: str, *, agent: str | None = None) -> Status:
        return _status(self._cli, _call("say", self.id, text, agent=agent))

    def resume(
        self,
        text: str | None = None,
        *,
        budget: float | str | None = None,
        model: str | None = None,
        handoff: bool = False,
        daily_budget: float | str | None = None,
    ) -> Status:
        """Resume a paused run, or continue a finished run with `text` as a follow-up."""
        call = self._resume(text, budget, model, handoff, daily_budget)
        return _status(self._cli, call)

    def sync(self, *, onto: str | None = None) -> Status:
        """Merge in the branch that the run came from. `result` waits for the new verdict."""
        return _status(self._cli, _call("sync", self.id, None, onto=onto, detach=True))

    def pr(self, **options: Unpack[PrOptions]) -> Status:
        """Push the branch, and open or update its pull request."""
        return _status(self._cli, _call("pr", self.id, None, **options))

    def cancel(self) -> Status:
        return _status(self._cli, CliCall("cancel", self.id))

    def ask(self, text: str, *, budget: float | None = None, model: str | None = None) -> Answer:
        """Have a read-only agent answer a question about the run, which never hears of it."""
        call = _call("ask", self.id, text, budget=budget, model=model)
        return parse_answer(_output(self._cli, call))

    def diff(self, *paths: str | Path, stat: bool = False) -> str:
        """The work as a patch. Paths start at the client's directory."""
        return parse_diff(_output(self._cli, self._on_paths("diff", paths, stat=stat)))

    def apply(self, *paths: str | Path, last_good: bool = False) -> dict[str, str]:
        """Bring the work, or that in `paths`, into the project. Returns how each file changed."""
        call = self._on_paths("apply", paths, last_good=last_good)
        return parse_changes(_output(self._cli, call))


class AsyncClient(_BaseClient):
    """`Client` for asyncio. Cancelling a call leaves the run going."""

    async def start(self, task: str = "", **options: Unpack[Options]) -> "AsyncRun":
        call = _call("run", None, task, **options, detach=True)
        return AsyncRun(self._cli, (await _async_status(self._cli, call)).id)

    async def attach(self, run: str) -> "AsyncRun":
        found = await _async_status(self._cli, CliCall("status", run))
        return AsyncRun(self._cli, found.id)

    async def runs(self, **filters: Unpack[ListOptions]) -> list[ListedRun]:
        return parse_runs(await _async_output(self._cli, _call("list", None, None, **filters)))

    async def doctor(self, *, check: Sequence[str] = ()) -> list[Finding]:
        call = _call("doctor", None, None, check=check)
        return parse_findings(await _async_output(self._cli, call))


class AsyncRun(_BaseRun):
    """`Run` for asyncio."""

    async def status(self) -> Status:
        return await _async_status(self._cli, CliCall("status", self.id))

    async def follow(self) -> AsyncGenerator[Event, None]:
        async with aclosing(self._cli.async_lines(self._stream())) as lines:
            async for line in lines:
                yield self._advance(line)

    async def result(self) -> Status:
        async for _ in self.follow():
            pass
        return await self.status()

    async def answer(self, text: str, *, question: str | None = None) -> Status:
        call = _call("answer", self.id, text, question=question)
        return await _async_status(self._cli, call)

    async def say(self, text: str, *, agent: str | None = None) -> Status:
        return await _async_status(self._cli, _call("say", self.id, text, agent=agent))

    async def resume(
        self,
        text: str | None = None,
        *,
        budget: float | str | None = None,
        model: str | None = None,
        handoff: bool = False,
        daily_budget: float | str | None = None,
    ) -> Status:
        call = self._resume(text, budget, model, handoff, daily_budget)
        return await _async_status(self._cli, call)

    async def sync(self, *, onto: str | None = None) -> Status:
        return await _async_status(self._cli, _call("sync", self.id, None, onto=onto, detach=True))

    async def pr(self, **options: Unpack[PrOptions]) -> Status:
        return await _async_status(self._cli, _call("pr", self.id, None, **options))

    async def cancel(self) -> Status:
        return await _async_status(self._cli, CliCall("cancel", self.id))

    async def ask(
        self, text: str, *, budget: float | None = None, model: str | None = None
    ) -> Answer:
        call = _call("ask", self.id, text, budget=budget, model=model)
        return parse_answer(await _async_output(self._cli, call))

    async def diff(self, *paths: str | Path, stat: bool = False) -> str:
        return parse_diff(await _async_output(self._cli, self._on_paths("diff", paths, stat=stat)))

    async def apply(self, *paths: str | Path, last_good: bool = False) -> dict[str, str]:
        call = self._on_paths("apply", paths, last_good=last_good)
        return parse_changes(await _async_output(self._cli, call))


def _call(name: str, run: str | None, text: str | None, /, **options: object) -> CliCall:
    return CliCall(name, run, text, {**options, "json": True})


def _output(cli: Cli, call: CliCall) -> bytes:
    return b"".join(cli.lines(call))


async def _async_output(cli: Cli, call: CliCall) -> bytes:
    return b"".join([line async for line in cli.async_lines(call)])


def _status(cli: Cli, call: CliCall) -> Status:
    return parse_status(_output(cli, call))


async def _async_status(cli: Cli, call: CliCall) -> Status:
    return parse_status(await _async_output(cli, call))
