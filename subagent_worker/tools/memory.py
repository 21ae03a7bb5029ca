"""The `recall`, `note`, `todo` and `handoff` tools, which keep knowledge across conversations."""

from msgspec import Struct

from events.text import one_line
from events.vocabulary import Noted, WorkListed
from subagent_worker.context.recall.index import index_of
from subagent_worker.context.recall.records import unsearchable
from subagent_worker.refusal import Refused
from subagent_worker.tools.tool import ToolContext, ToolResult, tool
from subagent_worker.workspace.files import page

NOTE_CHARACTERS = 2_000
RECALL_CHARACTERS = 6_000
MOST_ITEMS, ITEM_BYTES = 40, 200


class Recall(Struct):
    """Search all that any agent of this run has said, done or reported. `query` is words, or an
    id such as sub-3 or #120 to see that whole, from line `offset`."""

    query: str
    offset: int = 1


class Note(Struct):
    """Record a decision or a fact that must survive handoffs."""

    text: str


class Todo(Struct):
    """Replace your list of the work that remains. It survives handoffs, and the person sees it."""

    items: list[str]


class Handoff(Struct):
    """When asked to, pass your work on to a fresh conversation."""

    summary: str


@tool(searchable=False)
async def recall(args: Recall, context: ToolContext) -> ToolResult:
    index = index_of(context.view, unsearchable(context.traits))
    await index.catch_up()
    if whole := await index.by_id(args.query.strip()):
        return ToolResult(page(whole, offset=args.offset, max_chars=context.room), bounded=True)
    found = await index.search(args.query, min(context.room, RECALL_CHARACTERS))
    return ToolResult(found or "Nothing matches. Try other or fewer words.", bounded=True)


@tool(searchable=False)
async def note(args: Note, context: ToolContext) -> ToolResult:
    if not 0 < len(args.text.strip()) <= NOTE_CHARACTERS:
        raise Refused(f"A note has 1 to {NOTE_CHARACTERS:,} characters: every generation reads it.")
    noted = Noted(context.agent.id, context.view.blobs.keep(args.text))
    return ToolResult("Noted.", events=(noted,))


@tool(searchable=False)
async def todo(args: Todo, context: ToolContext) -> ToolResult:
    items = [one_line(item, ITEM_BYTES) for item in args.items if item.strip()]
    if len(items) > MOST_ITEMS:
        raise Refused(f"The list has {MOST_ITEMS} items at most. Group the later ones.")
    listed = WorkListed(context.agent.id, context.view.blobs.keep("\n".join(items)))
    return ToolResult("Listed.", events=(listed,))


@tool(hands_off=True, searchable=False)
async def handoff(_: Handoff, __: ToolContext) -> ToolResult:
    return ToolResult("Handing off.")  # The conversation takes the note from the call.
