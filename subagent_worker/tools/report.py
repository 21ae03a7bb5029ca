"""The `report` tool: an agent finishes, and its work is merged or handed back."""

import asyncio
from functools import partial

from msgspec import Struct, structs

from events import vocabulary as v
from events.state.run import RunState
from events.text import Text, abridge, one_line, well_formed
from subagent_worker.boundaries.enforcing import breaches
from subagent_worker.refusal import Refused
from subagent_worker.sandbox import stop_commands
from subagent_worker.tools.tool import ToolContext, ToolResult, tool
from subagent_worker.workspace.git import Conflict, TooLargeError
from subagent_worker.workspace.git.pieces import commit_message


class Report(Struct):
    """Finish. `summary`: a few lines on what is done and how you know. `details`: anything
    longer. `risks`: what you could not check, or doubt. `settled_by`: the id of a criterion whose
    check would put those risks to rest. `handover`: what whoever takes over the project must know,
    a sentence an item: which files are generated and from what, dead ends, useful scripts."""

    summary: str
    details: str | None = None
    risks: str | list[str] | None = None
    settled_by: str | None = None
    handover: str | list[str] | None = None


@tool(submits="report", searchable=False)
async def report(args: Report, context: ToolContext) -> ToolResult:
    """Merge the agent's work into the run's head and end it, or return the conflict to it."""
    agent = context.agent
    if isinstance(conflict := context.effect, v.Conflicted):  # Recorded just before a crash.
        return await _return_conflict(context, conflict)
    _refuse_if_early(context)
    ended = _as_event(args, context)
    await context.workspace.placement.after_report(context.workspace.commands_dir)
    if context.workspace.role.writes != "checkout" or not (agent.checkout or agent.unmerged):
        return _ending(context, ended)
    return await _merge(context, ended, args.summary)


def _as_event(args: Report, context: ToolContext) -> v.AgentEnded:
    blobs = context.view.blobs
    risks = "\n".join(args.risks) if isinstance(args.risks, list) else args.risks
    return v.AgentEnded(
        context.agent.id,
        "reported",
        blobs.keep(args.summary.strip() or "(no summary)"),
        blobs.keep(args.details) if args.details else None,
        blobs.keep(risks) if risks else None,
        settled_by=next((c.id for c in context.view.criteria if c.id == args.settled_by), None),
        handover=blobs.save(items) if (items := _items(args.handover)) else None,
    )


async def _merge(context: ToolContext, ended: v.AgentEnded, summary: str) -> ToolResult:
    """Merge the agent's files, or hand them back for a conflict or a crossed boundary."""
    agent, keep = context.agent, context.view.blobs.keep
    workspace = await context.workspace.ready()
    assert agent.checkout
    base, head = context.workspace.base_of(agent.checkout.base), context.run.branch.head
    message = commit_message(context.run.id, _subject(context), summary)
    sync = context.run.branch.conflict if agent.start.resolves else None
    # The agent answers for what changed since `given`. Boundaries are measured from `originals`.
    synced, given, originals = None, base, context.run.branch.base_of(base)
    if sync:
        synced, given, originals = sync.incoming.files, sync.commit, sync.incoming.base
    await context.workspace.fetch(*filter(None, [synced, given, originals]))
    try:
        work = await asyncio.to_thread(workspace.checkout.snapshot, base, message)
    except TooLargeError as error:
        raise Refused(f"Not merged. {error}") from None
    conflicts = context.view.text(agent.checkout.conflicts).splitlines()
    merge = agent.checkout.merge
    if left := await asyncio.to_thread(workspace.repository.unresolved, work, conflicts, merge):
        names = _listed(context, left)
        raise Refused(f"Both sides of a conflict are still in: {names}. Resolve that.")
    if merge and (left := await asyncio.to_thread(workspace.repository.unnoticed, work, merge)):
        settled = v.CheckedOut(agent.id, base, work, host=agent.checkout.host)
        return _ask_once(context, left, settled)
    if crossed := await asyncio.to_thread(breaches, context.view, work, given, originals):
        return _hand_back(context, "; ".join(crossed), originals)
    authors = {
        m.commit: f'{m.agent} ("{one_line(m.title, 80)}")' for m in context.run.branch.merges
    }
    merging = partial(workspace.repository.merge, authors=authors, synced=synced)
    merged = await asyncio.to_thread(merging, head, base, work, message)
    if isinstance(merged, Conflict):
        paths, facts = keep("\n".join(merged.paths)), keep(merged.facts)
        conflict = v.Conflicted(agent.id, context.call.key, head, merged.commit, paths, facts)
        await context.record(conflict)
        return await _return_conflict(context, conflict)

    if left_out := workspace.checkout.left_out():
        note = f"[Ignored, so not merged: {abridge(', '.join(left_out), 300)}]"
        ended = structs.replace(ended, summary=keep(f"{context.view.text(ended.summary)}\n{note}"))
    changed = await context.workspace.describe_changes(head, merged)
    ended = structs.replace(ended, changed=changed, files=work)
    if sync:
        return _ending(context, v.Synced(sync.incoming, merged, agent.id), ended, head=head)
    moved = [v.Merged(agent.id, merged, _subject(context))] if merged != head else []
    return _ending(context, *moved, ended, head=head)


async def submit(context: ToolContext, *events: v.Event) -> ToolResult:
    """End the agent's work with these events. For tools other than `report`."""
    _refuse_if_early(context)
    await stop_commands(context.workspace.commands_dir)
    ended = v.AgentEnded(context.agent.id, "reported", Text(f"It called {context.call.tool}."))
    return _ending(context, *events, ended)


def _items(handover: str | list[str] | None) -> list[str]:
    given = handover.splitlines() if isinstance(handover, str) else handover or []
    return [well_formed(each).strip().removeprefix("- ") for each in given if each.strip()]


def _subject(context: ToolContext) -> str:
    """The title of what the agent was last asked to do."""
    agent, run = context.agent, context.run
    if agent.kind == "subagent":
        return run.title_of(agent.id)
    return one_line(run.follow_up.head, 72) if run.follow_up else run.title


def _listed(context: ToolContext, paths: list[str]) -> str:
    return ", ".join(map(context.workspace.as_seen, paths))


def _refuse_if_early(context: ToolContext) -> None:
    if context.is_lead and context.run.dispatches.open:
        busy = ", ".join(context.run.dispatches.open)
        raise Refused(f"Not yet: {busy} still at work. `wait` for them, or stop them.")
    if context.agent.has_pressing_mail:
        raise Refused("Not yet: a message has come since you wrote this. Take it in, then finish.")


def _ending(context: ToolContext, *events: v.Event, head: str | None = None) -> ToolResult:
    """A result that ends the agent, unless a message comes or the head moves meanwhile."""

    def holds(run: RunState) -> bool:
        return (
            run.active and not context.agent.has_pressing_mail and head in (None, run.branch.head)
        )

    return ToolResult("Received.", waited=True, events=events, holds_if=holds)


def _hand_back(context: ToolContext, breach: str, originals: str) -> ToolResult:
    text = (
        f"Not merged: {breach}. Put those files back as they were in {originals}, and `report` "
        "again. If the work cannot be done without them, say so: only the person can lift a "
        "boundary, with `perennial amend --unprotect PATH`."
    )
    handed_back = v.HandedBack(context.agent.id, context.view.blobs.keep(breach))
    return ToolResult(text, failed=True, events=(handed_back,))


def _ask_once(context: ToolContext, paths: list[str], settled: v.CheckedOut) -> ToolResult:
    """Point out conflicts that leave no markers, once. The agent may have meant to leave them."""
    text = (
        "Not merged: one side deleted or renamed these files, and you have not touched them since "
        f"the conflict: {_listed(context, paths)}. If they should stay so, `report` again."
    )
    return ToolResult(text, failed=True, events=(settled,))


async def _return_conflict(context: ToolContext, conflict: v.Conflicted) -> ToolResult:
    """Put a merge conflict in the agent's files to resolve. Safe to repeat after a crash."""
    now_holds = await context.workspace.show_conflict(
        conflict.base, conflict.commit, conflict.paths
    )
    text = (
        "Not merged: work that others reported meanwhile conflicts with yours. Your files now hold "
        "both. Resolve the conflict so that both changes survive, check the result, and `report` "
        f"again.\n\n{context.view.text(conflict.facts)}"
    )
    return ToolResult(text, failed=True, events=(now_holds,))
