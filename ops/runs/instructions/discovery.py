"""Finds a project's instruction files, rules and skills, and the files to which each applies."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from events.text import one_line, well_formed
from ops.runs.instructions import front_matter, markdown
from ops.runs.instructions.importing import with_imports
from ops.runs.instructions.project import ProjectFiles, real
from subagent_worker.tools.scoped_instructions import is_valid_glob

SHARED_FILES = ("agents.md", "claude.md")
LOCAL_FILE = "claude.local.md"
TOOL_FOLDERS = (".agents", ".claude")
DESCRIPTION_CHARACTERS = 1536


class Scope(NamedTuple):
    folder: str
    globs: tuple[str, ...]


class Instruction(NamedTuple):
    name: str
    text: str
    hops: int
    scope: Scope | None  # None if it holds for all the run's work.


class Skill(NamedTuple):
    name: str
    description: str
    globs: tuple[str, ...] = ()
    offered: bool = True


class ProjectSkill(NamedTuple):
    file: str
    skill: Skill
    scope: Scope | None


def discover(
    project: ProjectFiles, files: Iterable[str]
) -> tuple[list[Instruction], list[ProjectSkill]]:
    """The instructions and the skills, those of outer folders first."""
    above = (project.start, *project.start.parents)
    folders = {each for each in above if each.is_relative_to(project.root)}
    folders |= {project.root / folder for folder in _folders_with_instructions(files)}
    instructions, skills = list[Instruction](), list[ProjectSkill]()
    for folder in sorted(folders):
        instructions += _instructions(project, folder)
        skills += _skills(project, folder)
    return instructions, skills


def parse_skill(text: str, folder: str) -> Skill:
    front = front_matter.parse(text)
    description = front.text("description") or _first_paragraph(front.body)
    return Skill(
        one_line(front.text("name") or folder, 64),
        one_line(f"{description} {front.text('when-to-use')}", DESCRIPTION_CHARACTERS),
        front.globs(),
        offered=not front.flag("disable-model-invocation"),
    )


def _first_paragraph(body: str) -> str:
    lines = markdown.without_comments(body).split("\n")
    prose = "\n".join("" if line.lstrip().startswith("#") else line.strip() for line in lines)
    return prose.strip().partition("\n\n")[0]


def _folders_with_instructions(files: Iterable[str]) -> Iterator[PurePosixPath]:
    """An ignored or linked `.claude` is one entry in `files`, so only folders are taken from it."""
    for file in files:
        is_instruction = file.rpartition("/")[2].lower() in (*SHARED_FILES, LOCAL_FILE)
        if not (is_instruction or any(name in file for name in TOOL_FOLDERS)):
            continue
        path = PurePosixPath(file)
        tools = [each for each in (path, *path.parents) if each.name in TOOL_FOLDERS]
        yield from (each.parent for each in tools)
        is_rule = any(path.is_relative_to(each / "rules") for each in tools)
        if is_instruction and not is_rule and path.parent.name != ".claude":
            yield path.parent


def _instructions(project: ProjectFiles, folder: Path) -> Iterator[Instruction]:
    beside = project.children(folder)
    candidates = [*beside, *project.children(folder / ".claude")]
    shared = [path for path in candidates if path.name.lower() in SHARED_FILES]
    rules = list(_rule_files(project, folder / ".claude/rules", set()))
    local = [path for path in beside if path.name.lower() == LOCAL_FILE]
    for path in (*shared, *rules, *local):
        text, globs = project.read(path), tuple[str, ...]()
        if path in rules:
            front = front_matter.parse(text)
            text, globs = front.body, front.globs()
        scope = _scope(project, folder, path, globs)
        for file in with_imports(project, path, text):
            if file.text:
                yield Instruction(project.name(file.path), file.text, file.hops, scope)


def _rule_files(project: ProjectFiles, folder: Path, visited: set[Path]) -> Iterator[Path]:
    if real(folder) in visited:  # Links can form a circle.
        return
    visited.add(real(folder))
    for path in project.children(folder):
        if os.path.isdir(path):  # noqa: PTH112
            yield from _rule_files(project, path, visited)
        elif path.suffix.lower() == ".md":
            yield path


def _skills(project: ProjectFiles, folder: Path) -> Iterator[ProjectSkill]:
    places = [folder / name / "skills" for name in TOOL_FOLDERS]
    if project.start.is_relative_to(folder):  # Deeper down, `skills` is likely to be source code.
        places.append(folder / "skills")
    found = [
        (path, parse_skill(text, path.parent.name))
        for place in places
        for entry in project.children(place)
        for path in project.children(entry)
        if path.name.lower() == "skill.md" and (text := project.read(path)).strip()
    ]
    # Projects link or copy a skill for each tool, and only Claude Code's copy may have the flag.
    withheld, seen = {skill.name for _, skill in found if not skill.offered}, set()
    for path, skill in found:
        if skill.name not in withheld and skill not in seen:
            seen.add(skill)
            scope = _scope(project, folder, path, skill.globs)
            yield ProjectSkill(project.name(path), skill, scope)


def _scope(project: ProjectFiles, folder: Path, file: Path, globs: tuple[str, ...]) -> Scope | None:
    if not globs and project.start.is_relative_to(folder):
        return None
    for glob in globs:
        if not is_valid_glob(glob):
            project.tell(f"In {project.name(file)}, `{one_line(glob)}` is not a usable pattern.")
    relative = folder.relative_to(project.root).as_posix()
    return Scope(well_formed(relative), tuple(map(well_formed, globs)))
