"""Tells an agent where its work stands, after a handoff or when it is continued."""

import re

import msgspec

from events import vocabulary as v
from events.text import abridge, abridge_bytes, one_line, tagged
from subagent_worker.agent.session import AgentSession
from subagent_worker.context import documents
from subagent_worker.model.request import encode

LAST_ACTIONS = 6
FILES_CHARACTERS = 3_000
MOST_COMMANDS = 20
_LEAVES_A_PROCESS = re.compile(r"(?<![&|<>])&(?![&>])(\s|\)|$)")


async def handover(session: AgentSession, files: str | None, why_no_note: str) -> str:
    """What a new conversation is told of the agent's work. `files` is a commit of its files."""
    conversation, agent = session.conversation, session.agent
    older = session.view.text(agent.generation.note if agent.generation else None)
    note = abridge(conversation.note or older, session.context_budget.note_characters)
    checkout = agent.checkout or (agent.unmerged and agent.unmerged.checkout)
    own = await _changes(session, checkout.base, files) if files and checkout else ""
    parts = [
        "You are carrying on your own earlier work in a fresh conversation.",
        f"The last one ended without a note. {why_no_note}" if why_no_note else "",
        tagged("note" if conversation.note else "older-note", note),
        tagged("last-actions", _last_actions(session)),
        f"The files that you have changed, not yet merged: {own}" if own else "",
        await _changes_since_it_ended(session) if agent.last_files else "",
        _conflict(session, checkout),
        tagged("running-commands", _running_commands(session)),
    ]
    return "\n\n".join(filter(None, parts))


async def catching_up(session: AgentSession) -> str:
    """What has changed since an agent ended, for when it goes on in the same conversation."""
    view, agent, room = session.view, session.agent, session.context_budget.message_bytes
    parts = [await _changes_since_it_ended(session)]
    if agent.kind == "subagent":  # Other agents get these as mail.
        if view.run.documents.amended > agent.briefed:
            wanted = abridge_bytes(documents.all_that_is_wanted(view), room)
            parts.append(f"The person has changed what is wanted. It is now:\n\n{wanted}")
        words = abridge_bytes(documents.words_missed(view, agent), room)
        parts.append(tagged("from-person", words))
    return "\n\n".join(filter(None, parts))


async def _changes_since_it_ended(session: AgentSession) -> str:
    agent, head = session.agent, session.run.branch.head
    base = session.workspace.base_of(agent.commit)
    assert agent.last_files
    if agent.unmerged and session.role.writes != "nothing":  # A reader always sees the head.
        others = await _changes(session, agent.unmerged.checkout.base, head)
        text = "Your files are as you left them."
        text += f" They lack what has been merged since: {others}" if others else ""
        text += f"\n{_conflict(session, agent.unmerged.checkout)}".rstrip()
    elif others := await _changes(session, agent.last_files, base):
        text = f"Your copy now holds the merged work. Others have changed: {others}"
    else:
        text = "The project's files are as you last saw them, with all that was merged."
    had_commands = session.role.writes != "nothing" and not session.view.spec.in_place
    if had_commands:
        text += "\nYour commands were stopped. $TMPDIR, build output and git's state are as new."
    return tagged("meanwhile", text)


async def _changes(session: AgentSession, old: str, new: str) -> str:
    changes = await session.workspace.describe_changes(old, new)
    return abridge(session.view.text(changes), FILES_CHARACTERS)


def _conflict(session: AgentSession, checkout: v.CheckedOut | None) -> str:
    paths = session.view.text(checkout.conflicts).splitlines() if checkout else []
    listed = abridge(", ".join(map(session.workspace.as_seen, paths)), FILES_CHARACTERS)
    return f"Your last `report` met a conflict, which you must resolve: {listed}" if paths else ""


def _last_actions(session: AgentSession) -> str:
    """The latest calls and their results; with a note, only those that came after it."""
    conversation, room = session.conversation, session.context_budget.limit // 50
    unseen = [
        (call, finished)
        for call, finished in conversation.history
        if not conversation.note or (call in conversation.calls and not finished.read)
    ]
    return "\n\n".join(
        f"{call.tool} {abridge(encode(call.arguments).decode(), 300)}\n"
        + abridge(_text_of(session, finished), room)
        for call, finished in unseen[-LAST_ACTIONS:]
        if call.tool != "handoff"
    )


def _running_commands(session: AgentSession) -> str:
    lines = [f"Job {key}: {command}" for key, command in session.agent.background.items()]
    for call, _ in session.conversation.history if session.role.writes != "nothing" else ():
        command = str(call.arguments.get("command", ""))
        if _LEAVES_A_PROCESS.search(command) and call.key not in session.agent.background:
            lines.append(f"This may have left a process: {one_line(command, 200)}")
    return "\n".join(lines[-MOST_COMMANDS:])


def _text_of(session: AgentSession, finished: v.ToolFinished) -> str:
    blocks = msgspec.json.decode(session.view.blobs.get(finished.result))
    return "\n".join(block.get("text", "(an image)") for block in blocks)
