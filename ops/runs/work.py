"""A run's work: looking at it, and bringing it into the person's files."""

import asyncio

from events.decision import NOTHING, record
from events.errors import InputError
from events.state.following import last_good
from events.state.view import RunView
from events.text import one_line
from events.vocabulary import Applied
from ops.stack import programs
from subagent_worker.closing import publish_so_far
from subagent_worker.workspace.git import FileChange, Origin, Repository
from subagent_worker.workspace.host import repository_of

MOST_NAMED = 20


def repository(view: RunView) -> Repository:
    if not view.files.repository.exists():
        raise InputError(f"The files of run {view.run.id} were freed by gc. Its log remains.")
    programs.put_git_on_path()
    return repository_of(view)


def taken_from_working_tree(origin: Origin) -> list[str]:
    """Lines that list what a run took from the working tree, beyond the last commit."""
    kinds = {
        "Uncommitted changes, which are the branch's first commit": origin.uncommitted,
        "Untracked files, which stay off the branch unless the run changes them": origin.untracked,
        "Files that your git overlooks, whose changes only `apply` brings": origin.unwatched,
    }
    return [f"{kind}: {_named(paths)}" for kind, paths in kinds.items() if paths]


def _named(paths: tuple[str, ...]) -> str:
    more = f" and {len(paths) - MOST_NAMED:,} more" * (len(paths) > MOST_NAMED)
    return ", ".join(one_line(path) for path in paths[:MOST_NAMED]) + more


async def diff(view: RunView, *, stat: bool = False) -> bytes:
    branch = view.run.branch
    return await asyncio.to_thread(repository(view).diff, branch.base, branch.head, (), stat)


async def apply(view: RunView, commit: str | None = None) -> list[FileChange]:
    """Bring the person's files to a commit of the work, by default the newest."""
    branch = view.run.branch
    commit = commit or branch.head
    if view.spec.in_place or commit == (branch.applied or branch.base):
        return []
    changes = await asyncio.to_thread(repository(view).apply, commit, branch.applied)
    await view.change(lambda _: record(Applied(commit)) if branch.applied != commit else NOTHING)
    return changes


def require_last_good(view: RunView) -> str:
    if view.spec.in_place:
        raise InputError(f"Run {view.run.id} works in place, so your files have all of its work.")
    if commit := last_good(view.run, view.criteria):
        return commit
    raise InputError(
        "No commit of this run has been checked and found free of regressions. "
        "`perennial apply` without --last-good takes the work as it is."
    )


async def publish_if_paused(view: RunView) -> None:
    """A worker does this too, but none may be up, and the branch should be there on return."""
    if view.run.paused and view.run.branch.awaits_publishing:
        programs.put_git_on_path()
        await publish_so_far(view)
