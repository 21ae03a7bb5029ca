"""Tools that carry knowledge past the end of a generation."""

from msgspec import Struct

from events.vocabulary import Noted
from subagent_worker.agent.conversation import ToolCall
from subagent_worker.agent.session import AgentSession
from subagent_worker.agent.tool_calls import room_for_result
from subagent_worker.refusal import Refused
from subagent_worker.tools.tool import ToolResult, tool
from subagent_worker.workspace.files import page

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
async def recall(args: Recall, session: AgentSession, _: ToolCall) -> ToolResult:
    index = await session.services.indexes.current(session.view)
    room = room_for_result(session)
    if whole := await index.by_id(args.query.strip()):
        return ToolResult(page(whole, offset=args.offset, max_chars=room), bounded=True)
    found = await index.search(args.query, min(room, RECALL_CHARACTERS))
    return ToolResult(found or "Nothing matches. Try other or fewer words.", bounded=True)


@tool()
async def note(args: Note, session: AgentSession, _: ToolCall) -> ToolResult:
    if not 0 < len(args.text.strip()) <= NOTE_CHARACTERS:
        raise Refused(f"A note has 1 to {NOTE_CHARACTERS:,} characters: every generation reads it.")
    return ToolResult(
        "Noted.", events=(Noted(session.agent.id, session.view.blobs.keep(args.text)),)
    )


@tool(ends="generation")
async def handoff(_: Handoff, __: AgentSession, ___: ToolCall) -> ToolResult:
    return ToolResult("Handing off.")  # The conversation takes the note from the call.
