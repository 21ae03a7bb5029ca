"""An agent's conversation over all its generations, a page at a time."""

from collections.abc import Sequence

from events import references
from events import vocabulary as v
from events.store.blobs import Blobs
from events.text import BlobName
from ops.runs.outcome import Json

PAGE_ENTRIES = 90
SPILL_PAGE_CHARACTERS = 50_000


def span(story: Sequence[v.Entry], after: int | None, before: int | None) -> range:
    """The page after one position, or else the page before another, or else the last page."""
    if after is not None:
        return range(after, min(len(story), after + PAGE_ENTRIES))
    end = len(story) if before is None else min(before, len(story))
    start = max(0, end - PAGE_ENTRIES)
    # A page never parts a call from its result.
    while start and not isinstance(story[start].event, v.Replied | v.GenerationBegan):
        start -= 1
    return range(start, end)


def items(entries: Sequence[v.Entry], blobs: Blobs) -> list[Json]:
    blobs.prefetch(references.blobs(entries))
    return [{"at": entry.at} | item for entry in entries for item in _items_of(entry, blobs)]


def spill_of(story: Sequence[v.Entry], call: str) -> BlobName | None:
    finished = (entry.event for entry in story if isinstance(entry.event, v.ToolFinished))
    return next((event.spill for event in finished if event.call == call), None)


def spill_page(blobs: Blobs, spill: BlobName, offset: int) -> Json:
    whole, end = blobs.get(spill).decode(), offset + SPILL_PAGE_CHARACTERS
    return {"text": whole[offset:end], "next": end if end < len(whole) else None}


def _items_of(entry: v.Entry, blobs: Blobs) -> list[Json]:
    match event := entry.event:
        case v.GenerationBegan():
            kind = "opening" if event.cause == "start" else "generation"
            return [{"kind": kind, "text": blobs.get(event.opening).decode()}]
        case v.Told():
            return [{"kind": "told", "text": blobs.text(event.text)}]
        case v.Replied():
            return _reply(entry.position, blobs.load(event.reply, Json)["content"])
        case v.ToolFinished():
            blocks = blobs.load(event.result, list[Json])
            text = "\n".join(block.get("text", f"[{block['type']}]") for block in blocks)
            facts = {"call": event.call, "failed": event.failed, "spilled": event.spilled}
            return [{"kind": "result", "text": text, **facts}]
        case v.RequestFailed():
            return [{"kind": "trouble", "text": f"Request failed ({event.fault}): {event.detail}"}]
        case v.Adapted() if event.cause in ("model", "refusal"):
            return [{"kind": "trouble", "text": event.detail}]
        case v.CacheMissed():
            text = f"Cache miss ({event.cause}): {event.tokens:,} tokens were paid for again."
            return [{"kind": "trouble", "text": text}]
        case v.AgentEnded():
            parts = [blobs.text(text) for text in (event.summary, event.details) if text]
            return [{"kind": "ended", "ending": event.ending, "text": "\n\n".join(parts)}]
    return []


def _reply(position: int, blocks: list[Json]) -> list[Json]:
    shown, calls = list[Json](), 0
    for block in blocks:
        match block:
            case {"type": "tool_use", "name": tool, "input": arguments}:
                calls += 1
                call = f"{position}-{calls}"
                shown.append({"kind": "call", "call": call, "tool": tool, "arguments": arguments})
            case {"type": "text", "text": text}:
                shown.append({"kind": "said", "text": text})
            case {"type": "thinking", "thinking": text} if text:
                shown.append({"kind": "thinking", "text": text})
            case {"type": "server_tool_use", "name": tool, "input": arguments}:
                shown.append({"kind": "call", "tool": tool, "arguments": arguments})
    return shown
