"""Keeps this host's cache of the object store small, and free of what other hosts have ended."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field

from redis.exceptions import RedisError

from events.errors import ReportableError
from events.state.view import RunView, RunViews
from events.store.disk import is_nearly_full
from events.store.home import RunFiles
from ops.runs import cleanup, removals
from ops.settings import Config
from ops.stack.service import Main, Service
from subagent_worker.sandbox import stop_commands
from subagent_worker.workspace.host import host_name

logger = logging.getLogger(__name__)

POLL_SECONDS = 1.0
MEASURE_SECONDS = 300.0
IN_USE_SECONDS = 60.0  # A run whose files grew so recently may be in the middle of a request.


@dataclass
class CacheKeeper:
    views: RunViews
    host: str
    most_bytes: float
    _looked_at: dict[str, int] = field(default_factory=dict)  # Each run's last decisive position.

    @classmethod
    def of(cls, config: Config, views: RunViews) -> "CacheKeeper":
        return cls(views, host_name(config.home.root.resolve()), config.settings.cache_gb * 1e9)

    async def keep(self) -> None:
        while True:
            try:
                await self.follow_runs()
                await self.trim()
            except (OSError, ReportableError, RedisError) as error:
                logger.warning("Could not tidy the cache: %s", error)
            await asyncio.sleep(POLL_SECONDS)

    async def trim(self) -> None:
        """Drop what was removed. Measuring is dear, so a host's processes do it once in a while."""
        await self.drop_removed()
        home = self.views.log.home
        mark, age = home.runs / ".measured", float("inf")
        with suppress(FileNotFoundError):
            age = abs(time.time() - mark.stat().st_mtime)
        if age > (IN_USE_SECONDS if is_nearly_full(home.root) else MEASURE_SECONDS):
            with suppress(OSError):
                mark.touch()
            await self.shrink()

    async def follow_runs(self) -> None:
        """Stop commands whose agents have ended or moved, and tidy the runs that have ended."""
        worked_on = [files.root.name for files in self._cached() if files.commands_dir.exists()]
        positions = await self.views.log.decisive(worked_on) if worked_on else []
        for run, position in zip(worked_on, positions, strict=True):
            if self._looked_at.get(run, 0) != position:
                self._looked_at[run] = position
                await self._follow(await self.views.current(run))

    async def drop_removed(self) -> None:
        log, cached = self.views.log, self._cached()
        removed = await removals.of(log.redis, [files.root.name for files in cached])
        for files, removal in zip(cached, removed, strict=True):
            if removal == "freed" and files.repository.exists():
                await self._drop(files)
            elif removal == "purged" and files.root.name not in await log.runs():
                await self._drop(files)  # Unless it was imported again.

    async def shrink(self) -> None:
        """Drop the runs that were used longest ago, but none that may be at work here."""
        cached = sorted(self._cached(), key=_last_used)
        sizes = [await asyncio.to_thread(cleanup.size_of, files.root) for files in cached]
        is_full = is_nearly_full(self.views.log.home.root)
        excess = sum(sizes) - (0 if is_full else self.most_bytes)
        for files, size in zip(cached, sizes, strict=True):
            if excess > 0 and not await self._is_in_use(files):
                await self._drop(files)
                excess -= size

    def _cached(self) -> list[RunFiles]:
        home = self.views.log.home
        return [home.run(folder.name) for folder in home.runs.glob("[!.]*")]

    async def _follow(self, view: RunView) -> None:
        if not view.run.is_open:
            await stop_commands(view.files.commands_dir)
        if view.run.ended:
            await cleanup.tidy(view)
            return
        for folder in list(view.files.commands_dir.iterdir()):
            if (agent := view.run.agents.get(folder.name)) and agent.checkout:
                has_moved = agent.checkout.host not in ("", self.host)
                if has_moved and view.spec.roles[agent.role].writes != "nothing":
                    await stop_commands(folder)

    async def _is_in_use(self, files: RunFiles) -> bool:
        if time.time() - _last_used(files) < IN_USE_SECONDS:
            return True
        run = (await self.views.current(files.root.name)).run
        if not run.position:  # Its start may still be uploading.
            return time.time() - _last_used(files) < 86_400
        at_work = (agent for agent in run.agents.live.values() if agent.checkout)
        has_changes = any(agent.unsaved or agent.background for agent in at_work)
        return files.workspaces.exists() and (run.active or has_changes)

    async def _drop(self, files: RunFiles) -> None:
        await stop_commands(files.commands_dir)
        await asyncio.to_thread(cleanup.remove_at_once, [files.root], files.root.parent / ".trash")
        self.views.forget(files.root.name)


def keeping_cache(main: Main) -> Main:
    """Make a long-lived process look after its host's cache too, if there is an object store."""

    async def both(service: Service) -> None:
        keeper = CacheKeeper.of(service.config, service.views)
        keeping = asyncio.create_task(keeper.keep()) if service.config.home.store else None
        try:
            await main(service)
        finally:
            if keeping:
                keeping.cancel()

    return both


def _last_used(files: RunFiles) -> float:
    folders = (files.root, files.blobs.folder)
    return max((each.stat().st_mtime for each in folders if each.exists()), default=0.0)
