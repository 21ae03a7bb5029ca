"""One agent's workspace, made ready only when a tool first needs it."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass
from functools import cached_property

from msgspec import structs

from events.state.agents import AgentState
from events.state.view import RunView
from events.store.log import ClaimLost
from events.text import Text
from events.vocabulary import CheckedOut, FilesLost, WorkbenchChanged
from subagent_worker.refusal import Refused
from subagent_worker.sandbox import ShellCommand, stop_commands
from subagent_worker.workspace import trust
from subagent_worker.workspace.fence import Stamp
from subagent_worker.workspace.git import GitError, Repository, TooLargeError, packs
from subagent_worker.workspace.git.snapshots import Snapshots
from subagent_worker.workspace.host import Host, WorkspaceSpec, repository_of
from subagent_worker.workspace.placement import placement_of
from subagent_worker.workspace.preparing import Problems
from subagent_worker.workspace.workbench_sync import WorkbenchCopy
from subagent_worker.workspace.workspace import Workspace

_STILL_RAN = "(in the background: what it did after the checkpoint)"
_CUT_OFF = "(the call that was cut off)"


@dataclass
class AgentWorkspace:
    view: RunView
    agent: AgentState
    host: Host
    claim: int
    record: Callable[[CheckedOut | FilesLost], Awaitable[object]]
    interruptible: Callable[[], AbstractAsyncContextManager[None]]

    def __post_init__(self) -> None:
        self.role, self.placement = self.view.spec.roles[self.agent.role], placement_of(self.view)
        self.commands_dir = self.view.files.commands_dir / self.agent.id
        self._workbench = WorkbenchCopy(self.view.files, self.host.epoch)
        self._opened: Workspace | None = None
        self._snapshots: Snapshots | None = None
        self._fetched: set[str] = set()

    @cached_property
    def repository(self) -> Repository:
        """The open workspace's, if there is one. Reading commits does not take a workspace."""
        return self._opened.repository if self._opened else repository_of(self.view)

    @property
    def is_checkpointed(self) -> bool:
        return self.role.writes != "nothing" and self.placement.is_disposable

    @property
    def has_unsaved_changes(self) -> bool:
        """Whether a checkpoint is due. None is made while a call is changing the files."""
        agent = self.agent
        return bool(
            self.is_checkpointed and agent.checkout and agent.unsaved and not agent.changing
        )

    def base_of(self, start: str) -> str:
        return placement_of(self.view).base_of(start)  # Afresh, as the run's head moves.

    def command(self, call: str) -> ShellCommand:
        return ShellCommand(self.commands_dir / self.agent.command_folders.get(call, call))

    async def take_over(self) -> None:
        """Keep the agent's files if this host still has them intact, or record their loss."""
        if self.is_checkpointed and self.agent.checkout:
            await self.open()

    async def open(self) -> Workspace:
        """The workspace, after fencing off every worker that had the agent before."""
        if self._opened is None:
            spec, name = WorkspaceSpec.of(self.view, self.host), self.agent.workspace
            workspace = self.placement.workspace_type(
                spec, self.host, name, self.role, self.commands_dir
            )
            while True:
                others = workspace.fence.announce()
                await self.view.refresh()
                if self.agent.claim != self.claim:
                    raise ClaimLost(self.agent.id)
                if workspace.fence.take(others):
                    break
            if self.placement.is_disposable:
                await self._keep_or_abandon(workspace)
            self._opened = workspace
        return self._opened

    async def ready(self, *, for_commands: bool = False) -> Workspace:
        """The workspace, holding the files that the agent should see."""
        workspace, agent = await self.open(), self.agent
        await self.update_workbench()
        if self.role.writes == "nothing":
            await self._show_head(workspace, for_commands)
        elif not agent.checkout:
            base = self.base_of(agent.commit)
            wanted = CheckedOut(agent.id, base, base)
            if agent.unmerged:
                earlier, work = agent.unmerged
                wanted = structs.replace(earlier, commit=work)
            await self.fetch()
            workspace.fence.set_stamp(None)
            async with self.interruptible():
                problems = await self.placement.prepare(workspace, wanted.commit)
            if wanted.merge:
                await workspace.show_conflict(wanted.merge, wanted.commit)
            await self._announce(self._stamped(workspace, wanted), problems)
        return workspace

    async def show_conflict(self, base: str, both: str, paths: Text) -> CheckedOut:
        """Put both sides of a conflict in the files. The caller records the event."""
        with suppress(Refused):  # It is told of a failed set-up by the command that needs it.
            await self.ready()
        workspace = await self.open()
        await self.fetch(both)
        workspace.fence.set_stamp(None)
        await asyncio.to_thread(workspace.checkout.reset, both, clean=False)
        await workspace.show_conflict(both, both)
        return self._stamped(workspace, CheckedOut(self.agent.id, base, both, paths, merge=both))

    async def note_change(self) -> None:
        """Stamp the workspace with a call's token. Do so after logging it, before any change."""
        if self.is_checkpointed and self.agent.checkout:
            stamp = Stamp(self.agent.id, self.agent.tokens[-1], self.host.epoch)
            (await self.open()).fence.set_stamp(stamp)

    async def checkpoint(self) -> str:
        assert self.agent.checkout
        self._snapshots = self._snapshots or Snapshots((await self.open()).checkout)
        base, previous = self.agent.checkout.base, self.agent.checkout.commit
        return await asyncio.to_thread(self._snapshots.take, base, previous)

    async def snapshot(self, message: str) -> str | None:
        """Commit the agent's files as they are. None if it has no checkout to be merged."""
        if self.role.writes != "checkout" or self.agent.checkout is None:
            return None
        checkout = (await self.open()).checkout
        return await asyncio.to_thread(checkout.snapshot, self.agent.checkout.base, message)

    async def update_workbench(self) -> None:
        """Take what other hosts have written to the workbench."""
        if self.role.writes != "copy" and self._workbench.due(self.view.run.workbench):
            await self.view.refresh()  # Another process here may have taken a later version.
            await asyncio.to_thread(self._workbench.take, dict(self.view.run.workbench))

    async def workbench_changes(self) -> list[WorkbenchChanged]:
        if not (self.role.writes == "checkout" and self.is_checkpointed and self._opened):
            return []
        record = dict(self.view.run.workbench)
        if not (record or any(self.view.files.workbench.glob("*"))):
            return []
        return await asyncio.to_thread(self._workbench.changes, self.agent.id, record)

    async def fetch(self, *more: str) -> None:
        """Fetch the run's head, the agent's commits and `more`, unless this host has them."""
        if wanted := {*self.view.run.branch.commits, *self.agent.commits, *more} - self._fetched:
            await asyncio.to_thread(packs.fetch, self.view.files, wanted)
            self._fetched |= wanted

    def as_seen(self, path: str) -> str:
        """A path of the repository as the agent writes it, from the run's directory."""
        return self.repository.origin.from_top(path)

    async def describe_changes(self, old: str, new: str) -> Text | None:
        """A list of the files that differ between two commits, or None if none does."""
        if old == new:
            return None
        await self.fetch()
        changes = await asyncio.to_thread(self.repository.changes, old, new)
        listed = ", ".join(f"{self.as_seen(each.path)} ({each.status})" for each in changes)
        return self.view.blobs.keep(listed) if changes else None

    async def top_level(self) -> list[str]:
        """The names in the project's folder, with a slash after a folder's."""
        await self.fetch()
        paths = await asyncio.to_thread(self.repository.files, self.agent.commit)
        folder = f"{self.repository.origin.subdirectory}/".removeprefix("/")
        inside = (path.removeprefix(folder) for path in paths if path.startswith(folder))
        return sorted({"".join(path.partition("/")[:2]) for path in inside})

    async def _keep_or_abandon(self, workspace: Workspace) -> None:
        agent, stamp, epoch = self.agent, workspace.fence.stamp, self.host.epoch
        if not (self.is_checkpointed and agent.checkout):
            if trust.is_reusable(stamp, self.view.run.agents, epoch, by=agent.id):
                return
        elif await self._is_intact(workspace):
            workspace.fence.set_stamp(Stamp(agent.id, stamp.token if stamp else "", epoch))
            return
        else:
            calls = _unsaved_calls(agent)
            await self.record(FilesLost(agent.id, self.view.blobs.keep(calls) if calls else None))
        await stop_commands(self.commands_dir)
        await asyncio.to_thread(workspace.abandon)

    async def _is_intact(self, workspace: Workspace) -> bool:
        agent, stamp = self.agent, workspace.fence.stamp
        assert agent.checkout
        standing = trust.standing(stamp, agent, self.host.epoch)
        if standing == "doubtful":
            with suppress(GitError, TooLargeError):
                base, saved = agent.checkout.base, agent.checkout.commit
                return await asyncio.to_thread(workspace.checkout.holds, base, saved)
        return standing == "sound" and workspace.checkout.path.is_dir()

    async def _show_head(self, workspace: Workspace, for_commands: bool) -> None:
        """A read-only role sees the run's latest commit, whatever its commands did to that."""
        head, layout, problems = self.view.run.branch.head, workspace.layout, Problems()
        wanted = CheckedOut(self.agent.id, head, head, token=head, host=self.host.name)
        stamp = Stamp(self.agent.id, head, self.host.epoch)
        state = layout.state if layout and workspace.fence.stamp == stamp else "used"
        if state == "used" or (for_commands and state != "ready"):
            await self.fetch()
            workspace.fence.set_stamp(None)
            async with self.interruptible():
                if for_commands:
                    problems = await self.placement.prepare_afresh(workspace, head)
                else:
                    await workspace.reset_files(head)
            workspace.fence.set_stamp(stamp)
        await self._announce(wanted, problems)

    def _stamped(self, workspace: Workspace, checkout: CheckedOut) -> CheckedOut:
        token, self._snapshots = secrets.token_hex(4), None
        workspace.fence.set_stamp(Stamp(self.agent.id, token, self.host.epoch))
        return structs.replace(checkout, token=token, host=self.host.name)

    async def _announce(self, checkout: CheckedOut, problems: Problems) -> None:
        if self.agent.checkout != checkout:
            await self.record(checkout)
        if text := "\n".join(filter(None, (problems.install, problems.setup))):
            raise Refused(f"{text}\nThis call was not run; later ones will be.")


def _unsaved_calls(agent: AgentState) -> str:
    """A line for each call that no checkpoint has. The unfinished one is marked as such."""
    calls = [
        f"{words} {_CUT_OFF}" if call == agent.changing else words
        for call, words in agent.unsaved.items()
    ]
    jobs = [f"bash {command} {_STILL_RAN}" for command in agent.background.values()]
    return "\n".join(calls + jobs)
