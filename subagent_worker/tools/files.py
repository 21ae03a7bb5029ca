"""Reading and changing files."""

import asyncio
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from msgspec import Struct

from events.forms import Refused
from events.store.blobs import MissingBlobError
from events.store.log import ClaimLost
from events.text import clip, tagged
from events.vocabulary import FileStaged
from subagent_worker import files
from subagent_worker.agent.conversation import Call
from subagent_worker.agent.shift import Shift
from subagent_worker.model.request import encode
from subagent_worker.sandbox import Walls
from subagent_worker.seat import Seat
from subagent_worker.tools.runner import room_for_result
from subagent_worker.tools.tool import Result, tool


class Read(Struct):
    """Show a file with line numbers, an image or a folder. `offset` and `limit` count lines;
    `find` shows only the lines that contain it."""

    path: str
    offset: int = 1
    limit: int | None = None
    find: str | None = None


class Write(Struct):
    """Create or replace a file."""

    path: str
    content: str


class Edit(Struct):
    """Replace the one place where `old` occurs in a file, or with `every` all of them."""

    path: str
    old: str
    new: str
    every: bool = False


@tool()
async def read(args: Read, shift: Shift, _: Call) -> Result:
    if args.path.startswith("blob:"):
        try:
            text = shift.view.blobs.get(args.path.removeprefix("blob:")).decode(errors="replace")
        except MissingBlobError:
            raise Refused("No output is stored under that name. Copy it exactly.") from None
        source: Callable[..., str | files.Picture] = partial(files.page, text)
        guidance = ""
    else:
        seat = await shift.workplace()
        source = partial(files.read_file, seat.resolve(args.path), seat.walls)
        guidance = _guidance(shift, seat, seat.resolve(args.path))
    room = max(700, room_for_result(shift) - len(guidance))
    found = await asyncio.to_thread(
        source, offset=args.offset, limit=args.limit, find=args.find, max_chars=room
    )
    if isinstance(found, str):
        return Result(found + guidance, bounded=True)
    if not shift.model.images:
        raise Refused("That is an image, and this model cannot see images.")
    return Result(f"The image {args.path}:", picture=found)


@tool()
async def write(args: Write, shift: Shift, call: Call) -> Result:
    return await _change(
        shift, call, args.path, lambda at, walls: files.plan_write(at, args.content, walls)
    )


@tool()
async def edit(args: Edit, shift: Shift, call: Call) -> Result:
    def plan(path: Path, walls: Walls) -> files.Change:
        return files.plan_edit(path, args.old, args.new, walls, every=args.every)

    return await _change(shift, call, args.path, plan)


async def _change(
    shift: Shift, call: Call, path: str, plan: Callable[[Path, Walls], files.Change]
) -> Result:
    """Stage, record, rename. The staged file exists once, so the change happens once."""
    seat = await shift.workplace()
    staged = shift.talk.effects.get(call.key)
    if not isinstance(staged, FileStaged):
        change = await asyncio.to_thread(plan, seat.resolve(path), seat.walls)
        await asyncio.to_thread(files.stage, change, seat.desk, call.key)
        target = shift.view.blobs.keep(str(change.path))
        staged = FileStaged(shift.agent.id, call.key, target, clip(change.summary))
        try:
            await shift.record(staged)
        except ClaimLost:
            files.discard(change.path, seat.desk, call.key)
            raise
    place = Path(shift.view.text(staged.path))
    await asyncio.to_thread(files.land, place, seat.desk, call.key)
    return Result(staged.summary + _guidance(shift, seat, place))


def _guidance(shift: Shift, seat: Seat, path: Path) -> str:
    """The instructions of the folders around a file, once in a generation and after the prefix."""
    place, unseen = Path(os.path.normpath(path)), []
    for folder, text in shift.view.spec.instructions.items():
        if place.is_relative_to(seat.checkout.path / folder):
            mark = encode(f"<instructions>\n{text.splitlines()[0]}")[1:-1]  # It names its file.
            blocks = [block for message in shift.talk.messages for block in message.content]
            blocks += [block for _, block in shift.talk.results.values()]
            if not any(mark in bytes(block) for block in blocks):
                unseen.append(f"\n\n{tagged('instructions', text)}")
    return "".join(unseen)
