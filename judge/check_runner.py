"""Runs checks in the sandbox on throwaway copies, and reads the run's commits for the judge."""

import asyncio
import json
import re
import secrets
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple, NoReturn

from msgspec import structs

from events.decoding import to_text
from events.documents import HiddenFile
from events.errors import ReportableError
from events.state.view import RunView
from events.store.disk import DiskFullError, DiskWatch, require_space
from events.store.log import ClaimLost
from events.text import abridge
from judge.roles import JUDGE
from judge.rules.check_result import EXAMINED_CHARACTERS, CheckResult
from judge.rules.time_limits import FULL_SECONDS
from subagent_worker.sandbox import (
    ShellCommand,
    denial_hint,
    port_notice,
    ports_named,
    stop_commands,
)
from subagent_worker.workspace.git.checkout import remove
from subagent_worker.workspace.host import Host, WorkspaceSpec
from subagent_worker.workspace.placement import Placement, placement_of
from subagent_worker.workspace.preparing import Problems
from subagent_worker.workspace.workspace import Workspace

TRIES = 3
LOOK_SECONDS = 0.05  # At the disk, and at whether the judge must stop.
KEPT_BYTES = 32 * 2**20  # Of longer output, the start and the end.
_DIED = (
    f"A check died with its machine or its sandbox {TRIES} times, so it has no result. "
    "Resume to run it again."
)


class _Notes(NamedTuple):
    """What was known when a check began, stored for a judge that takes over."""

    install: str = ""
    ports: str = ""


class CheckRunner:
    """Runs a run's checks. Paths are relative to the directory in which the checks run."""

    def __init__(
        self, spec: WorkspaceSpec, host: Host, placement: Placement, stopping: asyncio.Event
    ) -> None:
        self._spec, self._host, self._stopping = spec, host, stopping
        self._placement, self._repository = placement, spec.repository
        self._from_top, self._to_top = spec.origin.from_top, spec.origin.to_top
        self.setup = spec.setup
        self.shared = list(map(self._from_top, spec.origin.shared))
        self.outputs = list(map(self._from_top, placement.missing_outputs(spec)))

    @classmethod
    def of(cls, view: RunView, host: Host, stopping: asyncio.Event) -> "CheckRunner":
        return cls(WorkspaceSpec.of(view, host), host, placement_of(view), stopping)

    async def run(
        self,
        name: str,
        commit: str,
        command: str,
        *,
        clean: bool = True,
        hidden: Sequence[HiddenFile] = (),
        seconds: float | None = None,
    ) -> CheckResult:
        """Run a command on a commit, once for each `name`, however often that is asked for.

        Unless `clean`, the copy has the person's build outputs, and `setup` is not run.
        """
        commands_dir = self._spec.files.commands_dir / name
        # Hidden files go into a copy, even if the run works in place.
        placement = Placement() if hidden else self._placement.for_commit(commit)
        disk = DiskWatch(self._host.home)
        # A check changes nothing that lasts, so one that died with its machine is tried again.
        for attempt in islice(_attempts(commands_dir), TRIES):
            process = ShellCommand(commands_dir / str(attempt))
            notes = commands_dir / f"{attempt}.notes"
            if not process.is_claimed():
                require_space(self._host.home)
                workspace = self._new_workspace(name, placement)
                problems = await placement.prepare(workspace, commit, clean=clean, hidden=hidden)
                if (failure := problems.install + problems.setup) and disk.explains(failure):
                    await self._give_up(name, DiskFullError(self._host.home))
                if problems.setup:
                    await self._discard(workspace.directory)
                    return await self._result(None, problems.setup, problems.install, True)
                process = await self._start(workspace, process, notes, problems, command, seconds)
            while (outcome := await process.wait(LOOK_SECONDS)) is None:
                disk.look()
                if self._stopping.is_set():
                    raise ClaimLost(name)  # The check runs on, and a successor takes its result.
            if outcome.ending != "lost":
                break
        else:
            await self._give_up(name, ReportableError(_DIED))
        known = _Notes()
        with suppress(FileNotFoundError, ValueError):  # A power cut may have emptied it.
            known = _Notes(**json.loads(notes.read_bytes()))
        output = "\n".join(filter(None, [process.output(), known.ports]))
        if outcome.status != 0 and disk.explains(output):
            await self._give_up(name, DiskFullError(self._host.home))
        await self._discard_copies(name)
        return await self._result(outcome.status, output, known.install)

    async def changes(self, old: str, new: str) -> dict[str, str]:
        found = await asyncio.to_thread(self._repository.changes, old, new)
        return {self._from_top(change.path): change.status for change in found}

    async def files(self, commit: str) -> list[str]:
        return list(map(self._from_top, await asyncio.to_thread(self._repository.files, commit)))

    async def read(self, commit: str, path: str) -> str:
        data = await asyncio.to_thread(self._repository.read, commit, self._to_top(path))
        return to_text(data)

    async def diff(self, old: str, new: str, paths: Iterable[str] = (), stat: bool = False) -> str:
        data = await asyncio.to_thread(
            self._repository.diff, old, new, map(self._to_top, paths), stat
        )
        return data.decode(errors="replace")

    async def with_originals(
        self, commit: str, base: str, paths: Iterable[str], instead: Mapping[str, str]
    ) -> str:
        contents = {self._to_top(path): text.encode() for path, text in instead.items()}
        restore = self._repository.with_originals
        return await asyncio.to_thread(restore, commit, base, map(self._to_top, paths), contents)

    def _new_workspace(self, name: str, placement: Placement) -> Workspace:
        # Each judge makes its own copy, so one that was frozen cannot disturb its successor.
        own = f"{name}.{secrets.token_hex(2)}"
        commands_dir = self._spec.files.commands_dir / own
        workspace = placement.workspace_type(self._spec, self._host, own, JUDGE, commands_dir)
        workspace.fence.announce()
        return workspace

    async def _start(
        self,
        workspace: Workspace,
        process: ShellCommand,
        notes: Path,
        problems: Problems,
        command: str,
        seconds: float | None,
    ) -> ShellCommand:
        shell = await workspace.shell()
        may_clash = shell.shares_loopback and re.search(r"\b\d+\b", command)
        taken = await asyncio.to_thread(shell.foreign_ports) if may_clash else set()
        named = ports_named(command, taken)
        notes.parent.mkdir(parents=True, exist_ok=True)
        known = _Notes(problems.install, port_notice(named) if named else "")
        notes.write_text(json.dumps(known._asdict()))
        limits = workspace.limits(
            seconds or max(FULL_SECONDS, self._spec.confinement.command_seconds)
        )
        limits = structs.replace(limits, kept_bytes=KEPT_BYTES)
        command = _aimed_at(workspace.sandbox_setup().top, command, Path(self._spec.origin.root))
        return await shell.start(process.directory, command, limits)

    async def _result(
        self, status: int | None, output: str, install_failure: str, setup_failed: bool = False
    ) -> CheckResult:
        sandbox = await asyncio.to_thread(self._host.sandbox, self._spec.confinement)
        whole, output = output, abridge(output, EXAMINED_CHARACTERS)
        failures = install_failure if status == 0 else f"{install_failure}\n{output}"
        denial = denial_hint(failures, sandbox)
        elsewhere = not sandbox.mounts
        return CheckResult(status, output, setup_failed, install_failure, denial, elsewhere, whole)

    async def _give_up(self, name: str, error: ReportableError) -> NoReturn:
        """Pause the run, and forget a result that is the machine's fault, for a resume to redo."""
        await self._discard_copies(name)
        await asyncio.to_thread(remove, self._spec.files.commands_dir / name)
        raise error

    async def _discard_copies(self, name: str) -> None:
        for copy in self._spec.files.workspaces.glob(f"{name}.*"):
            await self._discard(copy)

    async def _discard(self, copy: Path) -> None:
        await stop_commands(self._spec.files.commands_dir / copy.name)
        with suppress(OSError):  # Another judge may be removing it too.
            await asyncio.to_thread(remove, copy)


def _attempts(commands_dir: Path) -> Iterator[int]:
    """Number a check's attempts. Skip one that was stopped, as by a run that was since restored."""
    for attempt in count():
        outcome = ShellCommand(commands_dir / str(attempt)).outcome()
        if not (outcome and outcome.ending == "stopped"):
            yield attempt


def _aimed_at(copy: Path, command: str, root: Path) -> str:
    """Point a check that names the person's directory at the copy that is being judged."""
    if shlex.quote(str(copy)) != str(copy) or root in (copy, Path("/")):
        return command  # Substituting a path that needs quoting could break the command.
    return re.sub(rf"(?<![\w./-]){re.escape(str(root))}(?![\w.-])", lambda _: str(copy), command)
