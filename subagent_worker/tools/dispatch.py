"""Tools that turn to someone else: a subagent, a background command or the person."""

import asyncio
import time
from typing import Annotated

from msgspec import Meta, Struct

from events import vocabulary as v
from events.state.parts import AgentState
from events.text import abridge, one_line
from subagent_worker.agent import model_turn
from subagent_worker.agent.conversation import ToolCall
from subagent_worker.agent.session import AgentSession
from subagent_worker.refusal import Refused
from subagent_worker.sandbox import ShellCommand
from subagent_worker.tools.shell import collect, ended_jobs
from subagent_worker.tools.tool import ToolResult, Waiting, tool

WAIT_SECONDS = 1800.0
POLL_SECONDS = 0.1
NOBODY_ANSWERS = (
    "Nobody is there to answer, and your question was recorded. Choose what the person would "
    "most likely want, within the boundaries, and state that assumption when you finish."
)


class Dispatch(Struct):
    """Give a subagent a piece of work and get its report. Calls in one reply run side by side.
    With `background` this returns at once. `agent` names an earlier subagent, to steer it, to
    continue it after its report, or to `stop` it."""

    title: str
    brief: str
    background: bool = False
    agent: str | None = None
    stop: bool = False


class Wait(Struct):
    """Wait at no cost for the next background subagent or command to end. For commands,
    `timeout` in seconds returns their output so far."""

    timeout: Annotated[float, Meta(ge=0)] | None = None


class Ask(Struct):
    """Ask the person what only they can decide, and wait for the answer."""

    question: str
    options: list[str] = []


@tool()
async def dispatch(args: Dispatch, session: AgentSession, call: ToolCall) -> ToolResult | Waiting:
    run, agent = session.run, session.agent
    if args.agent and args.agent not in run.assignments:
        raise Refused(f"There is no subagent {args.agent!r}. Leave `agent` out to start a new one.")
    if args.stop:
        return await _stop(session, args.agent)
    sent = session.conversation.effects.get(call.key)
    if not isinstance(sent, v.Dispatched):
        if not args.brief.strip():
            raise Refused("The brief is empty, and it is all that the subagent would know.")
        child = args.agent or f"sub-{len(run.dispatches) + 1}"
        title, brief = one_line(args.title, 100) or child, session.view.blobs.keep(args.brief)
        sent = v.Dispatched(agent.id, call.key, child, title, brief, args.background)
        await session.record(sent)
    if args.background:
        return ToolResult(f"{sent.child} works in the background. `wait` returns its report.")
    if sent.child not in run.open_dispatches:
        return _report_of(session, sent.child)
    if _is_addressed(agent):
        text = f"The person has written. {sent.child} works on; `wait` returns its report."
        return ToolResult(text, waited=True)
    return Waiting("others", f"waiting for {', '.join(run.open_dispatches)}")


@tool()
async def wait(args: Wait, session: AgentSession, _: ToolCall) -> ToolResult | Waiting:
    agent = session.agent
    for mail in agent.inbox.values():
        if isinstance(mail, v.AgentEnded):
            return _report_of(session, mail.agent)
    if agent.background:
        return await _next_command(session, WAIT_SECONDS if args.timeout is None else args.timeout)
    if _is_addressed(agent):
        return ToolResult("A message has come; it follows.", waited=True)
    if agent.start.parent is None and session.run.open_dispatches:
        return Waiting("others", f"waiting for {', '.join(session.run.open_dispatches)}")
    raise Refused("Nothing runs in the background, so there is nothing to wait for.")


@tool()
async def ask(args: Ask, session: AgentSession, call: ToolCall) -> ToolResult | Waiting:
    run, agent, spec = session.run, session.agent, session.view.spec
    asked = session.conversation.effects.get(call.key)
    if not isinstance(asked, v.Asked):
        if not args.question.strip():
            raise Refused("The question is empty.")
        if spec.unattended:
            assumed = session.view.blobs.keep(f"{agent.id} decided alone: {args.question}")
            return ToolResult(NOBODY_ANSWERS, events=(v.Assumed(assumed),))
        so_far = sum(each.asked.agent == agent.id for each in run.questions.values())
        if spec.workflow.step(agent.step).produces and so_far >= spec.questions:
            raise Refused(f"You have had your {so_far} questions. List the rest as assumptions.")
        options = tuple(one_line(option, 140) for option in args.options[:8])
        text = session.view.blobs.keep(args.question)
        asked = v.Asked(f"q{call.key}", "agent", text, options, agent.id, call.key)
        await session.record(asked)
    if answer := run.questions[asked.question].answer:
        read = tuple(at for at, mail in agent.inbox.items() if mail == answer)
        return ToolResult(
            f"The person answers: {session.view.text(answer.text)}", bounded=True, read=read
        )
    if asked.question not in run.open_questions:
        return ToolResult("The question was withdrawn unanswered. Ask again if it still matters.")
    return Waiting("person", f"asks: {asked.text.head}")


def _is_addressed(agent: AgentState) -> bool:
    """Such mail ends a wait. The rest, like an answer to someone else, keeps until then."""
    urgent = v.Said | v.BriefFrozen | v.GoalFrozen | v.Dispatched
    return any(isinstance(mail, urgent) for mail in agent.inbox.values())


def _report_of(session: AgentSession, child: str) -> ToolResult:
    reports = {
        at: mail
        for at, mail in session.agent.inbox.items()
        if isinstance(mail, v.AgentEnded) and mail.agent == child
    }
    ending = session.run.agents[child].ending if child in session.run.agents else None
    endings = list(reports.values()) or ([ending] if ending else [])
    if not endings:
        return ToolResult(f"{child} was stopped before it began.")
    text = "\n".join(session.services.letter(session.view, each) for each in endings)
    return ToolResult(text, failed=endings[-1].ending != "reported", read=tuple(reports))


async def _stop(session: AgentSession, child: str | None) -> ToolResult | Waiting:
    if child is None:
        raise Refused("`stop` needs the `agent` to stop.")
    working = session.run.live.get(child)
    if (working and not working.stopping) or (not working and child in session.run.pending):
        await session.record(v.StopRequested(child))
    if child in session.run.open_dispatches:
        return Waiting("others", f"stopping {child}")
    report = _report_of(session, child)
    return ToolResult(report.text, read=report.read)


async def _next_command(session: AgentSession, seconds: float) -> ToolResult:
    commands_dir = {
        key: ShellCommand(session.commands_dir / key) for key in session.agent.background
    }
    deadline = time.time() + seconds
    while True:
        for key in ended_jobs(session):
            return await collect(session, key)
        if _is_addressed(session.agent) or time.time() >= deadline:
            lines = [
                f"Job {key} runs on.\n{abridge(job.output(), 2000)}"
                for key, job in commands_dir.items()
            ]
            return ToolResult("\n".join(lines), waited=True)
        await model_turn.keep_warm(session)
        async with session.interruptible():
            await asyncio.sleep(POLL_SECONDS)
