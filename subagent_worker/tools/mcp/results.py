"""Turns a server's result, as it came in its JSON, into text and at most one image."""

import base64
import io
import json
from typing import Any

from events.decoding import is_binary
from subagent_worker.tools.tool import ToolResult
from subagent_worker.workspace.files import EncodedImage
from subagent_worker.workspace.files.images import load_image, looks_like_image


def result_of(answer: dict[str, Any], sees_images: bool) -> ToolResult:
    failed, content = bool(answer.get("isError")), answer.get("content") or []
    texts: list[str] = []
    image: EncodedImage | None = None
    blocks = [_read(each) for each in (content if isinstance(content, list) else [content])]
    for label, body in blocks:
        if isinstance(body, str):
            texts.append(f"{label}:\n{body}" if label else body)
        elif body is None:
            texts.append(f"({label}, not shown: its base64 is damaged)")
        elif not looks_like_image(body):
            texts.append(_as_text(label, body))
        elif why := _why_no_image(sees_images, failed, image):
            texts.append(f"({label}, not shown: {why})")
        elif image := load_image(io.BytesIO(body)):
            texts.append(f"({label}, shown below)")
        else:
            texts.append(f"({label}, not shown: it is damaged or too large)")
    has_text = any(body and not label for label, body in blocks)  # It repeats the structured form.
    if not has_text and (structured := answer.get("structuredContent")) is not None:
        texts.append(_json(structured))
    return ToolResult("\n".join(texts), failed=failed, image=image)


def _read(block: Any) -> tuple[str, str | bytes | None]:
    """What to call a block, and its text or bytes. Plain text has no label."""
    match block:
        case str(text) | {"type": "text", "text": str(text)}:
            return "", text
        case {"type": "resource", "resource": {"text": str(text)} as resource}:
            return _label("resource", resource), text
        case {"type": "resource", "resource": {"blob": str(data)} as resource}:
            return _label("resource", resource), _decoded(data)
        case {"type": str(kind), "data": str(data)}:
            return _label(kind, block), _decoded(data)
        case {"type": str(kind)}:
            return kind, _json(block)
    return "", _json(block)


def _label(kind: str, block: Any) -> str:
    details = (block.get(key) for key in ("uri", "mimeType"))
    return " ".join([kind, *(each[:200] for each in details if isinstance(each, str))])


def _decoded(data: str) -> bytes | None:
    """Also takes a `data:` URL, line breaks, the URL-safe alphabet and missing padding."""
    bare = "".join(data.rpartition("base64,")[2].split()).rstrip("=")
    try:
        return base64.b64decode(bare + "=" * (-len(bare) % 4), altchars="-_", validate=True)
    except ValueError:
        return None


def _why_no_image(sees_images: bool, failed: bool, earlier: EncodedImage | None) -> str:
    if not sees_images:
        return "this model cannot see images"
    if failed:
        return "an error holds only text"
    return "a result holds only one image" if earlier else ""


def _as_text(label: str, data: bytes) -> str:
    try:
        if not is_binary(text := data.decode()):
            return f"{label}:\n{text}"
    except UnicodeDecodeError:
        pass
    return f"({label}, not shown: {len(data):,} bytes of binary data)"


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
