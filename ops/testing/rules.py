"""The real API's validation rules beyond the schema, with its own error messages."""

from collections.abc import Iterator
from itertools import pairwise, takewhile

from ops.testing.errors import HttpError, require
from ops.testing.images import check_images
from ops.testing.models import OfferedModel
from ops.testing.prompt import Prompt, render
from ops.testing.request import Json, MergedTurn, blocks_of, turns_of
from ops.testing.signatures import THINKING, signed
from ops.testing.tool_rules import check_tools

MAX_BREAKPOINTS = 4
MIN_THINKING_BUDGET = 1024


def validate(body: Json, model: OfferedModel, key: str, caching: bool, cache_ttl: bool) -> Prompt:
    """Check a parsed body and return its prompt. Raise a 400 if it breaks a rule."""
    _check_settings(body, model)
    check_tools(body.get("tools", []))
    _check_messages(body["messages"])
    turns = turns_of(body["messages"])
    _check_system_messages(turns, model)
    is_resumed = bool((body.get("resumption") or {}).get("token"))
    require(
        turns[-1].role != "assistant" or is_resumed or _pending_server_tools(turns[-1]),
        "This model does not support assistant message prefill. "
        "The conversation must end with a user message.",
    )
    finished = turns[:-1] if is_resumed and turns[-1].role == "assistant" else turns
    _check_tool_calls(finished)
    _check_server_tools(finished)
    _check_markers(_check_blocks(body), allowed=caching, ttl_allowed=cache_ttl)
    prompt = render(body, turns)
    _check_signatures(finished, prompt, key)
    require(
        prompt.tokens <= model.window,
        f"prompt is too long: {prompt.tokens} tokens > {model.window} maximum",
    )
    return prompt


def _check_settings(body: Json, model: OfferedModel) -> None:
    max_tokens = body["max_tokens"]
    require(
        max_tokens <= model.output_limit,
        f"max_tokens: {max_tokens} > {model.output_limit}, which is the maximum allowed number "
        f"of output tokens for {model.name}",
    )
    thinking = body.get("thinking", {"type": "disabled"})
    require(
        thinking["type"] in model.thinking_types,
        f'"thinking.type.{thinking["type"]}" is not supported for this model.',
    )
    if thinking["type"] == "enabled":
        budget = thinking.get("budget_tokens", 0)
        require(
            budget >= MIN_THINKING_BUDGET,
            "thinking.enabled.budget_tokens: Input should be greater than or equal to "
            f"{MIN_THINKING_BUDGET}",
        )
        require(max_tokens > budget, "`max_tokens` must be greater than `thinking.budget_tokens`.")
    require(
        model.is_adaptive or not body.get("output_config", {}).get("effort"),
        "This model does not support the effort parameter.",
    )
    names = [tool["name"] for tool in body.get("tools", ())]
    choice = body.get("tool_choice", {"type": "auto"})
    require(
        choice["type"] != "tool" or choice.get("name") in names,
        f"Tool '{choice.get('name')}' not found in provided tools",
    )
    require(
        thinking["type"] == "disabled" or choice["type"] in ("auto", "none"),
        "Thinking may not be enabled when tool_choice forces tool use.",
    )


def _check_messages(messages: list[Json]) -> None:
    require(messages, "messages: at least one message is required")
    require(messages[0]["role"] == "user", 'messages: first message must use the "user" role')
    for index, message in enumerate(messages):
        if not message["content"]:
            raise HttpError(
                400,
                f"messages.{index}: all messages must have non-empty content except for the "
                "optional final assistant message",
            )


def _check_system_messages(turns: list[MergedTurn], model: OfferedModel) -> None:
    for position, turn in enumerate(turns):
        if turn.role == "system":
            require(model.takes_system_messages, "role 'system' is not supported on this model")
            before, after = turns[position - 1], turns[position + 1 : position + 2]
            require(
                before.role == "user" and all(each.role == "assistant" for each in after),
                f"messages.{turn.index}: role 'system' must follow a 'user' message, and precede "
                "an 'assistant' message or end the array",
            )


def _pending_server_tools(turn: MergedTurn) -> set[str]:
    used = {block["id"] for block in turn.blocks if block["type"] == "server_tool_use"}
    return used - {block.get("tool_use_id") for block in turn.blocks}


def _check_server_tools(turns: list[MergedTurn]) -> None:
    """While the API's own tool has yet to run, only tool results may follow its call."""
    for position, turn in enumerate(turns):
        if pending := _pending_server_tools(turn):
            later = takewhile(lambda each: each.role != "assistant", turns[position + 1 :])
            require(
                all(block["type"] == "tool_result" for each in later for block in each.blocks),
                f"messages.{turn.index}: `web_search` tool use with id `{min(pending)}` was found "
                "without a corresponding `web_search_tool_result` block",
            )


def _check_tool_calls(turns: list[MergedTurn]) -> None:
    seen: set[str] = set()
    awaited: list[str] = []
    for turn in turns:
        if turn.role == "user":
            _check_results(turn, awaited)
        if turn.role != "assistant":
            continue
        awaited = [block["id"] for block in turn.blocks if block["type"] == "tool_use"]
        expected_count = len(seen) + len(awaited)
        seen.update(awaited)
        if len(seen) != expected_count:
            raise HttpError(400, f"messages.{turn.index}: `tool_use` ids must be unique")
        if turn.blocks[-1]["type"] == "thinking":
            problem = "The final block in an assistant message cannot be `thinking`."
            raise HttpError(400, f"messages.{turn.index}: {problem}")


def _check_results(turn: MergedTurn, awaited: list[str]) -> None:
    answered = [block["tool_use_id"] for block in turn.blocks if block["type"] == "tool_result"]
    for position, call_id in enumerate(answered):
        if call_id not in awaited:
            raise HttpError(
                400,
                f"messages.{turn.index}.content.{position}: unexpected `tool_use_id` found in "
                f"`tool_result` blocks: {call_id}. Each `tool_result` block must have a "
                "corresponding `tool_use` block in the previous message.",
            )
        if call_id in answered[:position]:
            raise HttpError(
                400,
                f"messages.{turn.index}.content.{position}: each tool_use must have a single "
                f"result. Found multiple `tool_result` blocks with id: {call_id}",
            )
    leading = [block.get("tool_use_id") for block in turn.blocks[: len(awaited)]]
    if missing := [call_id for call_id in awaited if call_id not in leading]:
        raise HttpError(
            400,
            f"messages.{turn.index - 1}: `tool_use` ids were found without `tool_result` blocks "
            f"immediately after: {', '.join(missing)}. Each `tool_use` block must have a "
            "corresponding `tool_result` block in the next message.",
        )


def _check_blocks(body: Json) -> list[tuple[str, Json]]:
    """Check each block by itself, and return the cache markers with their places."""
    markers, images = [], []
    for place, block in _every_block(body):
        kind = block.get("type")
        if kind == "text" and (not block["text"] or block["text"].isspace()):
            fault = "contain non-whitespace text" if block["text"] else "be non-empty"
            raise HttpError(400, f"{place}: text content blocks must {fault}")
        if kind == "tool_result" and block.get("is_error"):
            kinds = {each["type"] for each in blocks_of(block.get("content", []))}
            require(kinds, f"{place}.tool_result: content cannot be empty if `is_error` is true")
            require(
                kinds == {"text"},
                f"{place}.tool_result: all content must be type `text` if `is_error` is true",
            )
        if kind == "image":
            images.append((place, block))
        if marker := block.get("cache_control"):
            require(
                kind not in THINKING,
                f"{place}.{kind}.cache_control: Extra inputs are not permitted",
            )
            markers.append((f"{place}.cache_control", marker))
    check_images(images)
    if marker := body.get("cache_control"):
        markers.append(("cache_control", marker))
    return markers


def _every_block(body: Json) -> Iterator[tuple[str, Json]]:
    for index, tool in enumerate(body.get("tools", ())):
        yield f"tools.{index}", tool
    for index, block in enumerate(blocks_of(body.get("system", []))):
        yield f"system.{index}", block
    for index, message in enumerate(body["messages"]):
        for position, block in enumerate(blocks_of(message["content"])):
            place = f"messages.{index}.content.{position}"
            if isinstance(content := block.get("content"), list):
                for inner_position, inner in enumerate(content):
                    yield f"{place}.tool_result.content.{inner_position}", inner
            yield place, block


def _check_markers(markers: list[tuple[str, Json]], *, allowed: bool, ttl_allowed: bool) -> None:
    for place, marker in markers:
        require(allowed, f"{place}: Extra inputs are not permitted")
        require(
            ttl_allowed or "ttl" not in marker,
            f"{place}.ephemeral.ttl: Extra inputs are not permitted",
        )
    require(
        len(markers) <= MAX_BREAKPOINTS,
        f"A maximum of {MAX_BREAKPOINTS} blocks with cache_control may be provided. "
        f"Found {len(markers)}.",
    )
    for (_, earlier), (place, later) in pairwise(markers):
        require(
            earlier.get("ttl") == "1h" or later.get("ttl") != "1h",
            f"{place}.ttl: a ttl='1h' cache_control block must not come after a ttl='5m' "
            "cache_control block. Note that blocks are processed in the following order: "
            "`tools`, `system`, `messages`.",
        )


def _check_signatures(turns: list[MergedTurn], prompt: Prompt, key: str) -> None:
    start = next(n for n, prefix in enumerate(prompt.prefixes) if prefix.section == "user")
    for turn in turns:
        if turn.role == "assistant":
            history = prompt.prefixes[start - 1].digest
            genuine = signed(turn.blocks, history=history, model=prompt.model, key=key)
            for position, block in enumerate(turn.blocks):
                if block != genuine[position]:
                    raise HttpError(
                        400,
                        f"messages.{turn.index}.content.{position}: Invalid "
                        f"`{THINKING[block['type']]}` in `{block['type']}` block",
                    )
        start += len(turn.blocks)
