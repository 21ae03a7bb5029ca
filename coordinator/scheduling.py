"""Starting, waking and stopping agents."""

from itertools import count

from coordinator.facts import Facts
from events.commands import WORK, Command
from events.decision import NOTHING, Decision, record
from events.state.agents import AgentState
from events.state.run import RunState
from events.state.steps import Exam
from events.vocabulary import AgentContinued, AgentStarted, StopRequested, Woken


def wake(run: RunState, _: Facts) -> Decision:
    """Queue each agent that has unread messages. After a stop, queue all agents and exams."""
    restarted = max(run.resumed, run.admitted)
    agents = [
        Command(agent.start.stream, run.id, agent.id)
        for agent in run.agents.live.values()
        if agent.woken < max(agent.last_mail, restarted)
    ]
    exams = [
        Command(exam.opened.stream, run.id, exam.id)
        for exam in (*(run.attempt.exams if run.attempt else ()), *run.checks.head_exams.values())
        if not exam.closed and exam.woken < restarted
    ]
    commands = (*agents, *exams)
    return Decision(tuple(Woken(command.subject) for command in commands), commands)


def stop_orphans(run: RunState, _: Facts) -> Decision:
    """Stop the subagents of a lead that has ended, since nobody would read their reports."""
    live = run.agents.live
    parents = {a.id: a.start.parent for a in live.values() if not a.stopping}
    parents |= {child: dispatch.agent for child, dispatch in run.dispatches.pending.items()}
    return record(*(StopRequested(child) for child, up in parents.items() if up and up not in live))


def start_dispatched(run: RunState, facts: Facts) -> Decision:
    """Start the subagent that has waited longest, if there is room for one more."""
    at_work = sum(agent.kind == "subagent" for agent in run.agents.live.values())
    if not run.dispatches.pending or at_work >= facts.spec.parallel:
        return NOTHING
    dispatch = next(iter(run.dispatches.pending.values()))
    if dispatch.child in run.agents:
        return continue_agent(run, run.agents[dispatch.child])
    role = facts.spec.roles[run.agents[dispatch.agent].role].delegate
    child, workspace = dispatch.child, _free_workspace(run)
    return _start(run, AgentStarted(child, role, dispatch.title, workspace, WORK, dispatch.agent))


def start_step_agent(run: RunState, role: str, title: str) -> Decision:
    return _start(run, AgentStarted(_new_name(run, role), role, title, _free_workspace(run), WORK))


def start_examiner(run: RunState, role: str, exam: Exam) -> Decision:
    """Start the agent that gives a verdict, on the exam's machine and in a new workspace."""
    name = _new_name(run, role)
    return _start(run, AgentStarted(name, role, "verdict", name, exam.opened.stream, exam=exam.id))


def start_resolver(run: RunState, role: str, title: str) -> Decision:
    name, workspace = _new_name(run, "merge"), _free_workspace(run)
    return _start(run, AgentStarted(name, role, title, workspace, WORK, resolves=True))


def continue_agent(run: RunState, agent: AgentState) -> Decision:
    workspace = _free_workspace(run, preferred=agent.workspace)
    command = Command(agent.start.stream, run.id, agent.id)
    return Decision((AgentContinued(agent.id, workspace),), (command,))


def _start(run: RunState, started: AgentStarted) -> Decision:
    return Decision((started,), (Command(started.stream, run.id, started.agent),))


def _new_name(run: RunState, role: str) -> str:
    names = (role if n == 1 else f"{role}-{n}" for n in count(1))
    return next(name for name in names if name not in run.agents)


def _free_workspace(run: RunState, preferred: str | None = None) -> str:
    """Pick a workspace to reuse, because updating a checkout is much faster than making one."""
    taken = {agent.workspace for agent in run.agents.live.values()} | run.agents.unsaved_workspaces
    if preferred and preferred not in taken:
        return preferred
    return next(workspace for workspace in map(str, count(1)) if workspace not in taken)
