"""The person's own git: who they are, where their branches stand, and their history."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from events.errors import InputError
from subagent_worker.workspace.git.process import Git, terminated
from subagent_worker.workspace.git.store import Store


class Revision(NamedTuple):
    commit: str
    ref: str | None  # The full name of the local or remote branch, if it is one.


def resolve(root: Path, name: str) -> Revision:
    git, query = Git.for_person(root), ("rev-parse", "--quiet", "--verify")
    commit = git.text(*query, "--end-of-options", f"{name}^{{commit}}", ok=(0, 1, 128))
    if not commit.isalnum():
        raise InputError(f"{root} has no commit {name!r}. Check the name, or run `git fetch`.")
    ref = git.text(*query, "--symbolic-full-name", "--end-of-options", name, ok=(0, 1, 128))
    return Revision(commit, ref if ref.startswith(("refs/heads/", "refs/remotes/")) else None)


def short_name(ref: str) -> str:
    return ref.removeprefix("refs/heads/").removeprefix("refs/remotes/")


def author(git: Git) -> tuple[str, str] | None:
    """The name and address that the person has set. Git's guess from the host name won't do."""
    settings = git.settings()

    def setting(field: str) -> str:
        configured = settings.get(f"author.{field}") or settings.get(f"user.{field}", "")
        given = os.environ.get(f"GIT_AUTHOR_{field.upper()}") or configured
        return given.encode(errors="replace").decode()

    name, email = setting("name"), setting("email") or os.environ.get("EMAIL", "")
    return (name, email) if name and email else None


def with_objects_of(store: Store, root: Path) -> Git:
    """The person's git, reading the objects of both repositories and writing only to the run's."""
    return _with_alternates(Git.for_person(root), root).using(
        GIT_OBJECT_DIRECTORY=store.path / "objects"
    )


def copy_history(store: Store, root: Path, revisions: Iterable[str]) -> None:
    """Copy objects, so that the run survives whatever happens to the repository at `root`."""
    _with_alternates(store.git, root).run(
        "pack-objects",
        "--revs",
        "--quiet",
        "--delta-base-offset",
        "--window=0",  # Reuse the existing deltas; searching for better ones would take minutes.
        "--missing=allow-any",  # A partial clone lacks old blobs.
        str(store.path / "objects/pack/pack"),
        feed=terminated(revisions, "\n"),
    )


def git_dir_of(root: Path) -> Path:
    query = ("rev-parse", "--path-format=absolute", "--git-common-dir")
    return Path(Git.for_person(root).text(*query))


def _with_alternates(git: Git, root: Path) -> Git:
    # Quoted, because the variable is a list and a path may hold its separator.
    objects = str(git_dir_of(root) / "objects").replace("\\", "\\\\").replace('"', '\\"')
    return git.using(GIT_ALTERNATE_OBJECT_DIRECTORIES=f'"{objects}"')
