"""A command's output, however long: a page of it with its colours, and the lines that match."""

from collections.abc import Iterator
from itertools import islice

from rich.color import ColorSystem
from rich.console import Console
from rich.style import Style
from rich.text import Text

from events.printable import safe
from ops.runs.outcome import Json

PAGE_CHARACTERS = 50_000
MOST_MATCHES = 200
EXCERPT_CHARACTERS = 200

_CONSOLE = Console(color_system=None)


def page(whole: str, offset: int) -> Json:
    """It ends with a line if it can, so as not to cut a colour code in two."""
    end = offset + PAGE_CHARACTERS
    if end < len(whole):
        end = whole.rfind("\n", offset + PAGE_CHARACTERS // 2, end) + 1 or end
    text = whole[offset:end]
    return {"text": text, "spans": spans(text), "next": end if end < len(whole) else None}


def search(whole: str, wanted: str) -> Json:
    return first_of(matches(whole, wanted))


def first_of(all_matches: Iterator[Json]) -> Json:
    found = list(islice(all_matches, MOST_MATCHES + 1))
    return {"matches": found[:MOST_MATCHES], "more": len(found) > MOST_MATCHES}


def matches(whole: str, wanted: str) -> Iterator[Json]:
    """Each line that holds `wanted`, in any case, with the offset at which the line starts."""
    wanted, offset = wanted.lower(), 0
    for number, line in enumerate(whole.split("\n"), 1):
        plain = safe(line.removesuffix("\r"))
        if (at := plain.lower().find(wanted)) >= 0:
            start = max(0, at - EXCERPT_CHARACTERS // 2)
            excerpt = plain[start : at + len(wanted) + EXCERPT_CHARACTERS // 2]
            yield {"line": number, "offset": offset + start, "text": excerpt}
        offset += len(line) + 1


def spans(text: str) -> list[tuple[str, str]] | None:
    """Text with colour codes as pieces, each with its CSS classes. None if it has no codes."""
    if "\x1b" not in text:
        return None
    styled = Text.from_ansi(text.replace("\r\n", "\n"))
    return [(each.text, _classes(each.style)) for each in styled.render(_CONSOLE) if each.text]


def _classes(style: Style | None) -> str:
    if not style:
        return ""
    colour = style.color.downgrade(ColorSystem.STANDARD).number if style.color else None
    names = [] if colour is None else [f"colour-{colour % 8}"]
    return " ".join(names + [name for name in ("bold", "dim") if getattr(style, name)])
