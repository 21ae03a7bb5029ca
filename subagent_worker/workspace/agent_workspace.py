"""One agent's workspace, made ready only when a tool first needs it."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from functools import cached_property

from msgspec import structs

from events.state.agents import AgentState
from events.state.view import RunView
from events.store.log import ClaimLost
from events.text import Text
from events.vocabulary import CheckedOut
from subagent_worker.refusal import Refused
from subagent_worker.workspace.git import Origin
from subagent_worker.workspace.host import Host, WorkspaceSpec, repository_of
from subagent_worker.workspace.placement import placement_of
from subagent_worker.workspace.preparing import Problems
from subagent_worker.workspace.workspace import Workspace


@dataclass
class AgentWorkspace:
    view: RunView
    agent: AgentState
    host: Host
    claim: int
    record: Callable[[CheckedOut], Awaitable[object]]
    interruptible: Callable[[], AbstractAsyncContextManager[None]]

    def __post_init__(self) -> None:
        self.role, self.placement = self.view.spec.roles[self.agent.role], placement_of(self.view)
        self.commands_dir = self.view.files.commands_dir / self.agent.id
        self._opened: Workspace | None = None

    def base_of(self, start: str) -> str:
        return placement_of(self.view).base_of(start)  # Afresh, as the run's head moves.

    async def open(self) -> Workspace:
        """The workspace as it is, after fencing off every worker that had the agent before."""
        if self._opened is None:
            spec, name = WorkspaceSpec.of(self.view), self.agent.workspace
            workspace = self.placement.workspace_type(
                spec, self.host, name, self.role, self.commands_dir, self.claim
            )
            workspace.take_fence()
            await self.view.refresh()
            if self.agent.claim != self.claim:
                raise ClaimLost(self.agent.id)
            self._opened = workspace
        return self._opened

    async def ready(self, *, for_commands: bool = False) -> Workspace:
        """The workspace, holding the files that the agent should see."""
        workspace, agent = await self.open(), self.agent
        if self.role.writes == "nothing":
            await self._show_head(workspace, for_commands)
        elif not agent.checkout:
            base = self.base_of(agent.commit)
            wanted = CheckedOut(agent.id, base, base)
            if agent.unmerged:
                earlier, work = agent.unmerged
                wanted = structs.replace(earlier, commit=work)
            async with self.interruptible():
                problems = await self.placement.prepare(workspace, wanted.commit)
            if wanted.merge:
                await workspace.show_conflict(wanted.merge, wanted.commit)
            await self._announce(wanted, problems)
        return workspace

    async def snapshot(self, message: str) -> str | None:
        """Commit the agent's files as they are. None if it has no checkout to be merged."""
        if self.role.writes != "checkout" or self.agent.checkout is None:
            return None
        checkout = (await self.open()).checkout
        return await asyncio.to_thread(checkout.snapshot, self.agent.checkout.base, message)

    def as_seen(self, path: str) -> str:
        """A path of the repository as the agent writes it, from the run's directory."""
        return self._origin.from_top(path)

    @cached_property
    def _origin(self) -> Origin:
        return WorkspaceSpec.of(self.view).origin

    async def describe_changes(self, old: str, new: str) -> Text | None:
        changes = await asyncio.to_thread(repository_of(self.view).changes, old, new)
        listed = ", ".join(f"{self.as_seen(each.path)} ({each.status})" for each in changes)
        return self.view.blobs.keep(listed) if changes else None

    async def top_level(self) -> list[str]:
        """The names in the project's folder, with a slash after a folder's."""
        paths = await asyncio.to_thread(repository_of(self.view).files, self.agent.commit)
        folder = f"{self._origin.subdirectory}/".removeprefix("/")
        inside = (path.removeprefix(folder) for path in paths if path.startswith(folder))
        return sorted({"".join(path.partition("/")[:2]) for path in inside})

    async def _show_head(self, workspace: Workspace, for_commands: bool) -> None:
        """A read-only role sees the run's latest commit, whatever its commands did to that."""
        head, layout, problems = self.view.run.branch.head, workspace.layout, Problems()
        wanted = CheckedOut(self.agent.id, head, head)
        state = layout.state if layout and self.agent.checkout == wanted else "used"
        async with self.interruptible():
            if for_commands and state != "ready":
                problems = await self.placement.prepare_afresh(workspace, head)
            elif state == "used":
                await workspace.reset_files(head)
        await self._announce(wanted, problems)

    async def _announce(self, checkout: CheckedOut, problems: Problems) -> None:
        if self.agent.checkout != checkout:
            await self.record(checkout)
        if text := "\n".join(filter(None, (problems.install, problems.setup))):
            raise Refused(f"{text}\nThis call was not run; later ones will be.")
