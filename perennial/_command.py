"""Runs the `perennial` command, and turns its failures into exceptions."""

import asyncio
import os
import subprocess
import sys
import tempfile
from collections.abc import AsyncGenerator, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple, TypedDict

_INSTALLED_IN = Path(__file__).resolve().parents[1]
_LONGEST_LINE = 2**28


class PerennialError(Exception):
    """The command failed. The message is one line that gives the cause and the fix."""


class UsageError(PerennialError):
    """Bad input or settings. Nothing was changed."""


class Options(TypedDict, total=False):
    """The flags of `perennial run`."""

    check: list[str]
    hidden_check: list[str]
    hidden: str | Path
    protect: list[str]
    only: list[str]
    no_review: bool
    brief: str | Path
    no_clarify: bool
    yes: bool
    plan_only: bool
    ask_timeout: float
    solo: bool
    rounds: int
    budget: float | str
    max_tokens: int
    max_hours: float
    model: str
    workflow: str
    may_change: list[str]
    issue: str
    base: str
    after: str
    daily_budget: float | str
    in_place: bool
    allow_write: list[str | Path]
    no_sandbox: bool


class PrOptions(TypedDict, total=False):
    """The flags of `perennial pr`."""

    with_uncommitted: bool
    allow_ci_changes: bool


class ListOptions(TypedDict, total=False):
    """The flags of `perennial list`."""

    here: bool
    repository: str | Path
    state: str | list[str]
    mine: bool
    owner: str


class CliCall(NamedTuple):
    """One call of the command. `text` goes to stdin, so a leading `-` or `@` is not special."""

    name: str
    run: str | None = None
    text: str | None = None
    options: Mapping[str, object] = {"json": True}
    paths: Sequence[str | Path] = ()

    @property
    def arguments(self) -> list[str]:
        words = [self.name]
        for name, given in self.options.items():
            flag = f"--{name.replace('_', '-')}"
            for value in given if isinstance(given, list | tuple) else [given]:
                if value is not None and value is not False:
                    words.append(flag if value is True else f"{flag}={value}")
        words += ["--"] if self.run is None else ["--", self.run, *map(str, self.paths)]
        return words if self.text is None else [*words, "-"]


class Cli:
    def __init__(
        self, directory: str | Path, executable: str | Path | None, env: Mapping[str, str]
    ) -> None:
        self._directory = Path(directory).absolute()
        if executable or not (_INSTALLED_IN / "subagent_worker").is_dir():
            self._program = [str(executable or "perennial")]
        else:
            self._program = [sys.executable, "-P", "-m", "ops.cli"]
        self._env = {**os.environ, **env}
        # The caller's own `events` or `ops` may be on this path, and would shadow perennial's.
        paths = self._env.pop("PYTHONPATH", "").split(os.pathsep)
        if sys.executable in self._program and str(_INSTALLED_IN) in paths:
            self._env["PYTHONPATH"] = str(_INSTALLED_IN)

    def lines(self, call: CliCall) -> Generator[bytes, None, None]:
        with self._popen_options(call) as options:
            with _starting():
                process = subprocess.Popen([*self._program, *call.arguments], **options)
            with process:
                assert process.stdout
                try:
                    yield from process.stdout
                    _check(call, process.wait(), options["stderr"])
                finally:
                    process.terminate()

    async def async_lines(self, call: CliCall) -> AsyncGenerator[bytes, None]:
        with self._popen_options(call) as options:
            with _starting():
                process = await asyncio.create_subprocess_exec(
                    *self._program, *call.arguments, limit=_LONGEST_LINE, **options
                )
            assert process.stdout
            try:
                async for line in process.stdout:
                    yield line
                _check(call, await process.wait(), options["stderr"])
            finally:
                with suppress(ProcessLookupError):
                    process.terminate()
                await process.communicate()

    @contextmanager
    def _popen_options(self, call: CliCall) -> Iterator[dict[str, Any]]:
        """Options for the subprocess. stdin and stderr are files, so only stdout needs reading."""
        with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stderr:
            stdin.write((call.text or "").encode(errors="replace"))
            stdin.seek(0)
            streams = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": stderr}
            yield {**streams, "cwd": self._directory, "env": self._env}


@contextmanager
def _starting() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise UsageError(
            f"Cannot run perennial: {error}. Check the client's directory and executable."
        ) from error


def _check(call: CliCall, status: int, stderr: IO[bytes]) -> None:
    stderr.seek(0)
    lines = stderr.read().decode(errors="replace").splitlines()
    errors = [line.removeprefix("Error: ") for line in lines if line.startswith("Error: ")]
    has_findings = call.name == "doctor" and status == 1 and not errors
    if status == 0 or has_findings:
        return
    message = (errors or lines or [f"perennial {call.name} exited {status}."])[-1]
    raise (UsageError if status == 2 else PerennialError)(message)
