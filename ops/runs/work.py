"""A run's work: looking at it, and bringing it into the person's files."""

import asyncio
from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path

from events.decision import NOTHING, record
from events.errors import InputError, ReportableError
from events.state.following import last_good
from events.state.view import RunView
from events.text import one_line
from events.vocabulary import Applied, Published
from ops.runs import person
from ops.runs.session import Session
from ops.settings.credentials import command_environment
from ops.stack import programs
from subagent_worker.closing import publish, publish_so_far
from subagent_worker.workspace.git import FileChange, Origin, Repository, packs
from subagent_worker.workspace.git.patches import patch_lines
from subagent_worker.workspace.git.process import Git
from subagent_worker.workspace.git.selecting import selected
from subagent_worker.workspace.host import repository_of

MOST_NAMED = 20
DIFF_BYTES = 2 * 2**20


def repository(view: RunView, *commits: str) -> Repository:
    """The run's repository, with its head and these commits. This blocks."""
    programs.put_git_on_path()
    packs.fetch(view.files, [*view.run.branch.commits, *commits])
    if not view.files.repository.exists():
        raise packs.freed_error(view.files)
    return repository_of(view)


def from_commits(view: RunView) -> Repository:
    """The run's repository, if the person's commits that it came from are here. This blocks."""
    found = repository(view)
    if not (found.origin.is_repository and found.origin.head):
        raise InputError(
            f"Run {view.run.id} did not start from a git commit. Use `perennial apply`."
        )
    require_here(view)
    return found


async def is_freed(view: RunView) -> bool:
    return await asyncio.to_thread(packs.is_freed, view.files)


def taken_from_working_tree(origin: Origin) -> list[str]:
    """Lines that list what a run took from the working tree, beyond the last commit."""
    kinds = {
        "Uncommitted changes, which are the branch's first commit": origin.uncommitted,
        "Untracked files, which stay off the branch unless the run changes them": origin.untracked,
        "Files that your git overlooks, whose changes only `apply` brings": origin.unwatched,
        "Files that stay here, but for what git stores of them (see `upload`)": origin.kept_back,
    }
    return [f"{kind}: {named(paths)}" for kind, paths in kinds.items() if paths]


def named(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - MOST_NAMED:,} more" if len(paths) > MOST_NAMED else ""
    return ", ".join(one_line(path) for path in paths[:MOST_NAMED]) + more


async def diff(view: RunView, *, stat: bool = False) -> bytes:
    """The patch, cut at the first line that ends beyond `DIFF_BYTES`; or only its statistics."""
    base, head = view.run.branch.base, view.run.branch.head
    found = await asyncio.to_thread(repository, view)
    if stat:
        return await asyncio.to_thread(found.diff, base, head, (), stat)
    return await asyncio.to_thread(_start_of, patch_lines(found.store, base, head))


def _start_of(lines: Generator[bytes]) -> bytes:
    start = bytearray()
    with closing(lines):
        while len(start) <= DIFF_BYTES and (line := next(lines, None)):
            start += line
    return bytes(start)


def limited_to(view: RunView, paths: Sequence[str]) -> str:
    """A tree with only the work in these paths, or with all of it if none is given. It blocks."""
    found, base, head = repository(view), view.run.branch.base, view.run.branch.head
    if not paths:
        return head
    return found.store.with_paths_of(head, base, selected(found.store, [base], head, paths))


async def apply(
    view: RunView, commit: str | None = None, paths: Sequence[str] = ()
) -> list[FileChange]:
    """Bring the person's files to a commit of the work, by default the newest.

    With `paths`, which start at the project's top, only the files that they name are brought.
    """
    branch = view.run.branch
    commit = commit or branch.head
    if paths:
        commit = await asyncio.to_thread(_part_of, view, commit, paths)
    if view.spec.in_place or commit == (branch.applied or branch.start):
        return []
    if view.files.store:
        advice = f"To take its work, pipe `perennial diff {view.run.id}` into `git apply`."
        await asyncio.to_thread(require_here, view, advice)
    changes = await asyncio.to_thread(_apply, view, commit)
    await view.change(lambda _: record(Applied(commit)) if branch.applied != commit else NOTHING)
    return changes


def _apply(view: RunView, commit: str) -> list[FileChange]:
    found = repository(view)
    return found.apply(commit, _taken(view, _base_of(view, found, commit)))


def _part_of(view: RunView, commit: str, paths: Sequence[str]) -> str:
    """A commit of what the person has taken so far, with these paths as they are in `commit`.

    Once that is recorded as applied, a later `apply` brings exactly the rest.
    """
    store, base = repository(view).store, view.run.branch.base_of(commit)
    taken = _taken(view, base)
    tree = store.with_paths_of(commit, taken, selected(store, [base, taken], commit, paths))
    if tree == store.tree_of(commit):
        return commit
    if (applied := view.run.branch.applied) and tree == store.tree_of(applied):
        return applied
    part = store.commit(tree, base, "Take a part of the work")
    packs.share(view.files, part)
    return part


def _taken(view: RunView, base: str) -> str:
    """The work that the person has, on this base. What a sync brought in is for their git."""
    if not (applied := view.run.branch.applied):
        return base
    found = repository(view, applied)
    return found.rebased(applied, _base_of(view, found, applied), base)


def _base_of(view: RunView, found: Repository, commit: str) -> str:
    """A part of the work is not on the branch. Its parent is its base."""
    branch = view.run.branch
    is_known = branch.holds(commit) or commit in branch.commits
    return branch.base_of(commit) if is_known else found.store.parents(commit)[0]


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


async def fetch_branch(session: Session, view: RunView) -> None:
    """Publish what other hosts could not: they never see the person's repository."""
    if view.files.store:
        await publish_here(session, view)


async def publish_here(session: Session, view: RunView) -> None:
    run, wanted = view.run, view.run.branch.published
    is_due = run.ended or (run.paused and run.branch.merges)
    commit = run.branch.head if is_due else wanted.commit if wanted else None
    if not commit or run.is_published or wanted == Published(commit, True):
        return
    try:
        if not await asyncio.to_thread(is_here, view) or await is_freed(view):
            return
        await asyncio.to_thread(repository, view)
        succeeded, why_not = await publish(view, commit, command_environment(session.config))
    except ReportableError as error:
        succeeded, why_not = False, str(error)
    if succeeded:
        published = record(Published(commit, True))
        await view.change(lambda now: published if now.branch.published == wanted else NOTHING)
    elif why_not:
        session.tell(f"The branch is not in your repository yet. {why_not}")


def require_here(view: RunView, advice: str = "Do this on that machine.") -> None:
    if not is_here(view):
        raise InputError(
            f"Run {view.run.id} was started by {view.run.started_by or 'someone'} in "
            f"{view.spec.directory}, which is not here. {advice}"
        )


def is_here(view: RunView) -> bool:
    """Whether this machine has the directory that the run came from."""
    origin = repository_of(view).origin
    starter = view.run.started_by
    is_anothers = view.files.store and starter and not person.is_here(starter)
    if is_anothers or not Path(origin.root).is_dir():
        return False
    programs.put_git_on_path()
    git = Git.for_person(Path(origin.root))
    return not origin.head or not git.run("cat-file", "-e", origin.head, ok=(0, 1, 128)).returncode
