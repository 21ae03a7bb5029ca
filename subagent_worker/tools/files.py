"""Reading and changing files."""

import asyncio
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from msgspec import Struct

from events.forms import Refused
from events.store.blobs import MissingBlobError
from events.text import clip, tagged
from events.vocabulary import FileStaged
from subagent_worker import files
from subagent_worker.agent.conversation import Call
from subagent_worker.agent.shift import Shift
from subagent_worker.model.request import encode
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


@tool(only_reads=True)
async def read(args: Read, shift: Shift, _: Call) -> Result:
    room = room_for_result(shift)

    def from_blob(name: str) -> tuple[str | files.Picture, str]:
        try:
            text = shift.view.blobs.get(name).decode(errors="replace")
        except MissingBlobError:
            raise Refused("No output is stored under that name. Copy it exactly.") from None
        limit = max(700, room)
        return files.page(
            text, offset=args.offset, limit=args.limit, find=args.find, max_chars=limit
        ), ""

    def from_file(seat: Seat) -> tuple[str | files.Picture, str]:
        path = seat.resolve(args.path)
        guidance = _guidance(shift, seat, path)
        with seat.files() as filesystem:
            found = files.read_file(
                filesystem,
                path,
                offset=args.offset,
                limit=args.limit,
                find=args.find,
                max_chars=max(700, room - len(guidance)),
            )
        return found, guidance

    if args.path.startswith("blob:"):
        found, guidance = await asyncio.to_thread(from_blob, args.path.removeprefix("blob:"))
    else:
        found, guidance = await asyncio.to_thread(from_file, await shift.workplace())
    if isinstance(found, str):
        return Result(found + guidance, bounded=True)
    if not shift.model.images:
        raise Refused("That is an image, and this model cannot see images.")
    return Result(f"The image {args.path}:", picture=found)


@tool()
async def write(args: Write, shift: Shift, call: Call) -> Result:
    return await _change(shift, call, args.path, partial(files.plan_write, content=args.content))


@tool()
async def edit(args: Edit, shift: Shift, call: Call) -> Result:
    plan = partial(files.plan_edit, old=args.old, new=args.new, every=args.every)
    return await _change(shift, call, args.path, plan)


async def _change(
    shift: Shift, call: Call, path: str, plan: Callable[[files.Filesystem, Path], files.Change]
) -> Result:
    """Stage, record, rename. The staged file exists once, so the change happens once."""
    seat = await shift.workplace()

    def stage() -> tuple[files.Change, str]:
        with seat.files() as filesystem:
            change = plan(filesystem, seat.resolve(path))
            return change, files.stage(filesystem, change, call.key, shift.claim)

    def land(place: Path, draft: str) -> str:
        files.land_from_desk(seat.desk / draft, place)
        with seat.files() as filesystem:
            files.land(filesystem, place, draft)
        return _guidance(shift, seat, place)

    staged = shift.talk.effects.get(call.key)
    if not isinstance(staged, FileStaged):
        change, draft = await asyncio.to_thread(stage)
        target = shift.view.blobs.keep(str(change.path))
        staged = FileStaged(shift.agent.id, call.key, target, clip(change.summary), draft)
        await shift.record(staged)
    place = Path(shift.view.text(staged.path))
    return Result(staged.summary + await asyncio.to_thread(land, place, staged.draft or call.key))


def _guidance(shift: Shift, seat: Seat, path: Path) -> str:
    """The instructions of the folders around a file, once in a generation and after the prefix."""
    place, unseen = Path(os.path.normpath(path)), []
    for folder, text in shift.view.spec.instructions.items():
        if place.is_relative_to(seat.surroundings().top / folder):
            mark = encode(f"<instructions>\n{text.splitlines()[0]}")[1:-1]  # It names its file.
            blocks = [block for message in shift.talk.messages for block in message.content]
            blocks += [block for _, block in shift.talk.results.values()]
            if not any(mark in bytes(block) for block in blocks):
                unseen.append(f"\n\n{tagged('instructions', text)}")
    return "".join(unseen)
