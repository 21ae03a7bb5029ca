"""Reads the YAML front matter of rules and skills, also where it is not quite YAML."""

import re
import textwrap
from typing import NamedTuple

import yaml

from events.printable import safe

MOST_GLOBS = 1000
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"^([\w-]+)[ \t]*:(.*(?:\n(?![\w-]+[ \t]*:).*)*)", re.MULTILINE)
_COMMA_OUTSIDE_BRACES = re.compile(r"\n|,(?![^{}]*(?:\{[^{}]*\}[^{}]*)*\})")
_INNERMOST_BRACES = re.compile(r"(?<!\\)\{([^{}]*,[^{}]*)\}")


class FrontMatter(NamedTuple):
    fields: dict[str, list[str]]  # Keys are in lower case, with hyphens. A scalar is a list of one.
    body: str

    def text(self, key: str) -> str:
        return " ".join(self.fields.get(key, ())).strip()

    def flag(self, key: str) -> bool:
        return self.text(key).lower() in ("true", "yes", "on", "1")

    def globs(self) -> tuple[str, ...]:
        """The patterns of `paths`, with their braces expanded."""
        written = _COMMA_OUTSIDE_BRACES.split("\n".join(self.fields.get("paths", ())))
        globs: list[str] = []
        for pattern in filter(None, (each.strip().strip("\"'") for each in written)):
            globs += _expanded(pattern, MOST_GLOBS - len(globs))
        return tuple(dict.fromkeys(globs))


def parse(text: str) -> FrontMatter:
    head = _FRONT_MATTER.match(text)
    # Field by field, so that one which is not YAML does not spoil the others.
    written = _FIELD.findall(textwrap.dedent(safe(head[1]))) if head else []
    if not head or (not written and re.search(r"(?m)^\s*[^#\s]", head[1])):
        return FrontMatter({}, text)  # The dashes may be horizontal rules around prose.
    fields = {key.lower().replace("_", "-"): _values(value) for key, value in written}
    return FrontMatter(fields, text[head.end() :])


def _values(written: str) -> list[str]:
    try:
        value = yaml.load(f"key: {written}", yaml.BaseLoader)["key"]
    except (yaml.YAMLError, RecursionError):
        value = None  # Most often a colon in a description, or an unquoted glob: `**/*.ts`.
    values = value if isinstance(value, list) else [value]
    if all(isinstance(each, str) for each in values):
        return [each for each in values if each not in ("null", "~")]
    bare = re.sub(r"(?m)(^|\s)#.*", "", written).strip()
    if bare.startswith("[") and bare.endswith("]"):
        bare = bare[1:-1]
    return [line.strip().removeprefix("- ") for line in bare.splitlines()]


def _expanded(pattern: str, most: int) -> list[str]:
    """Expand `{a,b}`. A pattern that would give more than `most` stays as it is."""
    done, pending = list[str](), [pattern]
    while pending:
        each = pending.pop()
        if group := _INNERMOST_BRACES.search(each):
            before, after = each[: group.start()], each[group.end() :]
            pending += (before + part.strip() + after for part in reversed(group[1].split(",")))
        else:
            done.append(each)
        if len(done) + len(pending) > most:
            return [pattern]
    return done
