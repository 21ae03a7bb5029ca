"""Finds the changed files that a person's paths name."""

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from events.errors import InputError
from subagent_worker.workspace.git.patches import renames
from subagent_worker.workspace.git.store import Store


def selected(store: Store, olds: Iterable[str], new: str, paths: Iterable[str]) -> set[str]:
    """The files that `paths` name, of those that differ between `new` and any of `olds`.

    A renamed file counts by either name.
    """
    olds = set(olds)
    changed = {each.path for old in olds for each in store.differences(old, new)}
    files = set[str]()
    for path in paths:
        if not (found := named_by(path, changed)):
            raise InputError(
                f"The run changed nothing in {path}. `perennial diff RUN --stat` lists its files."
            )
        files |= found
    pairs = (pair for old in olds for pair in renames(store, old, new))
    return files.union(*(pair for pair in pairs if not files.isdisjoint(pair)))


def named_by(path: str, files: Collection[str]) -> set[str]:
    """A path is a file or a folder, or else a pattern as in git, where `*` also matches `/`."""
    literally = {each for each in files if path == "." or f"{each}/".startswith(f"{path}/")}
    return literally or {each for each in files if fnmatchcase(each, path)}
