"""Collects a project's AGENTS.md, CLAUDE.md and skills once per run, so prompts stay cacheable."""

import posixpath
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import yaml

from events.text import one_line, tagged
from ops.settings.textfiles import read_text

INSTRUCTION_FILES = ("agents.md", "claude.md")
SKILL_FOLDERS = (".agents/skills", ".claude/skills", "skills")
INSTRUCTION_CHARACTERS = 32_000
MOST_LISTED = 60
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n(?:---|\.\.\.)[ \t]*(?:\n|$)", re.DOTALL)


class Skill(NamedTuple):
    name: str
    description: str


class ProjectInstructions(NamedTuple):
    prompt: str  # For every role's system prompt.
    nested: dict[str, str]  # By project folder; shown when an agent first works there.


def gather(root: Path, start: str, files: Iterable[str]) -> ProjectInstructions:
    """Find instructions and skills. `files` and the run's folder `start` are relative to `root`."""
    start_at = PurePosixPath(start)
    above = [*reversed(start_at.parents), start_at]
    found: dict[PurePosixPath, dict[str, str]] = {}
    candidates = (PurePosixPath(each) for each in files if each.lower().endswith(INSTRUCTION_FILES))
    for path in sorted(candidates):
        if path.name.lower() in INSTRUCTION_FILES and (text := _read_inside(root, root / path)):
            folder = path.parent.parent if path.parent.name == ".claude" else path.parent
            # Keyed by text, because one of the two files is often a link to the other.
            found.setdefault(folder, {}).setdefault(text, _shown(path, start))

    def written(folder: PurePosixPath) -> str:
        return "\n\n".join(_capped(text, name) for text, name in found.get(folder, {}).items())

    nested = {str(folder): written(folder) for folder in found if folder not in above}
    names = [name for folder in found if folder not in above for name in found[folder].values()]
    skills = [
        f"- {skill.name} ({_shown(path.relative_to(root), start)}): {skill.description}"
        for folder in above
        for place in SKILL_FOLDERS
        for path in sorted((root / folder / place).glob("*/[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]"))
        if (text := _read_inside(root, path)) and (skill := parse_skill(text, path.parent.name))
    ]
    sections = [
        tagged("project-instructions", "\n\n".join(filter(None, map(written, above)))),
        _listing("folder-instructions", "Each holds for the files beside and below it:", names),
        _listing("skills", "When one fits your work, `read` its file first:", skills),
    ]
    return ProjectInstructions("".join(f"\n{section}\n" for section in sections if section), nested)


def parse_skill(text: str, folder: str) -> Skill:
    head = _FRONT_MATTER.match(text)
    front, body = (head[1], text[head.end() :]) if head else ("", text)
    try:
        parsed = yaml.load(front, yaml.BaseLoader)
    except yaml.YAMLError:  # Most often a colon in an unquoted description.
        parsed = dict(re.findall(r"(?m)^\s*(\w+)\s*:\s*(.+)", front))
    fields = {str(k).lower(): v for k, v in parsed.items()} if isinstance(parsed, dict) else {}
    first_line = next((line for line in body.splitlines() if line.strip()[:1] not in ("", "#")), "")
    name, description = fields.get("name") or folder, fields.get("description") or first_line
    return Skill(one_line(str(name), 64), one_line(str(description), 1024))


def _read_inside(root: Path, path: Path) -> str:
    """Read a Markdown file inside `root`, so that a symlink cannot leak other files."""
    real = path.resolve()
    allowed = real.is_relative_to(root) and real.suffix.lower() == ".md" and real.is_file()
    return read_text(real, "the instructions in").strip() if allowed else ""


def _shown(path: PurePosixPath | Path, start: str) -> str:
    return one_line(posixpath.relpath(f"/{path}", f"/{start}"), 300)


def _capped(text: str, name: str) -> str:
    rest = f"\n[`read` {name} for the rest.]" * (len(text) > INSTRUCTION_CHARACTERS)
    return f"From {name}:\n{text[:INSTRUCTION_CHARACTERS]}{rest}"


def _listing(tag: str, lead_in: str, lines: list[str]) -> str:
    more = [f"… and {len(lines) - MOST_LISTED} more"] * (len(lines) > MOST_LISTED)
    return tagged(tag, "\n".join([lead_in, *lines[:MOST_LISTED], *more]) if lines else "")
