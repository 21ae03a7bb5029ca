"""Runs the calls of one reply, and gives each exactly one result."""

import base64
import errno
from typing import Any

import msgspec

from events import vocabulary as v
from events.forms import Refused
from events.store.blobs import name_of
from events.store.log import ConflictError
from events.text import abridge, clip, one_line, well_formed
from subagent_worker.agent import asking
from subagent_worker.agent.conversation import Call
from subagent_worker.agent.shift import Shift
from subagent_worker.files import FileRefused
from subagent_worker.model.request import encode
from subagent_worker.sandbox import mask
from subagent_worker.tools.tool import Result, Tool, Waiting

SPILL_CHARACTERS = 12_000
PICTURE_CHARACTERS = 10_000  # What the largest picture weighs in a context.
CUT_OFF = (
    "This call was not run: its arguments were cut off by the output limit, or were not valid "
    "JSON. Send it again; write long content in parts, with one `write` and then `edit`s."
)
INTERRUPTED = (
    "This call was cut off with its worker, so its outcome is unknown. It was not repeated: see "
    "whether it took effect before you call it again."
)


async def run_tools(shift: Shift) -> None:
    """Run calls in order until one has its result. Only dispatches overlap."""
    tools = {call.key: shift.kit.toolbox.find(shift, call.tool) for call in shift.talk.unfinished}
    ending = {key for key, tool in tools.items() if tool and tool.ends}
    waiting: Waiting | None = None
    for call in sorted(shift.talk.unfinished, key=lambda call: call.key in ending):
        if waiting and not (waiting.on == "others" and call.tool == "dispatch"):
            break
        tool, again = tools[call.key], call.key in shift.talk.started
        if not again:
            started = v.ToolStarted(shift.agent.id, call.key, clip(call.tool, 80), _about(call))
            if tool and tool.only_reads:
                shift.hold(started)
            else:
                await shift.record(started)
        try:
            outcome, refused = await _enter(tool, shift, call, again), False
        except (Refused, FileRefused) as refusal:
            outcome, refused = Result(str(refusal), failed=True), True
        if isinstance(outcome, Result):
            await _finish(shift, call, outcome, refused, bool(tool and tool.repeatable))
            return
        waiting = outcome
    assert waiting
    until = await asking.keep_warm(shift)
    await shift.record(v.Parked(shift.agent.id, waiting.on, clip(waiting.detail), until))


def room_for_result(shift: Shift) -> int:
    return shift.room.result_characters(shift.talk.tokens, len(shift.talk.unfinished))


async def _enter(tool: Tool | None, shift: Shift, call: Call, again: bool) -> Result | Waiting:
    if call.cut:
        raise Refused(CUT_OFF)
    if tool is None:
        names = ", ".join(each["name"] for each in shift.talk.prefix.tools)
        raise Refused(f"You have no tool named {clip(call.tool, 80)!r}. Yours are: {names}.")
    if again and not tool.repeatable:
        return Result(INTERRUPTED, failed=True)
    try:
        arguments: Any = msgspec.convert(call.arguments, tool.arguments, strict=False)
    except msgspec.ValidationError as error:
        takes = _outline(tool.definition["input_schema"])
        raise Refused(f"Bad arguments: {error}. `{tool.name}` takes at least {takes}") from None
    if tool.ends == "work" and any(done.failed for done, _ in shift.talk.results.values()):
        raise Refused(f"Not counted, because another call failed. Read that, then `{tool.name}`.")
    try:
        return await tool.run(arguments, shift, call)
    except OSError as error:
        if error.errno in (errno.ENAMETOOLONG, errno.E2BIG):
            raise Refused(f"{error.strerror}.") from None
        raise


async def _finish(
    shift: Shift, call: Call, result: Result, refused: bool, repeatable: bool
) -> None:
    whole = mask(well_formed(result.text), shift.kit.site.secrets)
    text, spill = whole if whole.strip() else "(no output)", None
    room = min(SPILL_CHARACTERS, room_for_result(shift))
    if len(text) > room and not result.bounded:
        spill = await shift.store(whole.encode())
        text = (
            f"{abridge(whole, room // 2)}\n[In full, {len(whole):,} characters in "
            f'{len(whole.splitlines()):,} lines: `read` path="blob:{spill}" with offset or find.]'
        )
    blocks: list[dict[str, Any]] = [{"type": "text", "text": text}]
    if picture := result.picture:
        data = base64.b64encode(picture.data).decode()
        source = {"type": "base64", "media_type": picture.media_type, "data": data}
        blocks.append({"type": "image", "source": source})
    content = await shift.store(encode(blocks))
    finished = v.ToolFinished(
        shift.agent.id,
        call.key,
        clip(call.tool, 80),
        content,
        signature=""
        if result.waited
        else name_of(encode([call.tool, call.arguments, content]))[:12],
        characters=len(text.encode()) + PICTURE_CHARACTERS * bool(picture),
        failed=result.failed,
        refused=refused,
        spill=spill,
        spilled=len(whole) if spill else 0,
        read=result.read,
    )
    if repeatable and not (result.events or result.read or result.holds_if):
        shift.hold(finished)
        return
    if result.holds_if is None:
        await shift.record(finished, *result.events)
        return
    while result.holds_if(shift.run):
        try:
            await shift.record(finished, *result.events, seen=shift.run.position)
            return
        except ConflictError:
            await shift.view.refresh()


def _about(call: Call) -> str:
    named = (call.arguments.get(name) for name in ("command", "path", "title", "query", "question"))
    return one_line(next((value for value in named if isinstance(value, str)), ""), 200)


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
