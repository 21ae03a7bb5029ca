"""A run's agents as people see them: with one name each, and with those that have yet to start."""

from dataclasses import replace

from events.state.agents import AgentState
from events.state.run import RunState
from events.state.view import RunView
from events.vocabulary import AgentStarted, Dispatched, Merged


def name_of(run: RunState, agent: str, title: str = "") -> str:
    """Its id, and for a subagent the title of its latest piece: "sub-2 (Add reading time)"."""
    known = run.agents.get(agent)
    is_subagent = known.kind == "subagent" if known else agent in run.dispatches.by_subagent
    return f"{agent} ({title or run.title_of(agent)})" if is_subagent else agent


def author_of(run: RunState, piece: Merged) -> str:
    """The name that its agent had then, so that no later piece is blamed for this one."""
    return name_of(run, piece.agent, piece.title)


def author_at(run: RunState, commit: str) -> str:
    """Of the piece that made this commit of the branch."""
    return author_of(run, run.branch.merge_of(commit))


def everyone(view: RunView) -> dict[str, AgentState]:
    """By id, in the order in which they first started or were dispatched."""
    return view.run.agents | queued(view)


def queued(view: RunView) -> dict[str, AgentState]:
    """The subagents whose piece waits for a free slot. The fold has no state for those yet."""
    return {child: _queued(view, each) for child, each in view.run.dispatches.pending.items()}


def _queued(view: RunView, piece: Dispatched) -> AgentState:
    if earlier := view.run.agents.get(piece.child):
        return replace(earlier, ending=None, ended_at=None)
    lead = view.run.agents[piece.agent]
    role = view.spec.roles[lead.role].delegate
    start = AgentStarted(piece.child, role, piece.title, "", lead.start.stream, lead.id)
    return AgentState(start, lead.step, "", view.run.updated_at, woken=0)
