"""Which events `recall` can find, and their text. A change here needs a new `storage.FORMAT`."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from msgspec import structs

from events import vocabulary as v
from events.store.blobs import Blobs
from events.tool_traits import Traits
from subagent_worker.context.conversation import whole_output


class Record(NamedTuple):
    agent: str
    kind: str
    text: str


def unsearchable(traits: Traits) -> frozenset[str]:
    """The tools whose calls and results are left out."""
    return frozenset(name for name, each in traits.items() if not each.searchable)


def without_secrets(event: v.Event) -> v.Event:
    """A hidden check's evidence is for the person alone, so the index keeps no copy of it."""
    return structs.replace(event, hidden_evidence=None) if isinstance(event, v.Found) else event


def record_of(event: v.Event, blobs: Blobs, skipped_tools: frozenset[str]) -> Record | None:
    text = blobs.text
    match event:
        case v.AgentEnded():
            parts = (event.summary, event.details, event.risks, event.changed)
            return Record(event.agent, "report", "\n\n".join(text(part) for part in parts if part))
        case v.Dispatched():
            return Record(event.child, "brief", f"{event.title}\n{text(event.brief)}")
        case v.Noted():
            return Record(event.agent, "note", text(event.text))
        case v.Said() | v.Answered():
            return Record("the person", "person", text(event.text))
        case v.Asked():
            return Record(event.agent or "the run", "question", text(event.text))
        case v.Found():
            return Record(event.criterion, "finding", text(event.evidence))
        case v.GenerationBegan() if event.note:
            return Record(event.agent, "handoff", text(event.note))
        case v.ToolFinished() if event.spill or event.tool not in skipped_tools:
            return Record(event.agent, event.tool, whole_output(event, blobs))
        case v.Replied():
            blocks = msgspec.json.decode(blobs.get(event.reply))["content"]
            if said := "\n".join(_spoken(blocks, skipped_tools)):
                return Record(event.agent, "reply", said)
    return None


def _spoken(blocks: list[dict[str, object]], skipped: frozenset[str]) -> Iterator[str]:
    for block in blocks:
        match block:
            case {"type": "text", "text": str(text)}:
                yield text
            case {"type": "tool_use", "name": name, "input": dict(given)} if name not in skipped:
                yield " ".join([str(name), *map(str, given.values())])
