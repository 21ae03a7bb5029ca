"""`--after`: a run that starts from another's result shares that run's start and its history."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import structs

from events.errors import InputError
from events.state.view import RunView
from events.store.home import RunFiles
from ops.runs import sharing, work
from subagent_worker.workspace.git import Origin


def continue_from(
    other: RunView, files: RunFiles, directory: Path, hidden: Sequence[Path]
) -> Origin:
    """Make the new run's repository. A worker adds the result once there is one. This blocks."""
    if other.spec.in_place:
        raise InputError(f"Run {other.run.id} works in place. Start this one when it has ended.")
    repository = work.repository(other)
    origin, root = repository.origin, Path(repository.origin.root)
    if not directory.is_relative_to(root):
        raise InputError(f"Run {other.run.id} works on {root}. Start a run after it from there.")
    inside = tuple(f"{each.relative_to(root)}/" for each in hidden if each.is_relative_to(root))
    if any(path.startswith(inside) for path in repository.files(origin.base)):
        raise InputError(f"Run {other.run.id} has the --hidden files. Keep them outside {root}.")
    sharing.copy_repository(other.files, files)
    return structs.replace(origin, subdirectory="/".join(directory.relative_to(root).parts))
