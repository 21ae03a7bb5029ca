"""An agent's conversation over all its generations, a page at a time."""

from base64 import b64decode
from collections.abc import Iterator, Sequence

from events import references
from events import vocabulary as v
from events.store.blobs import Blobs
from ops.runs.outcome import Json
from ops.web import outputs

PAGE_ENTRIES = 90


def span(story: Sequence[v.Entry], after: int | None, before: int | None) -> range:
    """The page after one place, or else the page before another, or else the last page."""
    if after is not None:
        return range(after, min(len(story), after + PAGE_ENTRIES))
    end = len(story) if before is None else min(before, len(story))
    start = max(0, end - PAGE_ENTRIES)
    # A page never parts a call from its result.
    while start and not isinstance(story[start].event, v.Replied | v.GenerationBegan):
        start -= 1
    return range(start, end)


def items(story: Sequence[v.Entry], places: range, blobs: Blobs) -> list[Json]:
    """Each item has the `place` of its entry in the story."""
    entries = story[places.start : places.stop]
    blobs.prefetch(references.blobs(entries))
    return [
        {"at": entry.at, "place": place} | item
        for place, entry in enumerate(entries, places.start)
        for item in _items_of(entry, blobs)
    ]


def matches(story: Sequence[v.Entry], blobs: Blobs, wanted: str) -> Iterator[Json]:
    """The items that hold `wanted`, newest first. A spilled output is searched whole."""
    for start in reversed(range(0, len(story), PAGE_ENTRIES)):
        for item in reversed(items(story, range(start, start + PAGE_ENTRIES), blobs)):
            event = story[item["place"]].event
            spill = event.spill if isinstance(event, v.ToolFinished) else None
            text = blobs.get(spill).decode() if spill else _words_of(item)
            if first := next(outputs.matches(text, wanted), None):
                yield {"place": item["place"], "kind": item["kind"], "text": first["text"]}


def result_of(story: Sequence[v.Entry], call: str) -> v.ToolFinished | None:
    finished = (entry.event for entry in story if isinstance(entry.event, v.ToolFinished))
    return next((event for event in finished if event.call == call), None)


def image_in(result: v.ToolFinished, blobs: Blobs) -> tuple[bytes, str] | None:
    """Its content and media type. A result has one image at most."""
    for block in blobs.load(result.result, list[Json]):
        match block:
            case {"source": {"data": data, "media_type": "image/png" | "image/jpeg" as kind}}:
                return b64decode(data), kind
    return None


def _words_of(item: Json) -> str:
    if item["kind"] == "call":
        return "\n".join(map(str, [item["tool"], *item["arguments"].values()]))
    return str(item["text"])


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
            return [_result(event, blobs.load(event.result, list[Json]))]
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


def _result(event: v.ToolFinished, blocks: list[Json]) -> Json:
    text = "\n".join(block.get("text", f"[{block['type']}]") for block in blocks)
    return {
        "kind": "result",
        "text": text,
        "spans": outputs.spans(text),
        "call": event.call,
        "failed": event.failed,
        "spilled": event.spilled,
        "image": any(block["type"] == "image" for block in blocks),
    }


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
