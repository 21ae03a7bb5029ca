"""Collects a project's instructions, rules and skills once per run, so prompts stay cacheable."""

from collections.abc import Iterable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import NamedTuple

from events.spec import Confinement, ScopedInstruction
from ops.runs.instructions import prompt
from ops.runs.instructions.discovery import discover
from ops.runs.instructions.project import ProjectFiles
from ops.settings import Config
from ops.stack.host import host_of
from subagent_worker.sandbox import credential_paths
from subagent_worker.sandbox.private import home_of
from subagent_worker.workspace.git import Repository
from subagent_worker.workspace.git.on_disk import temporary_checkout

MOST_NOTICES = 10


class ProjectInstructions(NamedTuple):
    prompt: str  # For every role's system prompt.
    scoped: tuple[ScopedInstruction, ...]
    notices: list[str]  # For the person: what was left out, and why.


def for_run(
    config: Config,
    repository: Repository,
    files: Iterable[str],
    rules: Confinement,
    context_tokens: int,
) -> ProjectInstructions:
    """Gather what a run's agents may see. `context_tokens` is the smallest of their contexts."""
    host, credentials = host_of(config), credential_paths(home_of(config.environment))
    root = Path((origin := repository.origin).root)
    hidden = [host.home, *host.hidden, *credentials, *map(Path, rules.hide)]
    # A hidden folder around the project does not hide it: agents work in a copy.
    inside = [path for path in hidden if not root.is_relative_to(path)]
    committed = partial(temporary_checkout, repository.store.git, origin.base)
    with committed() if origin.from_commit else nullcontext(root) as top:
        inside = [top / p.relative_to(root) if p.is_relative_to(root) else p for p in inside]
        # At one byte for each token, instructions take at most a third of a context.
        found = gather(top, origin.subdirectory, files, inside, room=context_tokens)
    shown, rest = found.notices[:MOST_NOTICES], len(found.notices) - MOST_NOTICES
    more = [f"There are {rest} more such notices about instructions."] if rest > 0 else []
    return found._replace(notices=shown + more)


def gather(
    root: Path,
    start: str,
    files: Iterable[str],
    hidden: Iterable[Path] = (),
    room: int = prompt.INSTRUCTION_BYTES,
) -> ProjectInstructions:
    """Find instructions and skills. `files` and the run's folder `start` are relative to `root`.

    Nothing in `hidden` is read. `room` is the most bytes of instructions that the roles'
    contexts can take.
    """
    project = ProjectFiles(root, start, hidden)
    instructions, skills = discover(project, files)
    text, cuts = prompt.always_on(instructions, skills, room)
    scoped = prompt.on_demand(instructions, skills)
    return ProjectInstructions(text, scoped, [*cuts, *project.notices])
