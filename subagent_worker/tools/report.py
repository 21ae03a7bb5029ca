"""Tools that end an agent's work: `report`, and the forms of other packages."""

import asyncio
from typing import Any

import msgspec
from msgspec import Struct, structs

from events import vocabulary as v
from events.forms import Form, Observation, Submission
from events.printable import safe
from events.state.run import RunState
from events.text import Text, abridge
from subagent_worker.agent.conversation import Conversation, ToolCall
from subagent_worker.agent.ending import describe_changes
from subagent_worker.agent.session import AgentSession
from subagent_worker.refusal import Refused
from subagent_worker.sandbox import stop_commands
from subagent_worker.tools.tool import Tool, ToolResult, define, tool
from subagent_worker.workspace.git import Conflict, unresolved


class Report(Struct):
    """Finish. `summary`: a few lines on what is done and how you know. `details`: anything
    longer. `risks`: what you could not check, or doubt."""

    summary: str
    details: str | None = None
    risks: str | list[str] | None = None


@tool(ends="work")
async def report(args: Report, session: AgentSession, call: ToolCall) -> ToolResult:
    agent, keep = session.agent, session.view.blobs.keep
    if isinstance(conflict := session.conversation.effects.get(call.key), v.Conflicted):
        return await _hand_back(session, conflict)
    _refuse_if_early(session)
    risks = "\n".join(args.risks) if isinstance(args.risks, list) else args.risks
    ended = v.AgentEnded(
        agent.id,
        "reported",
        keep(args.summary.strip() or "(no summary)"),
        keep(args.details) if args.details else None,
        keep(risks) if risks else None,
    )
    if not session.view.spec.in_place:
        await stop_commands(session.commands_dir)
    if session.role.writes != "checkout" or not (agent.checkout or agent.unmerged):
        return _ending(session, ended)

    workspace = await session.workplace()
    assert agent.checkout
    base, head = agent.checkout.base, session.run.head
    message = safe(f"{_subject(session)}\n\n{abridge(args.summary.strip(), 4000)}")
    work = await asyncio.to_thread(workspace.checkout.snapshot, base, message)
    conflicts = session.view.text(agent.checkout.conflicts).splitlines()
    if left := await asyncio.to_thread(unresolved, workspace.repository, work, conflicts):
        raise Refused(f"Both sides of a conflict are still in: {', '.join(left)}. Resolve that.")
    merged = await asyncio.to_thread(workspace.repository.merge, head, base, work, message)
    if isinstance(merged, Conflict):
        paths, facts = keep("\n".join(merged.paths)), keep(merged.facts)
        conflict = v.Conflicted(agent.id, call.key, head, merged.commit, paths, facts)
        await session.record(conflict)
        return await _hand_back(session, conflict)

    if left_out := workspace.checkout.left_out():
        note = f"[Ignored, so not merged: {abridge(', '.join(left_out), 300)}]"
        ended = structs.replace(ended, summary=keep(f"{session.view.text(ended.summary)}\n{note}"))
    ended = structs.replace(ended, changed=await describe_changes(session, head, merged))
    moved = [v.Merged(agent.id, merged, _subject(session))] if merged != head else []
    return _ending(session, *moved, ended, head=head)


def from_form(form: Form) -> Tool:
    async def submit(args: Any, session: AgentSession, _: ToolCall) -> ToolResult:
        _refuse_if_early(session)
        seen = await _observations(session)
        events = form.accept(args, Submission(session.view, session.agent, seen))
        await stop_commands(session.commands_dir)
        ended = v.AgentEnded(session.agent.id, "reported", Text(f"It called {form.name}."))
        return _ending(session, *events, ended)

    return Tool(define(form.name, form.arguments), form.arguments, submit, "work")


def _subject(session: AgentSession) -> str:
    return session.agent.start.title if session.agent.start.parent else session.run.title


def _refuse_if_early(session: AgentSession) -> None:
    if session.agent.start.parent is None and session.run.open_dispatches:
        busy = ", ".join(session.run.open_dispatches)
        raise Refused(f"Not yet: {busy} still at work. `wait` for them, or stop them.")
    if session.agent.inbox:
        raise Refused("Not yet: a message has come, and follows. Take it in, then finish.")


def _ending(session: AgentSession, *events: v.Event, head: str | None = None) -> ToolResult:
    def holds(run: RunState) -> bool:
        return run.active and not session.agent.inbox and head in (None, run.head)

    return ToolResult("Received.", waited=True, events=events, holds_if=holds)


async def _hand_back(session: AgentSession, conflict: v.Conflicted) -> ToolResult:
    """Put both sides in the checkout. Repeating this is safe until its result is recorded."""
    checkout = (await session.workspace()).checkout
    await asyncio.to_thread(checkout.reset, conflict.commit, clean=False)
    text = (
        "Not merged: work that others reported meanwhile conflicts with yours. Your files now hold "
        "both. Resolve the conflict so that both changes survive, check the result, and `report` "
        f"again.\n\n{session.view.text(conflict.facts)}"
    )
    now_holds = v.CheckedOut(session.agent.id, conflict.base, conflict.commit, conflict.paths)
    return ToolResult(text, failed=True, events=(now_holds,))


async def _observations(session: AgentSession) -> list[Observation]:
    """What the agent ran and read, in every generation."""
    blobs, seen = session.view.blobs, []
    replay = Conversation(0, blobs.get)
    for entry in await session.view.log.read(session.run.id, agent=session.agent.id):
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
