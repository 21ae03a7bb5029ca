"""Forking: a new run that shares another's log up to one of the lead's turns."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import json, structs

from coordinator.requests.log_draft import LogDraft, changes_files
from coordinator.requests.start import branch_name
from events import vocabulary as v
from events.errors import InputError
from events.spec import Spec
from events.state.agents import AgentState
from events.state.run import RunState
from events.text import Text, name_of
from events.tool_traits import Traits

STOPPED = "This run was forked, which stopped {}. What they had not reported is not in the files."
UNSAVED = (
    "This run was forked. Your changes since your last checkpoint are not in the files. "
    "Look at them before you go on."
)


class Fork(NamedTuple):
    draft: LogDraft  # The new run's log, which ends paused.
    agent: str
    turn: int
    is_exact: bool  # Whether the agent gets its files exactly as they were at that turn.


def fork(
    run: str,
    parent: RunState,
    spec: Spec,
    entries: Sequence[v.Entry],
    turn: int | None,
    tools: Traits,
    now: float,
    drift: float = 0.0,
    by: str = "",
) -> Fork:
    """Copy the parent's log up to just before a turn. The fold of `Forked` drops its costs."""
    if spec.in_place:
        raise InputError(
            f"Run {parent.id} works in place, where two runs cannot. Follow it up with "
            "`perennial resume`, or start a new run."
        )
    agent = _main_agent(parent, spec)
    turn = agent.turns if turn is None else turn
    cut = _before_turn(entries, agent, turn)
    draft = LogDraft(run, entries[:cut], now, drift)
    if not draft.run.is_open:
        raise InputError(f"The run was ending at turn {turn}. Give an earlier --turn.")

    unreported = ", ".join(draft.run.dispatches.open)
    news = [STOPPED.format(unreported)] if unreported else []
    is_exact, checkout = True, draft.run.agents[agent.id].checkout
    if checkout and spec.roles[agent.role].writes == "checkout":
        commit, is_exact = _files_at(entries, cut, checkout, tools)
        draft.add(structs.replace(checkout, commit=commit), writer=agent.id)
        news += [] if is_exact else [UNSAVED]
    draft.leave_commands_behind(tools)

    own_spec = json.encode(structs.replace(spec, branch=branch_name(run, parent.title)))
    draft.blobs += [own_spec, *(text.encode() for text in news)]
    draft.add(v.Forked(parent.id, name_of(own_spec), by), parent.budget.limits)
    draft.add(
        *(v.Told(agent.id, Text.of(text), "mail", len(text)) for text in news), writer=agent.id
    )
    draft.add(v.RunPaused("It was forked, and is not yet going."))
    return Fork(draft, agent.id, turn, is_exact)


def _main_agent(run: RunState, spec: Spec) -> AgentState:
    """The lead; else the latest agent that worked on the files; else the latest of any step."""

    def rank(agent: AgentState) -> tuple[bool, bool, float]:
        is_lead = spec.roles[agent.role].delegates
        return is_lead, not spec.workflow.step(agent.step).produces, agent.started_at

    step_agents = [agent for agent in run.agents.by_step.values() if agent.turns]
    if not step_agents:
        raise InputError(f"Run {run.id} has taken no turn yet. Wait for one, or start a new run.")
    return max(step_agents, key=rank)


def _before_turn(entries: Sequence[v.Entry], agent: AgentState, turn: int) -> int:
    """How many entries precede the request for a turn. At that point every call has a result."""
    requested, answered = 0, []
    for entry in entries:
        if entry.writer == agent.id and isinstance(entry.event, v.Requested):
            requested = entry.position
        elif entry.writer == agent.id and isinstance(entry.event, v.Replied):
            answered.append(requested)
    if not 1 <= turn <= len(answered):
        raise InputError(f"{agent.id} has no turn {turn}. Give --turn from 1 to {len(answered)}.")
    return answered[turn - 1] - 1


def _files_at(
    entries: Sequence[v.Entry], cut: int, checkout: v.CheckedOut, tools: Traits
) -> tuple[str, bool]:
    """The commit that is nearest to a writing agent's files at the cut, and whether it is exact.

    A step's checkpoint follows the next request. Release 0.1 made one only at a handoff or an end.
    """
    saved, exact = checkout.commit, True
    for event in (entry.event for entry in entries[:cut] if entry.writer == checkout.agent):
        match event:
            case (
                v.CheckedOut(commit=commit)
                | v.Checkpointed(commit=commit)
                | v.GenerationBegan(files=str(commit))
            ):
                saved, exact = commit, True
            case v.ToolFinished() if changes_files(event.tool, tools):
                exact = False
    if exact:
        return saved, True
    for event in (entry.event for entry in entries[cut:] if entry.writer == checkout.agent):
        match event:
            case v.ToolStarted() if changes_files(event.tool, tools):
                break
            case v.CheckedOut():
                break
            case (
                v.Checkpointed(commit=commit)
                | v.Merged(commit=commit)
                | v.AgentEnded(work=str(commit))
                | v.GenerationBegan(files=str(commit))
            ):
                return commit, True
    return saved, False
