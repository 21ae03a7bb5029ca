"""Tools that carry knowledge past the end of a generation."""

from msgspec import Struct

from events.forms import Refused
from events.vocabulary import Noted
from subagent_worker.agent.conversation import Call
from subagent_worker.agent.shift import Shift
from subagent_worker.files import page
from subagent_worker.tools.runner import room_for_result
from subagent_worker.tools.tool import Result, tool

NOTE_CHARACTERS = 2_000
RECALL_CHARACTERS = 6_000


class Recall(Struct):
    """Search all that any agent of this run has said, done or reported. `query` is words, or an
    id such as sub-3 or #120 to see that whole, from line `offset`."""

    query: str
    offset: int = 1


class Note(Struct):
    """Record a decision or a fact that must survive handoffs."""

    text: str


class Handoff(Struct):
    """When asked to, pass your work on to a fresh conversation."""

    summary: str


@tool()
async def recall(args: Recall, shift: Shift, _: Call) -> Result:
    index = await shift.kit.indexes.current(shift.view)
    room = room_for_result(shift)
    if whole := await index.by_id(args.query.strip()):
        return Result(page(whole, offset=args.offset, max_chars=room), bounded=True)
    found = await index.search(args.query, min(room, RECALL_CHARACTERS))
    return Result(found or "Nothing matches. Try other or fewer words.", bounded=True)


@tool()
async def note(args: Note, shift: Shift, _: Call) -> Result:
    if not 0 < len(args.text.strip()) <= NOTE_CHARACTERS:
        raise Refused(f"A note has 1 to {NOTE_CHARACTERS:,} characters: every generation reads it.")
    return Result("Noted.", events=(Noted(shift.agent.id, shift.view.blobs.keep(args.text)),))


@tool(ends="generation")
async def handoff(_: Handoff, __: Shift, ___: Call) -> Result:
    return Result("Handing off.")  # The conversation takes the note from the call.
