"""Saves an agent's files after each step that may have changed them, while the model thinks."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress

from events import vocabulary as v
from events.errors import ReportableError
from subagent_worker.workspace.agent_workspace import AgentWorkspace
from subagent_worker.workspace.git import GitError, TooLargeError

logger = logging.getLogger(__name__)

HOLD_SECONDS = 0.05


class Checkpoints:
    """Makes checkpoints in the background. No call may change files from `begin` to `wait`."""

    def __init__(
        self,
        workspace: AgentWorkspace,
        record: Callable[..., Awaitable[object]],
        hold: Callable[[v.Checkpointed], None],
    ) -> None:
        self._workspace, self._record, self._hold = workspace, record, hold
        self._awaited = asyncio.Event()
        self._saving: asyncio.Task[None] | None = None

    def begin(self) -> None:
        if self._workspace.has_unsaved_changes and (self._saving is None or self._is_saved):
            self._awaited.clear()
            self._saving = asyncio.create_task(self._save())

    async def wait(self) -> None:
        saving, self._saving = self._saving, None
        if saving:
            self._awaited.set()
            await saving

    async def save(self) -> None:
        await self.wait()
        await self._record()  # The end of the last call may be held.
        self.begin()
        await self.wait()

    async def save_workbench(self) -> None:
        """Save only the workbench, for an agent that ends. Its files go with its report."""
        await self.wait()
        if changes := await self._workspace.workbench_changes():
            await self._record(*changes)

    async def try_to_save(self) -> None:
        """Save before parking. What this misses is saved or reported lost when it goes on."""
        with suppress(OSError, ReportableError):
            await self.save()

    def cancel(self) -> None:
        if self._saving and not self._saving.cancel() and not self._saving.cancelled():
            self._saving.exception()  # The session ends for a reason of its own.

    @property
    def _is_saved(self) -> bool:
        return bool(self._saving and self._saving.done() and not self._saving.exception())

    async def _save(self) -> None:
        workspace, agent = self._workspace, self._workspace.agent.id
        try:
            commit = await workspace.checkpoint()
        except (GitError, TooLargeError) as error:
            if isinstance(error, GitError) and error.disk_full:
                raise
            # As when a file vanishes under git. The calls stay unsaved, until the next step.
            context = {"run": workspace.view.run.id, "agent": agent}
            logger.warning("No checkpoint: %s", error, extra=context)
            return
        changes, saved = await workspace.workbench_changes(), v.Checkpointed(agent, commit)
        if changes or commit not in workspace.agent.commits:
            await self._record(*changes, saved)
            return
        self._hold(saved)  # Nothing has changed, so a quick reply's append can take this along.
        try:
            async with asyncio.timeout(HOLD_SECONDS):
                await self._awaited.wait()
        except TimeoutError:
            await self._record()
