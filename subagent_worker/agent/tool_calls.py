"""Runs the calls of one reply, and gives each exactly one result."""

import base64
import errno
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import msgspec
from msgspec import structs

from events import clock
from events import vocabulary as v
from events.store.log import ConflictError
from events.text import abridge, clip, name_of, one_line, pointer, well_formed
from subagent_worker.agent import model_turn
from subagent_worker.agent.session import AgentSession
from subagent_worker.context import budget
from subagent_worker.context.conversation import Conversation, ToolCall
from subagent_worker.model.request import encode
from subagent_worker.refusal import Refused
from subagent_worker.sandbox import mask
from subagent_worker.tools.tool import Tool, ToolContext, ToolResult, Waiting

SPILL_CHARACTERS = 12_000
IMAGE_CHARACTERS = 10_000  # What the largest image takes up in a context.
CUT_OFF = (
    "This call was not run: its arguments were cut off by the output limit, or were not valid "
    "JSON. Send it again; give long content in parts, over several calls."
)
FILES_LOST = "This call has left nothing in your files, because those were lost. A message follows."
INTERRUPTED = (
    "This call was cut off with its worker, so its outcome is unknown. It was not repeated: see "
    "whether it took effect before you call it again."
)


async def run_tools(session: AgentSession) -> None:
    """Run the reply's calls in order until one has a result, or park if all must wait."""
    calls = [(call, _find(session, call.tool)) for call in session.conversation.unfinished]
    waits: list[Waiting] = []
    for call, tool in sorted(calls, key=lambda pair: bool(pair[1] and pair[1].runs_last)):
        if waits and not (waits[-1].on == "others" and tool and tool.traits.concurrent):
            break
        again = call.key in session.conversation.started
        if not again:
            await _start(session, call, tool)
        try:
            outcome, refused = await _run(tool, session, call, again), False
        except Refused as refusal:
            outcome, refused = ToolResult(str(refusal), failed=True), True
        if isinstance(outcome, ToolResult):
            await _finish(session, call, outcome, refused, bool(tool and tool.traits.repeatable))
            return
        waits.append(outcome)
    times = [await model_turn.keep_warm(session), *(each.until for each in waits)]
    until = min(filter(None, times), default=None)
    await session.record(v.Parked(session.agent.id, waits[-1].on, clip(waits[-1].detail), until))


async def _start(session: AgentSession, call: ToolCall, tool: Tool | None) -> None:
    about = one_line(call.subject, 200)
    started = v.ToolStarted(session.agent.id, call.key, clip(call.tool, 80), about)
    if tool and tool.traits.only_reads:
        session.hold(started)
        return
    changes_files = bool(tool and tool.traits.changes_files)
    if changes_files or (tool and tool.runs_last):
        await session.checkpoints.wait()
    token = secrets.token_hex(4)
    await session.record(structs.replace(started, token=token, changes_files=changes_files))


def room_for_result(session: AgentSession) -> int:
    conversation = session.conversation
    return session.context_budget.result_characters(
        conversation.tokens, len(conversation.unfinished)
    )


def _find(session: AgentSession, name: str) -> Tool | None:
    """The tool with this name, or None if the agent was not given it at its start."""
    for definition in session.conversation.prefix.tools:
        if definition["name"] == name:
            return session.services.toolbox.get(name) or session.services.servers.tool(definition)
    return None


def _context(session: AgentSession, call: ToolCall) -> ToolContext:
    @asynccontextmanager
    async def waiting() -> AsyncIterator[float]:
        due = await model_turn.keep_warm(session) or float("inf")
        async with session.interruptible():
            yield due - clock.now()

    return ToolContext(
        session.view,
        session.agent,
        call,
        session.workspace,
        effect=session.conversation.effects.get(call.key),
        room=room_for_result(session),
        traits=session.services.toolbox.traits,
        record=session.record,
        waiting=waiting,
        has_seen=session.conversation.contains,
        confirm_claim=session.services.confirm_claims,
    )


async def _run(
    tool: Tool | None, session: AgentSession, call: ToolCall, again: bool
) -> ToolResult | Waiting:
    if call.cut:
        raise Refused(CUT_OFF)
    if tool is None:
        names = ", ".join(each["name"] for each in session.conversation.prefix.tools)
        raise Refused(f"You have no tool named {clip(call.tool, 80)!r}. Yours are: {names}.")
    if tool.traits.changes_files:
        await session.workspace.note_change()
        if session.agent.is_unaware_of_loss:
            raise Refused(FILES_LOST)
    if again and not tool.traits.repeatable:
        return ToolResult(INTERRUPTED, failed=True)
    try:
        arguments: Any = tool.parse(call.arguments)
    except msgspec.ValidationError as error:
        takes = _outline(tool.definition["input_schema"])
        raise Refused(f"Bad arguments: {error}. `{tool.name}` takes at least {takes}") from None
    results = session.conversation.results.values()
    if tool.traits.submits and any(finished.failed for finished, _ in results):
        raise Refused(f"Not counted, because another call failed. Read that, then `{tool.name}`.")
    try:
        return await tool.run(arguments, _context(session, call))
    except OSError as error:
        if error.errno in (errno.ENAMETOOLONG, errno.E2BIG):
            raise Refused(f"{error.strerror}.") from None
        raise


async def _finish(
    session: AgentSession, call: ToolCall, result: ToolResult, refused: bool, repeatable: bool
) -> None:
    whole = mask(well_formed(result.text), session.services.host.secrets)
    text, spill = whole if whole.strip() else "(no output)", None
    room = min(SPILL_CHARACTERS, room_for_result(session))
    if len(text) > room and not result.bounded:
        spill = await session.store(whole.encode())
        size = f"[It has {len(whole):,} characters in {len(whole.splitlines()):,} lines.]"
        text = f"{abridge(whole, room // 2)}\n{size} {pointer(spill)}"
    image = result.image
    if image and (why := _why_no_image(session.conversation, result.failed, len(image.data))):
        text, image = f"{text}\n[The image is left out: {why}.]", None
    blocks: list[dict[str, Any]] = [{"type": "text", "text": text}]
    if image:
        data = base64.b64encode(image.data).decode()
        source = {"type": "base64", "media_type": image.media_type, "data": data}
        blocks.append({"type": "image", "source": source})
    content = await session.store(encode(blocks))
    signature = name_of(encode([call.tool, call.arguments, content]))[:12]
    finished = v.ToolFinished(
        session.agent.id,
        call.key,
        clip(call.tool, 80),
        content,
        signature="" if result.waited else signature,
        characters=len(text.encode()) + (IMAGE_CHARACTERS if image else 0),
        failed=result.failed,
        refused=refused,
        spill=spill,
        spilled=len(whole) if spill else 0,
        read=result.read,
    )
    if repeatable and not (result.events or result.read or result.holds_if):
        session.hold(finished)
        return
    if result.holds_if is None:
        await session.record(finished, *result.events)
        return
    while result.holds_if(session.run):
        try:
            await session.record(finished, *result.events, seen=session.run.position)
            return
        except ConflictError:
            await session.view.refresh()


def _why_no_image(conversation: Conversation, is_error: bool, size: int) -> str | None:
    if is_error:
        return "an error can hold only text"
    too_large = conversation.request_bytes + size * 4 // 3 > budget.MOST_REQUEST_BYTES
    if too_large or conversation.images >= budget.MOST_IMAGES:
        return "this conversation can hold no more. Look at it again after your handoff"
    return None


def _outline(schema: dict[str, Any]) -> str:
    """The required shape as an example, which a small model follows better than a schema."""
    if schema.get("type") == "array":
        return f"[{_outline(schema['items'])}]"
    if schema.get("type") == "object":
        fields = (
            f'"{key}": {_outline(schema["properties"][key])}' for key in schema.get("required", ())
        )
        return f"{{{', '.join(fields)}}}"
    return " or ".join(f'"{value}"' for value in schema.get("enum", "…"))
