"""A run's work: looking at it, and bringing it into the person's files."""

import asyncio

from events.errors import UsageError
from events.folds.view import View
from events.vocabulary import Applied
from ops.stack import programs
from subagent_worker.seat import repository_of
from subagent_worker.workspace import FileChange, Repository


def repository(view: View) -> Repository:
    if not view.files.repository.exists():
        raise UsageError(f"The files of run {view.run.id} were freed by gc. Its log remains.")
    programs.put_git_on_path()
    return repository_of(view)


async def diff(view: View, *, stat: bool = False) -> bytes:
    return await asyncio.to_thread(repository(view).diff, view.run.base, view.run.head, (), stat)


async def apply(view: View) -> list[FileChange]:
    run, head = view.run, view.run.head
    if view.spec.in_place:
        return []
    changes = await asyncio.to_thread(repository(view).apply, head, run.applied)
    await view.change(lambda run: [Applied(head)] if run.applied != head else [])
    return changes
