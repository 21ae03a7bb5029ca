"""Decides whether the files in a workspace are those that the log says they are."""

from collections.abc import Mapping
from typing import Literal

from events.state.agents import AgentState
from subagent_worker.workspace.fence import Stamp

Standing = Literal["sound", "doubtful", "lost"]


def belongs_to(stamp: Stamp | None, agent: AgentState) -> bool:
    """Whether a stamp is one that the log expects for this agent.

    Release 0.1 stamped nothing and made no checkpoints, so its files are taken on trust.
    """
    return stamp.agent == agent.id and stamp.token in agent.tokens if stamp else "" in agent.tokens


def standing(stamp: Stamp | None, agent: AgentState, epoch: str) -> Standing:
    """How far a working agent's files can be trusted.

    Doubtful ones are sound if they equal its checkpoint.
    """
    if not belongs_to(stamp, agent):
        return "lost"  # The disk is behind the log, or ahead of it, or was never the agent's.
    if stamp is None or stamp.epoch == epoch:
        return "sound"
    return "lost" if agent.unsaved or agent.background else "doubtful"


def is_reusable(stamp: Stamp | None, agents: Mapping[str, AgentState], epoch: str, by: str) -> bool:
    """Whether a checkout can be updated in place: it is intact, and nothing else writes to it."""
    if stamp is None or stamp.epoch != epoch or (holder := agents.get(stamp.agent)) is None:
        return False
    return stamp.token in holder.tokens and (holder.ending is not None or holder.id == by)
