"""Commits what working agents have changed since their checkpoints. They are not disturbed."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from events.state.agents import AgentState
from events.state.run import RunState
from events.state.view import RunView
from events.vocabulary import Checkpointed
from subagent_worker.sandbox import Epoch
from subagent_worker.workspace import trust
from subagent_worker.workspace.fence import Fence
from subagent_worker.workspace.git import Checkout
from subagent_worker.workspace.host import WorkspaceSpec, epoch_file_of
from subagent_worker.workspace.placement import placement_of


def checkpoints(view: RunView, run: RunState, *, mid_call: bool) -> Iterator[Checkpointed]:
    """For each agent of `run` whose files this host can vouch for. This blocks.

    With `mid_call`, also for one whose command is still changing them.
    """
    with closing(Epoch(str(epoch_file_of(view.log.home.root.resolve())))) as epoch:
        for agent in list(run.agents.live.values()):
            has_no_other = "" in agent.tokens  # Release 0.1 made no checkpoints.
            is_in_time = mid_call or has_no_other or not agent.changing
            is_due = is_in_time and (agent.unsaved or agent.background)
            if agent.checkout and is_due and _is_at_hand(view, agent, epoch.name):
                yield Checkpointed(
                    agent.id, snapshot(view, agent.workspace, agent.checkout.base)[0]
                )
        epoch.leave()


def snapshot(view: RunView, workspace: str, base: str) -> tuple[str, list[str]]:
    """A commit of a workspace's files, and the ignored ones that it leaves out."""
    with tempfile.TemporaryDirectory(prefix="perennial-") as index:
        checkout = Checkout(
            WorkspaceSpec.of(view).repository, files_of(view, workspace), Path(index)
        )
        return checkout.snapshot(base, "Unfinished work"), checkout.left_out()


def files_of(view: RunView, workspace: str) -> Path:
    folder = Fence.of(view.files.workspaces / workspace).folder
    return placement_of(view).workspace_type.path_in(WorkspaceSpec.of(view), folder)


def _is_at_hand(view: RunView, agent: AgentState, epoch: str) -> bool:
    if view.spec.in_place:
        return True
    stamp = Fence.of(view.files.workspaces / agent.workspace).stamp
    is_sound = trust.standing(stamp, agent, epoch) == "sound"
    return is_sound and files_of(view, agent.workspace).is_dir()
