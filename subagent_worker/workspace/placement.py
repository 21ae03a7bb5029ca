"""Where a run's agents work: in copies of the project, or in the person's own directory."""

from collections.abc import Sequence
from pathlib import Path

from events.documents import HiddenFile
from events.state.agents import AgentState
from events.state.view import RunView
from events.vocabulary import Merged
from subagent_worker.sandbox import stop_commands
from subagent_worker.workspace.host import WorkspaceSpec
from subagent_worker.workspace.preparing import Problems, prepare
from subagent_worker.workspace.workspace import InPlaceWorkspace, Workspace


class Placement:
    """The default: each agent and each check has a copy, and `apply` delivers the result."""

    workspace_type = Workspace
    is_disposable = True  # A workspace is checkpointed, and rebuilt if it is in doubt.

    def for_commit(self, commit: str) -> "Placement":
        """Where a check of this commit runs."""
        return self

    def base_of(self, start: str) -> str:
        """The commit that an agent's files build on, if its work began at `start`."""
        return start

    async def prepare(
        self,
        workspace: Workspace,
        commit: str,
        *,
        clean: bool = True,
        hidden: Sequence[HiddenFile] = (),
    ) -> Problems:
        return await prepare(workspace, commit, clean=clean, hidden=hidden)

    async def prepare_afresh(self, workspace: Workspace, commit: str) -> Problems:
        """As `prepare`, and without anything that an earlier command wrote."""
        return await prepare(workspace, commit)

    async def after_report(self, commands_dir: Path) -> None:
        await stop_commands(commands_dir)

    def merge_unfinished(self, agent: AgentState, work: str) -> list[Merged]:
        """The merge, if any, of the work of an agent that ended without reporting."""
        return []

    def writable_paths(self, spec: WorkspaceSpec) -> list[Path]:
        """The paths of the person's that agents can change."""
        return list(map(Path, spec.confinement.allow_write))

    def missing_outputs(self, spec: WorkspaceSpec) -> tuple[str, ...]:
        """The person's build outputs that a check does not see."""
        return spec.origin.outputs

    def tell_judge(self, base: str, commit: str) -> str:
        return (
            f"Your copy holds commit {commit}. `git diff {base}` shows all the work, and "
            f"`git worktree add $TMPDIR/old {base}` gives the original code."
        )


class InPlace(Placement):
    """`--in-place`: every change is at once the person's, and commands outlive their agent."""

    workspace_type = InPlaceWorkspace
    is_disposable = False

    def __init__(self, head: str) -> None:
        self._head = head

    def for_commit(self, commit: str) -> Placement:
        return self if commit == self._head else Placement()

    def base_of(self, start: str) -> str:
        return self._head  # The one directory holds whatever has been merged since.

    async def prepare(
        self,
        workspace: Workspace,
        commit: str,
        *,
        clean: bool = True,
        hidden: Sequence[HiddenFile] = (),
    ) -> Problems:
        return Problems()

    async def prepare_afresh(self, workspace: Workspace, commit: str) -> Problems:
        await workspace.reset(commit)
        return Problems()

    async def after_report(self, commands_dir: Path) -> None:
        pass

    def merge_unfinished(self, agent: AgentState, work: str) -> list[Merged]:
        return [Merged(agent.id, work, agent.start.title)]

    def writable_paths(self, spec: WorkspaceSpec) -> list[Path]:
        return [spec.root, *super().writable_paths(spec)]

    def missing_outputs(self, spec: WorkspaceSpec) -> tuple[str, ...]:
        return ()

    def tell_judge(self, base: str, commit: str) -> str:
        return "You are in the real directory, read-only, and can see the processes left running."


def placement_of(view: RunView) -> Placement:
    return InPlace(view.run.branch.head) if view.spec.in_place else Placement()
