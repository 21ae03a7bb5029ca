"""Tools that end an agent's work: `report`, and the forms of other packages."""

import asyncio
from typing import Any

import msgspec
from msgspec import Struct, structs

from events import vocabulary as v
from events.folds.run import Run
from events.forms import Form, Observation, Refused, Submission
from events.printable import safe
from events.text import Text, abridge
from subagent_worker.agent.conversation import Call, Conversation
from subagent_worker.agent.ending import describe_changes
from subagent_worker.agent.shift import Shift
from subagent_worker.sandbox import stop_jobs
from subagent_worker.tools.tool import Result, Tool, define, tool
from subagent_worker.workspace import Conflict, unresolved


class Report(Struct):
    """Finish. `summary`: a few lines on what is done and how you know. `details`: anything
    longer. `risks`: what you could not check, or doubt."""

    summary: str
    details: str | None = None
    risks: str | list[str] | None = None


@tool(ends="work")
async def report(args: Report, shift: Shift, call: Call) -> Result:
    agent, keep = shift.agent, shift.view.blobs.keep
    if isinstance(conflict := shift.talk.effects.get(call.key), v.Conflicted):
        return await _hand_back(shift, conflict)
    _refuse_if_early(shift)
    risks = "\n".join(args.risks) if isinstance(args.risks, list) else args.risks
    ended = v.AgentEnded(
        agent.id,
        "reported",
        keep(args.summary.strip() or "(no summary)"),
        keep(args.details) if args.details else None,
        keep(risks) if risks else None,
    )
    if not shift.view.spec.in_place:
        await stop_jobs(shift.jobs)
    if shift.role.writes != "checkout" or not (agent.checkout or agent.unmerged):
        return _ending(shift, ended)

    seat = await shift.workplace()
    assert agent.checkout
    base, head = agent.checkout.base, shift.run.head
    message = safe(f"{_subject(shift)}\n\n{abridge(args.summary.strip(), 4000)}")
    work = await asyncio.to_thread(seat.checkout.snapshot, base, message)
    conflicts = shift.view.text(agent.checkout.conflicts).splitlines()
    if left := await asyncio.to_thread(unresolved, seat.repository, work, conflicts):
        raise Refused(f"Both sides of a conflict are still in: {', '.join(left)}. Resolve that.")
    merged = await asyncio.to_thread(seat.repository.merge, head, base, work, message)
    if isinstance(merged, Conflict):
        paths, facts = keep("\n".join(merged.paths)), keep(merged.facts)
        conflict = v.Conflicted(agent.id, call.key, head, merged.commit, paths, facts)
        await shift.record(conflict)
        return await _hand_back(shift, conflict)

    if left_out := seat.checkout.left_out():
        note = f"[Ignored, so not merged: {abridge(', '.join(left_out), 300)}]"
        ended = structs.replace(ended, summary=keep(f"{shift.view.text(ended.summary)}\n{note}"))
    ended = structs.replace(ended, changed=await describe_changes(shift, head, merged))
    moved = [v.Merged(agent.id, merged, _subject(shift))] if merged != head else []
    return _ending(shift, *moved, ended, head=head)


def from_form(form: Form) -> Tool:
    async def submit(args: Any, shift: Shift, _: Call) -> Result:
        _refuse_if_early(shift)
        seen = await _observations(shift)
        events = form.accept(args, Submission(shift.view, shift.agent, seen))
        await stop_jobs(shift.jobs)
        ended = v.AgentEnded(shift.agent.id, "reported", Text(f"It called {form.name}."))
        return _ending(shift, *events, ended)

    return Tool(define(form.name, form.arguments), form.arguments, submit, "work")


def _subject(shift: Shift) -> str:
    return shift.agent.start.title if shift.agent.start.parent else shift.run.title


def _refuse_if_early(shift: Shift) -> None:
    if shift.agent.start.parent is None and shift.run.open_dispatches:
        busy = ", ".join(shift.run.open_dispatches)
        raise Refused(f"Not yet: {busy} still at work. `wait` for them, or stop them.")
    if shift.agent.inbox:
        raise Refused("Not yet: a message has come, and follows. Take it in, then finish.")


def _ending(shift: Shift, *events: v.Event, head: str | None = None) -> Result:
    def holds(run: Run) -> bool:
        return run.active and not shift.agent.inbox and head in (None, run.head)

    return Result("Received.", waited=True, events=events, holds_if=holds)


async def _hand_back(shift: Shift, conflict: v.Conflicted) -> Result:
    """Put both sides in the checkout. Repeating this is safe until its result is recorded."""
    checkout = (await shift.seat()).checkout
    await asyncio.to_thread(checkout.reset, conflict.commit, clean=False)
    text = (
        "Not merged: work that others reported meanwhile conflicts with yours. Your files now hold "
        "both. Resolve the conflict so that both changes survive, check the result, and `report` "
        f"again.\n\n{shift.view.text(conflict.facts)}"
    )
    now_holds = v.CheckedOut(shift.agent.id, conflict.base, conflict.commit, conflict.paths)
    return Result(text, failed=True, events=(now_holds,))


async def _observations(shift: Shift) -> list[Observation]:
    """What the agent ran and read, in every generation."""
    blobs, seen = shift.view.blobs, []
    replay = Conversation(0, blobs.get)
    for entry in await shift.view.log.read(shift.run.id, agent=shift.agent.id):
        replay.apply(entry)
        if isinstance(finished := entry.event, v.ToolFinished) and not finished.refused:
            call, _ = replay.history[-1]
            subject = str(call.arguments.get("command") or call.arguments.get("path") or "")
            if finished.spill:
                output = blobs.get(finished.spill).decode()
            else:
                output = msgspec.json.decode(blobs.get(finished.result))[0]["text"]
            seen.append(Observation(call.tool, subject, output, finished.failed))
    return seen
