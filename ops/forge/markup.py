"""Puts others' text on a forge, where it must not link, mention, close or format anything."""

import re

from events.mentions import closing_nothing, without_references
from events.printable import safe
from events.text import abridge
from ops.reports import markdown


def plain(text: str, limit: int = 1000) -> str:
    """On one line, with every character as it was typed. Only `code` is formatted."""
    words = " ".join(without_references(_shortened(text, limit)).split())
    escaped = re.sub(r"[\\\[\]<>#|*_~`&$]", r"\\\g<0>", words)
    return re.sub(r"\\`(.+?)\\`", r"<code>\1</code>", escaped)


def fenced(text: str, limit: int) -> str:
    """A squashed commit may take its message from here, and no fence holds there."""
    return markdown.fenced(closing_nothing(_shortened(text, limit)))


def folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>" if body else ""


def section(title: str, *parts: str) -> str:
    body = "\n\n".join(filter(None, parts))
    return f"### {title}\n\n{body}" if body else ""


def bullets(items: list[str], most: int = 20) -> str:
    more = [f"- … and {len(items) - most:,} more"] if len(items) > most else []
    return "\n".join([*(f"- {plain(item, 400)}" for item in items[:most]), *more])


def _shortened(text: str, limit: int) -> str:
    return abridge(safe(text), limit)
