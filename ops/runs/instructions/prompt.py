"""Decides what of a project's instructions is in every prompt, and what waits for its files."""

from collections.abc import Sequence

from events.spec import ScopedInstruction
from events.text import one_line, tagged
from ops.runs.instructions.discovery import DESCRIPTION_CHARACTERS, Instruction, ProjectSkill, Scope

# Bytes follow tokens in every script. A character of Japanese costs three of English.
FILE_BYTES = 32_000
INSTRUCTION_BYTES = 48_000
MOST_LISTED = 60
_LEAST_EXCERPT = 1_000
_LEAST_DESCRIPTION = 80
_READ_SKILL = "When one fits your work, read its file first:"


def always_on(
    instructions: Sequence[Instruction], skills: Sequence[ProjectSkill], room: int
) -> tuple[str, list[str]]:
    """The text for every role's prompt, and notices of what did not fit in it."""
    room = min(room, INSTRUCTION_BYTES)
    general = _general(instructions)
    shares = _shares(general, room)
    texts = [_excerpt(each, shares[each]) for each in general if shares[each]]
    unshown = [each.name for each in general if not shares[each]]
    scoped = [_with_globs(each) for each in _scoped(instructions) if not each.hops]
    offered = [each for each in skills if each.scope is None]
    sections = [
        tagged("project-instructions", "\n\n".join(texts)),
        _listing("more-instructions", "These hold too, so read them first:", unshown),
        _listing(
            "folder-instructions",
            "Each holds for its folder or its patterns, and is shown when you open or change a "
            "file there, except through a shell command:",
            scoped,
        ),
        _listing("skills", _READ_SKILL, _skill_lines(offered, room // 3)),
    ]
    notices = []
    if cut := [each.name for each in general if shares[each] < _size(each.text)]:
        notices.append(
            f"The prompt has no room for all of {one_line(', '.join(cut), 300)}. Agents are told "
            "to read the rest. Shorten your instructions, or give rules `paths`."
        )
    if unlisted := [each.skill.name for each in offered[MOST_LISTED:]]:
        names = one_line(", ".join(unlisted), 300)
        notices.append(f"The prompt lists {MOST_LISTED} skills, and leaves out {names}.")
    return "".join(f"\n{section}\n" for section in sections if section), notices


def on_demand(
    instructions: Sequence[Instruction], skills: Sequence[ProjectSkill]
) -> tuple[ScopedInstruction, ...]:
    texts = [
        (each.name, _start(each.text, FILE_BYTES), each.scope) for each in _scoped(instructions)
    ]
    lead_in = "A skill for these files. If it fits your work, read its file first."
    texts += [
        (file, f"{lead_in}\n{skill.name}: {skill.description}", scope)
        for file, skill, scope in skills
    ]
    return tuple(ScopedInstruction(name, text, *scope) for name, text, scope in texts if scope)


def _general(instructions: Sequence[Instruction]) -> list[Instruction]:
    return [each for each in _distinct(instructions) if each.scope is None]


def _scoped(instructions: Sequence[Instruction]) -> list[Instruction]:
    in_prompt = {each.text for each in _general(instructions)}
    return [each for each in _distinct(instructions) if each.text not in in_prompt]


def _distinct(instructions: Sequence[Instruction]) -> list[Instruction]:
    """Each text once in its scope. CLAUDE.md often imports, copies or links to AGENTS.md."""
    nearest: dict[tuple[Scope | None, str], Instruction] = {}
    for each in sorted(instructions, key=lambda each: each.hops):
        nearest.setdefault((each.scope, each.text), each)
    kept = set(nearest.values())
    return [each for each in dict.fromkeys(instructions) if each in kept]


def _shares(instructions: Sequence[Instruction], room: int) -> dict[Instruction, int]:
    """How many bytes of each file are shown. A long import displaces nothing nearer."""
    shares = {}
    for each in sorted(instructions, key=lambda each: each.hops):
        share = min(_size(each.text), FILE_BYTES, room)
        shares[each] = share if share >= min(_size(each.text), _LEAST_EXCERPT) else 0
        room -= shares[each]
    return shares


def _excerpt(instruction: Instruction, size: int) -> str:
    name, text = instruction.name, instruction.text
    rest = f"\n[Read {name} for the rest.]" if _size(text) > size else ""
    return f"From {name}:\n{_start(text, size)}{rest}"


def _size(text: str) -> int:
    return len(text.encode())


def _start(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")


def _with_globs(instruction: Instruction) -> str:
    globs = one_line(", ".join(instruction.scope.globs), 100) if instruction.scope else ""
    return f"{instruction.name} ({globs})" if globs else instruction.name


def _skill_lines(skills: Sequence[ProjectSkill], room: int) -> list[str]:
    """A line for each skill. If the descriptions exceed `room`, they share it equally."""
    listed = [each.skill.description for each in skills[:MOST_LISTED]]
    fits = sum(map(_size, listed)) <= room
    limit = DESCRIPTION_CHARACTERS if fits else max(_LEAST_DESCRIPTION, room // len(listed))
    return [
        f"- {skill.name} ({file}): {one_line(skill.description, limit)}"
        for file, skill, _ in skills
    ]


def _listing(tag: str, lead_in: str, lines: list[str]) -> str:
    more = [f"… and {len(lines) - MOST_LISTED} more"] if len(lines) > MOST_LISTED else []
    return tagged(tag, "\n".join([lead_in, *lines[:MOST_LISTED], *more]) if lines else "")
