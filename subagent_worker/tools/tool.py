"""What a tool is, what it is given, and what it returns."""

import inspect
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, Literal, get_type_hints

import msgspec
from msgspec import Struct

from events.spec import Model
from events.state.agents import AgentState
from events.state.run import RunState
from events.state.view import RunView
from events.tool_traits import ToolTraits, Traits
from events.vocabulary import Event
from subagent_worker.context.conversation import ToolCall
from subagent_worker.workspace.agent_workspace import AgentWorkspace
from subagent_worker.workspace.files import EncodedImage

# What Claude calls these arguments in the tools that it was trained with.
_USUAL_NAMES = {
    "file_path": "path",
    "file_text": "content",
    "old_string": "old",
    "old_str": "old",
    "new_string": "new",
    "new_str": "new",
    "replace_all": "every",
    "run_in_background": "background",
    "description": "title",
    "prompt": "brief",
}
# A strict tool's schema cannot have bounds. They still hold when its arguments are parsed.
_LEFT_OUT_OF_SCHEMAS = ("title", "default", "minimum", "exclusiveMinimum")


@dataclass(frozen=True)
class ToolContext:
    """All that a tool can reach during one call."""

    view: RunView
    agent: AgentState
    call: ToolCall
    workspace: AgentWorkspace
    effect: Event | None  # What this call recorded before a crash or a wait, if anything.
    room: int  # The most characters that the result may add to the conversation.
    traits: Traits  # Of every tool, by name.
    record: Callable[[Event], Awaitable[object]]  # Appends an event before the result.
    # Wraps an interruptible wait. Yields the seconds until the prompt cache needs renewal.
    waiting: Callable[[], AbstractAsyncContextManager[float]]
    has_seen: Callable[[str], bool]  # Whether the conversation contains this text.
    confirm_claim: Callable[[], Awaitable[None]]  # Stops the call if the agent was taken over.

    @property
    def run(self) -> RunState:
        return self.view.run

    @property
    def model(self) -> Model:
        return self.agent.model(self.view.spec)

    @property
    def is_lead(self) -> bool:
        return self.agent.kind == "step" and self.view.spec.roles[self.agent.role].delegates


class ToolResult(Struct, frozen=True):
    text: str
    failed: bool = False
    image: EncodedImage | None = None
    bounded: bool = False  # The tool has paged its output itself, so none is cut.
    waited: bool = False  # It waited on something, so repeating it is not a loop.
    read: tuple[int, ...] = ()  # The positions of the inbox messages that it delivers.
    events: tuple[Event, ...] = ()  # Appended with the result, all or nothing.
    # If this is false when the result is appended, the tool runs again.
    holds_if: Callable[[RunState], bool] | None = None


class Waiting(Struct, frozen=True):
    """No result yet. The agent parks, and the tool runs again when the agent is woken."""

    on: Literal["others", "person"]
    detail: str
    until: float | None = None  # When to run again, if nothing wakes it before.


Handler = Callable[[Any, ToolContext], Awaitable[ToolResult | Waiting]]


@dataclass(frozen=True)
class Tool:
    definition: dict[str, Any]  # As the API takes it.
    arguments: type
    run: Handler
    traits: ToolTraits

    @property
    def name(self) -> str:
        return str(self.definition["name"])

    def parse(self, given: dict[str, Any]) -> Any:
        """The call's arguments as their type. Raises `msgspec.ValidationError`."""
        own = getattr(self.arguments, "__struct_fields__", ())
        renamed = {
            ours: given[its] for its, ours in _USUAL_NAMES.items() if its in given and ours in own
        }
        return msgspec.convert(renamed | given, self.arguments, strict=False)

    @property
    def runs_last(self) -> bool:
        """A call that ends the conversation runs after the other calls of its reply."""
        return bool(self.traits.submits or self.traits.hands_off)


def define(name: str, arguments: type[Struct]) -> dict[str, Any]:
    """A tool's definition, from the type of its arguments and that type's docstring."""
    (root,), parts = msgspec.json.schema_components([arguments], ref_template="{name}")

    def inlined(node: Any, is_schema: bool = True) -> Any:
        if isinstance(node, list):
            return [inlined(each) for each in node]
        if not isinstance(node, dict):
            return node
        if not is_schema:
            return {key: inlined(value) for key, value in node.items()}
        if "$ref" in node:
            return inlined(
                {k: value for k, value in parts[node["$ref"]].items() if k != "description"}
            )
        if choices := [each for each in node.get("anyOf", ()) if each != {"type": "null"}]:
            return inlined(choices[0])  # Optional is said by not being required.
        kept = {key: value for key, value in node.items() if key not in _LEFT_OUT_OF_SCHEMAS}
        if kept.get("type") == "object":
            kept["additionalProperties"] = False
        return {key: inlined(value, key != "properties") for key, value in kept.items()}

    description = " ".join(inspect.cleandoc(arguments.__doc__ or "").split())
    return {"name": name, "description": description, "input_schema": inlined(root)}


def tool(**traits: Any) -> Callable[[Handler], Tool]:
    """Make a tool with these `ToolTraits`. The function's first parameter gives its schema."""

    def make(run: Handler) -> Tool:
        arguments = next(iter(get_type_hints(run).values()))
        return Tool(define(run.__name__, arguments), arguments, run, ToolTraits(**traits))

    return make
