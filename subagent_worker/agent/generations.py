"""Starting a conversation: an agent's first, or the next one after a handoff."""

import asyncio
from typing import Any

import msgspec

from events import vocabulary as v
from events.text import abridge, tagged
from events.vocabulary.conversation import Cause
from subagent_worker.agent.session import AgentSession
from subagent_worker.context import workbench
from subagent_worker.context.briefing import first_message
from subagent_worker.model.caching import choose_lifetime
from subagent_worker.model.request import Prefix, encode
from subagent_worker.sandbox import mask
from subagent_worker.workspace.host import repository_of

LAST_ACTIONS = 6


async def begin(session: AgentSession, cause: Cause) -> None:
    agent, conversation, view = session.agent, session.conversation, session.view
    if agent.generation:
        prefix = view.blobs.get(agent.generation.prefix)
    else:
        prefix = encode(Prefix(session.role.prompt, await _tool_definitions(session)))
    files = await session.workspace.snapshot("Handoff")
    scripts = workbench.index(view.files.workbench) if session.role.writes == "checkout" else ""
    # No await between these lines: `read` must match the inbox that the message saw.
    parts = [first_message(view, agent), scripts]
    read = [at for at, mail in agent.inbox.items() if not isinstance(mail, v.AgentEnded)][:100]
    if agent.generation:
        parts.append(_handover(session))
    opening = "\n\n".join(part for part in parts if part).encode()

    before = (agent.generation.files if agent.generation else None) or agent.commit
    changes = await asyncio.to_thread(repository_of(view).changes, before, files) if files else []
    await session.record(
        v.GenerationBegan(
            agent.id,
            version=conversation.version + 1,
            prefix=agent.generation.prefix if agent.generation else await session.store(prefix),
            opening=await session.store(opening),
            cause=cause,
            lifetime=choose_lifetime(session.model, session.role.delegates),
            characters=len(prefix) + len(opening),
            progress=cause == "start" or conversation.dispatched_or_asked or bool(changes),
            files=files,
            note=view.blobs.keep(conversation.note) if conversation.note else None,
            read=tuple(read),
        )
    )


async def _tool_definitions(session: AgentSession) -> list[dict[str, Any]]:
    services, known = session.services, session.services.toolbox.definitions
    granted, failures = await services.servers.definitions(session.view, session.role)
    for failure in failures:
        text = mask(f"{session.agent.id} works without {failure}.", services.host.secrets)
        await session.record(v.Assumed(session.view.blobs.keep(text)))
    return [known[name] for name in session.role.tools if name in known] + granted


def _handover(session: AgentSession) -> str:
    conversation, earlier = session.conversation, session.agent.generation
    note = conversation.note or session.view.text(earlier.note if earlier else None)
    # With a note, only the results that came after it was written are news.
    is_noted, history = bool(conversation.note), conversation.history
    unseen = [pair for pair in history if not is_noted or pair[0] in conversation.calls]
    room = session.context_budget.limit // 50
    actions = [
        f"{call.tool} {abridge(encode(call.arguments).decode(), 300)}\n"
        + abridge(_text_of(session, finished), room)
        for call, finished in unseen[-LAST_ACTIONS:]
        if call.tool != "handoff"
    ]
    running = ", ".join(session.agent.background)
    parts = [
        "You are carrying on your own earlier work in a fresh conversation.",
        tagged(
            "note" if is_noted else "older-note", abridge(note, session.context_budget.limit // 4)
        ),
        tagged("last-actions", "\n\n".join(actions)),
        f"Background commands not yet awaited: {running}" if running else "",
    ]
    return "\n\n".join(part for part in parts if part)


def _text_of(session: AgentSession, finished: v.ToolFinished) -> str:
    blocks = msgspec.json.decode(session.view.blobs.get(finished.result))
    return "\n".join(block.get("text", "(an image)") for block in blocks)
