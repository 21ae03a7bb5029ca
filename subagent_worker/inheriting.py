"""Gives a run the result of the run that it was queued after."""

import asyncio

from events.decision import NOTHING, record
from events.errors import ReportableError
from events.state.view import RunView, RunViews
from events.store.home import RunFiles
from events.vocabulary import Based
from subagent_worker.workspace.git import packs
from subagent_worker.workspace.git.store import Store


async def inherit(views: RunViews, view: RunView) -> None:
    if not (view.run.waits_for and view.run.is_open):
        return
    other = await views.current(view.run.waits_for)
    if commit := other.run.branch.achieved:
        await asyncio.to_thread(_copy, other.files, view.files, commit, view.run.branch.head)
        await view.change(lambda run: record(Based(commit)) if run.waits_for else NOTHING)


def _copy(source: RunFiles, target: RunFiles, commit: str, known: str) -> None:
    if packs.is_freed(source):
        raise ReportableError(
            f"It starts from run {source.root.name}, whose files gc has freed. Cancel it."
        )
    packs.fetch(source, [commit])
    packs.fetch(target, [known])
    Store(source.repository).send(Store(target.repository).git, [commit, f"^{known}"])
    packs.share_history(target, commit, known)
