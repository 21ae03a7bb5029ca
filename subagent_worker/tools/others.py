"""Tools that turn to someone else: a subagent, a background command or the person."""

import asyncio
import time
from typing import Annotated

from msgspec import Meta, Struct

from events import vocabulary as v
from events.folds.parts import Agent
from events.forms import Refused
from events.text import abridge, one_line
from subagent_worker.agent import asking
from subagent_worker.agent.conversation import Call
from subagent_worker.agent.shift import Shift
from subagent_worker.sandbox import Job
from subagent_worker.tools.commands import collect, ended_jobs
from subagent_worker.tools.tool import Result, Waiting, tool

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
async def dispatch(args: Dispatch, shift: Shift, call: Call) -> Result | Waiting:
    run, agent = shift.run, shift.agent
    if args.agent and args.agent not in run.assignments:
        raise Refused(f"There is no subagent {args.agent!r}. Leave `agent` out to start a new one.")
    if args.stop:
        return await _stop(shift, args.agent)
    sent = shift.talk.effects.get(call.key)
    if not isinstance(sent, v.Dispatched):
        if not args.brief.strip():
            raise Refused("The brief is empty, and it is all that the subagent would know.")
        child = args.agent or f"sub-{len(run.dispatches) + 1}"
        title, brief = one_line(args.title, 100) or child, shift.view.blobs.keep(args.brief)
        sent = v.Dispatched(agent.id, call.key, child, title, brief, args.background)
        await shift.record(sent)
    if args.background:
        return Result(f"{sent.child} works in the background. `wait` returns its report.")
    if sent.child not in run.open_dispatches:
        return _report_of(shift, sent.child)
    if _is_addressed(agent):
        text = f"The person has written. {sent.child} works on; `wait` returns its report."
        return Result(text, waited=True)
    return Waiting("others", f"waiting for {', '.join(run.open_dispatches)}")


@tool()
async def wait(args: Wait, shift: Shift, _: Call) -> Result | Waiting:
    agent = shift.agent
    for mail in agent.inbox.values():
        if isinstance(mail, v.AgentEnded):
            return _report_of(shift, mail.agent)
    if agent.background:
        return await _next_command(shift, WAIT_SECONDS if args.timeout is None else args.timeout)
    if _is_addressed(agent):
        return Result("A message has come; it follows.", waited=True)
    if agent.start.parent is None and shift.run.open_dispatches:
        return Waiting("others", f"waiting for {', '.join(shift.run.open_dispatches)}")
    raise Refused("Nothing runs in the background, so there is nothing to wait for.")


@tool()
async def ask(args: Ask, shift: Shift, call: Call) -> Result | Waiting:
    run, agent, spec = shift.run, shift.agent, shift.view.spec
    asked = shift.talk.effects.get(call.key)
    if not isinstance(asked, v.Asked):
        if not args.question.strip():
            raise Refused("The question is empty.")
        if spec.unattended:
            assumed = shift.view.blobs.keep(f"{agent.id} decided alone: {args.question}")
            return Result(NOBODY_ANSWERS, events=(v.Assumed(assumed),))
        so_far = sum(each.asked.agent == agent.id for each in run.questions.values())
        if spec.workflow.step(agent.step).produces and so_far >= spec.questions:
            raise Refused(f"You have had your {so_far} questions. List the rest as assumptions.")
        options = tuple(one_line(option, 140) for option in args.options[:8])
        text = shift.view.blobs.keep(args.question)
        asked = v.Asked(f"q{call.key}", "agent", text, options, agent.id, call.key)
        await shift.record(asked)
    if answer := run.questions[asked.question].answer:
        read = tuple(at for at, mail in agent.inbox.items() if mail == answer)
        return Result(
            f"The person answers: {shift.view.text(answer.text)}", bounded=True, read=read
        )
    if asked.question not in run.open_questions:
        return Result("The question was withdrawn unanswered. Ask again if it still matters.")
    return Waiting("person", f"asks: {asked.text.head}")


def _is_addressed(agent: Agent) -> bool:
    """Such mail ends a wait. The rest, like an answer to someone else, keeps until then."""
    urgent = v.Said | v.BriefFrozen | v.GoalFrozen | v.Dispatched
    return any(isinstance(mail, urgent) for mail in agent.inbox.values())


def _report_of(shift: Shift, child: str) -> Result:
    reports = {
        at: mail
        for at, mail in shift.agent.inbox.items()
        if isinstance(mail, v.AgentEnded) and mail.agent == child
    }
    ending = shift.run.agents[child].ending if child in shift.run.agents else None
    endings = list(reports.values()) or ([ending] if ending else [])
    if not endings:
        return Result(f"{child} was stopped before it began.")
    text = "\n".join(shift.kit.letter(shift.view, each) for each in endings)
    return Result(text, failed=endings[-1].ending != "reported", read=tuple(reports))


async def _stop(shift: Shift, child: str | None) -> Result | Waiting:
    if child is None:
        raise Refused("`stop` needs the `agent` to stop.")
    working = shift.run.live.get(child)
    if (working and not working.stopping) or (not working and child in shift.run.pending):
        await shift.record(v.StopRequested(child))
    if child in shift.run.open_dispatches:
        return Waiting("others", f"stopping {child}")
    report = _report_of(shift, child)
    return Result(report.text, read=report.read)


async def _next_command(shift: Shift, seconds: float) -> Result:
    jobs = {key: Job(shift.jobs / key) for key in shift.agent.background}
    deadline = time.time() + seconds
    while True:
        for key in ended_jobs(shift):
            return await collect(shift, key)
        if _is_addressed(shift.agent) or time.time() >= deadline:
            lines = [
                f"Job {key} runs on.\n{abridge(job.output(), 2000)}" for key, job in jobs.items()
            ]
            return Result("\n".join(lines), waited=True)
        await asking.keep_warm(shift)
        async with shift.interruptible():
            await asyncio.sleep(POLL_SECONDS)
