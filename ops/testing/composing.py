"""Builds the message that answers a request, from what the script said."""

from ops.testing.models import OfferedModel
from ops.testing.output import Output, new_id
from ops.testing.request import Json, Request
from ops.testing.script import Reply


def visible(blocks: list[Json], request: Request, model: OfferedModel) -> list[Json]:
    """The blocks as the client gets them: thinking has text only if a summary was asked for."""
    if not model.hides_thinking or request.body.get("thinking", {}).get("display") == "summarized":
        return blocks
    return [block | {"thinking": ""} if block["type"] == "thinking" else block for block in blocks]


def message_of(request: Request, reply: Reply, output: Output, content: list[Json]) -> Json:
    """Also completes `request.usage`."""
    is_refusal = output.stop_reason == "refusal"
    message: Json = {
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": reply.model or request.model,
        "content": content,
        "stop_reason": output.stop_reason,
        "stop_sequence": None,
        "stop_details": {"type": "refusal", "category": reply.category} if is_refusal else None,
    }
    request.usage |= _with_searches(request.usage, content)
    request.usage |= {"output_tokens": output.tokens, **(reply.usage or {})}
    return message if reply.usage is None else message | {"usage": request.usage}


def _with_searches(usage: Json, content: list[Json]) -> Json:
    """After each search the model is called again, and the usage is the sum of all calls."""
    searches = sum(block["type"] == "web_search_tool_result" for block in content)
    if not searches:
        return {}
    context = sum(count for name, count in usage.items() if name.endswith("input_tokens"))
    return {
        "cache_read_input_tokens": usage.get("cache_read_input_tokens", 0) + searches * context,
        "server_tool_use": {"web_search_requests": searches},
    }
