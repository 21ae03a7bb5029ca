"""The judge's bench: the run's repository, and the sandbox on throwaway copies."""

import asyncio
import json
import posixpath
import re
import secrets
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from events.decoding import to_text
from events.folds.view import View
from events.store.log import ClaimLost
from events.text import well_formed
from judge.bench import Trial
from judge.roles import JUDGE
from subagent_worker.preparing import Problems, prepare
from subagent_worker.sandbox import Job, denial_hint, port_notice, stop_jobs
from subagent_worker.seat import Seat
from subagent_worker.site import Site, WorkspaceSpec
from subagent_worker.workspace.checkout import remove

CHECK_SECONDS = 3600.0
TRIES = 3


class _Notes(NamedTuple):
    """What was known when a check began, for whichever judge sees it end."""

    install: str = ""
    ports: str = ""


class SandboxBench:
    def __init__(
        self,
        spec: WorkspaceSpec,
        site: Site,
        stopping: asyncio.Event,
        in_place_at: str | None = None,
    ) -> None:
        """`in_place_at` is the commit that the person's directory holds, if the run works there."""
        self._spec, self._site, self._stopping = spec, site, stopping
        self._in_place_at, self._repository = in_place_at, spec.repository
        self._directory = spec.origin.subdirectory or "."
        self.setup = spec.setup
        self.lent: Sequence[str] = list(map(self._from_top, spec.origin.lent))
        self.outputs: Sequence[str] = [
            self._from_top(path) for path in spec.origin.outputs if not in_place_at
        ]

    @classmethod
    def of(cls, view: View, site: Site, stopping: asyncio.Event) -> "SandboxBench":
        in_place_at = view.run.head if view.spec.in_place else None
        return cls(WorkspaceSpec.of(view), site, stopping, in_place_at)

    async def trial(self, name: str, commit: str, command: str, *, clean: bool = True) -> Trial:
        jobs = self._spec.files.jobs / name
        # A check changes nothing that lasts, so one that died with its machine is tried again.
        for attempt in range(TRIES):
            job, notes = Job(jobs / str(attempt)), jobs / f"{attempt}.notes"
            if not job.is_claimed():
                seat = self._new_seat(name, commit)
                problems = await prepare(seat, commit, clean=clean)
                if problems.setup:
                    await self._discard(seat.folder)
                    return await self._result(None, problems.setup, problems.install, True)
                job = await self._start(seat, job, notes, problems, command)
            while (outcome := await job.wait(0.2)) is None:
                if self._stopping.is_set():
                    raise ClaimLost(name)  # The check runs on, and a successor takes its result.
            if outcome.ending != "lost":
                break
        for copy in self._spec.files.seats.glob(f"{name}.*"):
            await self._discard(copy)
        known = _Notes(**json.loads(notes.read_bytes())) if notes.exists() else _Notes()
        output = "\n".join(filter(None, [job.output(), known.ports]))
        return await self._result(outcome.status if outcome else None, output, known.install)

    async def changes(self, old: str, new: str) -> dict[str, str]:
        found = await asyncio.to_thread(self._repository.changes, old, new)
        return {self._from_top(change.path): change.status for change in found}

    async def files(self, commit: str) -> list[str]:
        return await asyncio.to_thread(
            lambda: list(map(self._from_top, self._repository.files(commit)))
        )

    async def read(self, commit: str, path: str) -> str:
        data = await asyncio.to_thread(self._repository.read, commit, self._to_top(path))
        return to_text(data)

    async def diff(self, old: str, new: str, paths: Iterable[str]) -> str:
        data = await asyncio.to_thread(self._repository.diff, old, new, map(self._to_top, paths))
        return well_formed(data.decode(errors="replace"))

    async def with_originals(self, commit: str, base: str, paths: Iterable[str]) -> str:
        restore = self._repository.with_originals
        return await asyncio.to_thread(restore, commit, base, map(self._to_top, paths))

    def _new_seat(self, name: str, commit: str) -> Seat:
        # Each taker makes a copy of its own, so a judge that was frozen cannot disturb another's.
        own = f"{name}.{secrets.token_hex(2)}"
        jobs, in_place = self._spec.files.jobs / own, commit == self._in_place_at
        seat = Seat(self._spec, self._site, own, JUDGE, jobs, in_place=in_place)
        seat.take_desk()
        return seat

    async def _start(
        self, seat: Seat, job: Job, notes: Path, problems: Problems, command: str
    ) -> Job:
        shell = await seat.shell()
        taken = await asyncio.to_thread(shell.foreign_ports) if shell.shares_loopback else set()
        named = {port for port in taken if re.search(rf"\b{port}\b", command)}
        notes.parent.mkdir(parents=True, exist_ok=True)
        known = _Notes(problems.install, port_notice(named) if named else "")
        notes.write_text(json.dumps(known._asdict()))
        seconds = max(CHECK_SECONDS, self._spec.confinement.command_seconds)
        command = _aimed_at(seat.surroundings().top, command, self._spec.root)
        return await shell.start(job.directory, command, seat.limits(seconds))

    async def _result(
        self, status: int | None, output: str, install_failure: str, setup_failed: bool = False
    ) -> Trial:
        sandbox = await asyncio.to_thread(self._site.sandbox, self._spec.confinement)
        failures = install_failure if status == 0 else f"{install_failure}\n{output}"
        denial = denial_hint(failures, sandbox)
        return Trial(status, output, setup_failed, install_failure, denial, not sandbox.mounts)

    async def _discard(self, copy: Path) -> None:
        await stop_jobs(self._spec.files.jobs / copy.name)
        with suppress(OSError):  # Another judge may be removing it too.
            await asyncio.to_thread(remove, copy)

    def _from_top(self, path: str) -> str:
        return (
            path if self._directory == "." else posixpath.relpath(f"/{path}", f"/{self._directory}")
        )

    def _to_top(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self._directory, path))


def _aimed_at(copy: Path, command: str, root: Path) -> str:
    """A check that names the person's directory means the result, not the files that they have."""
    if shlex.quote(str(copy)) != str(copy) or root in (copy, Path("/")):
        return command  # How it would have to be quoted depends on where it stands.
    return re.sub(rf"(?<![\w./-]){re.escape(str(root))}(?![\w.-])", lambda _: str(copy), command)
