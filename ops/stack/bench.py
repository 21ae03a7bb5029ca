"""The judge's bench: the run's repository, and the sandbox on throwaway copies."""

import asyncio
import posixpath
import re
import secrets
import shlex
import shutil
from collections.abc import Iterable
from pathlib import Path

from events.folds.view import View
from events.store.log import ClaimLost
from events.text import well_formed
from judge.bench import Trial
from judge.roles import JUDGE
from subagent_worker.sandbox import Job
from subagent_worker.seat import Seat, SetupFailed, Site, repository_of

CHECK_SECONDS = 3600.0
TRIES = 3


class SandboxBench:
    def __init__(self, view: View, site: Site, stopping: asyncio.Event) -> None:
        self._view, self._site, self._stopping = view, site, stopping
        self._repository = repository_of(view)
        self._directory = self._repository.origin.subdirectory or "."

    async def trial(self, name: str, commit: str, command: str) -> Trial:
        # A check changes nothing that lasts, so one that died with its machine is tried again.
        for attempt in range(TRIES):
            job = Job(self._view.files.jobs / name / str(attempt))
            try:
                if not job.is_claimed():
                    await self._start(job, name, commit, command)
            except SetupFailed as failure:
                await self._discard_copies(name)
                return Trial(None, str(failure), setup_failed=True)
            while (outcome := await job.wait(0.2)) is None:
                if self._stopping.is_set():
                    raise ClaimLost(name)  # The check runs on, and a successor takes its result.
            if outcome.ending != "lost":
                break
        await self._discard_copies(name)
        return Trial(outcome.status if outcome else None, job.output())

    async def changes(self, old: str, new: str) -> dict[str, str]:
        found = await asyncio.to_thread(self._repository.changes, old, new)
        return {self._from_top(change.path): change.status for change in found}

    async def files(self, commit: str) -> list[str]:
        return await asyncio.to_thread(
            lambda: list(map(self._from_top, self._repository.files(commit)))
        )

    async def read(self, commit: str, path: str) -> str:
        data = await asyncio.to_thread(self._repository.read, commit, self._to_top(path))
        return data.decode(errors="replace")

    async def diff(self, old: str, new: str, paths: Iterable[str]) -> str:
        data = await asyncio.to_thread(self._repository.diff, old, new, map(self._to_top, paths))
        return well_formed(data.decode(errors="replace"))

    async def with_originals(self, commit: str, base: str, paths: Iterable[str]) -> str:
        restore = self._repository.with_originals
        return await asyncio.to_thread(restore, commit, base, map(self._to_top, paths))

    async def _start(self, job: Job, name: str, commit: str, command: str) -> None:
        # Each taker makes a copy of its own, so a judge that was frozen cannot disturb another's.
        own = f"{name}.{secrets.token_hex(2)}"
        real = self._view.spec.in_place and commit == self._view.run.head
        seat = Seat(self._view, self._site, own, JUDGE, 0, in_place=real)
        seat.take_desk()
        await seat.furnish(commit, self._view.files.jobs / own)
        seconds = max(CHECK_SECONDS, self._view.spec.confinement.command_seconds)
        command = _aimed_at(seat.checkout.path, command, self._repository.origin.root)
        await (await seat.shell()).start(job.directory, command, seat.limits(seconds))

    async def _discard_copies(self, name: str) -> None:
        for copy in self._view.files.seats.glob(f"{name}.*"):
            await asyncio.to_thread(shutil.rmtree, copy, ignore_errors=True)

    def _from_top(self, path: str) -> str:
        return (
            path if self._directory == "." else posixpath.relpath(f"/{path}", f"/{self._directory}")
        )

    def _to_top(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self._directory, path))


def _aimed_at(copy: Path, command: str, root: str) -> str:
    """A check that names the person's directory means the result, not the files that they have."""
    if shlex.quote(str(copy)) != str(copy) or root == "/":
        return command  # How it would have to be quoted depends on where it stands.
    return re.sub(rf"(?<![\w./-]){re.escape(root)}(?![\w.-])", lambda _: str(copy), command)
