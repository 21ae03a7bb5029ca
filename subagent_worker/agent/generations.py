"""Starting a conversation: an agent's first, or the next one after a handoff."""

import asyncio
from typing import Literal

import msgspec

from events import vocabulary as v
from events.text import abridge, tagged
from subagent_worker import workbench
from subagent_worker.agent.shift import Shift
from subagent_worker.model.caching import choose_lifetime
from subagent_worker.model.request import Prefix, encode

LAST_ACTIONS = 6


async def begin(shift: Shift, cause: Literal["start", "note", "forced"]) -> None:
    agent, talk, view = shift.agent, shift.talk, shift.view
    if agent.generation:
        prefix = view.blobs.get(agent.generation.prefix)
    else:
        tools = await shift.kit.toolbox.definitions(shift)
        prefix = encode(Prefix(shift.role.prompt, tools))
    files = await _files(shift)
    scripts = workbench.index(view.files.workbench) if shift.role.writes == "checkout" else ""
    # No await from here to the end of the list of mail: both must see the same run.
    parts = [shift.kit.opening(view, agent), scripts]
    read = [at for at, mail in agent.inbox.items() if not isinstance(mail, v.AgentEnded)][:100]
    if agent.generation:
        parts.append(_handover(shift))
    opening = "\n\n".join(part for part in parts if part).encode()

    before = (agent.generation.files if agent.generation else None) or agent.commit
    changed_files = files is not None and await _differ(shift, before, files)
    await shift.record(
        v.GenerationBegan(
            agent.id,
            version=talk.version + 1,
            prefix=agent.generation.prefix if agent.generation else await shift.store(prefix),
            opening=await shift.store(opening),
            cause=cause,
            lifetime=choose_lifetime(shift.model, "dispatch" in shift.role.tools),
            characters=len(prefix) + len(opening),
            progress=cause == "start" or talk.delegated or changed_files,
            files=files,
            note=view.blobs.keep(talk.note) if talk.note else None,
            read=tuple(read),
        )
    )


def _handover(shift: Shift) -> str:
    talk, earlier = shift.talk, shift.agent.generation
    note = talk.note or shift.view.text(earlier.note if earlier else None)
    # With a note, only the results that came after it was written are news.
    unseen = [each for each in talk.history if not talk.note or each[0] in talk.calls]
    room = shift.room.limit // 50
    actions = [
        f"{call.tool} {abridge(encode(call.arguments).decode(), 300)}\n"
        + abridge(_text_of(shift, finished), room)
        for call, finished in unseen[-LAST_ACTIONS:]
        if call.tool != "handoff"
    ]
    jobs = ", ".join(shift.agent.background)
    parts = [
        "You are carrying on your own earlier work in a fresh conversation.",
        tagged("note" if talk.note else "older-note", abridge(note, shift.room.limit // 4)),
        tagged("last-actions", "\n\n".join(actions)),
        f"Background commands not yet awaited: {jobs}" if jobs else "",
    ]
    return "\n\n".join(part for part in parts if part)


def _text_of(shift: Shift, finished: v.ToolFinished) -> str:
    blocks = msgspec.json.decode(shift.view.blobs.get(finished.result))
    return "\n".join(block.get("text", "(an image)") for block in blocks)


async def _files(shift: Shift) -> str | None:
    """A commit of the checkout as it is, which shows whether a generation achieved anything."""
    if shift.role.writes != "checkout" or shift.agent.checkout is None:
        return None
    checkout = (await shift.seat()).checkout
    return await asyncio.to_thread(checkout.snapshot, shift.agent.checkout.base, "Handoff")


async def _differ(shift: Shift, before: str, after: str) -> bool:
    return bool(await asyncio.to_thread((await shift.seat()).repository.changes, before, after))
