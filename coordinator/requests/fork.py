"""Where a fork leaves its parent's log, and which files go with that place."""

from collections.abc import Sequence

from coordinator.requests.log_draft import CHANGING_TOOLS
from events import vocabulary as v
from events.errors import InputError
from events.spec import Spec
from events.state.parts import AgentState
from events.state.run import RunState


def leader_of(run: RunState, spec: Spec) -> AgentState:
    """The lead; without one, whoever last led the work, or else the brief or the goal."""

    def rank(agent: AgentState) -> tuple[bool, bool, float]:
        is_lead = "dispatch" in spec.roles[agent.role].tools
        return is_lead, not spec.workflow.step(agent.step).produces, agent.started_at

    step_agents = [agent for agent in run.step_agents.values() if agent.turns]
    if not step_agents:
        raise InputError(f"Run {run.id} has taken no turn yet. Wait for one, or start a new run.")
    return max(step_agents, key=rank)


def before_turn(entries: Sequence[v.Entry], agent: AgentState, turn: int) -> int:
    """How many entries precede the request for a turn. Every earlier call has its result there."""
    requested, answered = 0, []
    for entry in entries:
        if entry.writer == agent.id and isinstance(entry.event, v.Requested):
            requested = entry.position
        elif entry.writer == agent.id and isinstance(entry.event, v.Replied):
            answered.append(requested)
    if not 1 <= turn <= len(answered):
        raise InputError(f"{agent.id} has no turn {turn}. Give --turn from 1 to {len(answered)}.")
    return answered[turn - 1] - 1


def files_at(entries: Sequence[v.Entry], cut: int, checkout: v.CheckedOut) -> tuple[str, bool]:
    """The commit that is nearest to a writing agent's files at the cut, and whether it is exact.

    Its checkout is recorded only when it hands off or ends, not at every turn.
    """
    saved, exact = checkout.commit, True
    for event in (entry.event for entry in entries[:cut] if entry.writer == checkout.agent):
        match event:
            case v.CheckedOut(commit=commit) | v.GenerationBegan(files=str(commit)):
                saved, exact = commit, True
            case v.ToolFinished() if event.tool in CHANGING_TOOLS:
                exact = False
    if exact:
        return saved, True
    for event in (entry.event for entry in entries[cut:] if entry.writer == checkout.agent):
        match event:
            case v.ToolStarted() if event.tool in CHANGING_TOOLS:
                break
            case v.CheckedOut():
                break
            case (
                v.Merged(commit=commit)
                | v.AgentEnded(work=str(commit))
                | v.GenerationBegan(files=str(commit))
            ):
                return commit, True
    return saved, False
