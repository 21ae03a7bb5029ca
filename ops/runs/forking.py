"""`perennial fork`: a new run that takes one of the lead's turns afresh."""

import asyncio
import os
import secrets
import shutil
from collections.abc import Iterable
from pathlib import Path

from msgspec import structs

from coordinator.requests.fork import before_turn, files_at, leader_of
from coordinator.requests.log_draft import LogDraft
from events import references
from events import vocabulary as v
from events.errors import InputError
from events.state.view import RunView
from events.store.home import RunFiles
from ops.runs import steering, work
from ops.runs.cleanup import remove_tree
from ops.runs.session import Session
from ops.runs.starting import branch_name, make_folders, require_approval

STOPPED = "This run was forked, which stopped {}. What they had not reported is not in the files."
UNSAVED = (
    "This run was forked. Your changes since your last handoff or report are not in the files. "
    "Look at them before you go on."
)


async def fork(
    session: Session, parent: RunView, text: str | None = None, turn: int | None = None
) -> RunView:
    if parent.spec.in_place:
        raise InputError(
            f"Run {parent.run.id} works in place, where two runs cannot. Follow it up with "
            "`perennial resume`, or start a new run."
        )
    if text is not None and not text.strip():
        raise InputError("The text is empty. Say what the fork should do, or leave it out.")
    work.repository(parent)
    step_agent = leader_of(parent.run, parent.spec)
    turn = step_agent.turns if turn is None else turn
    entries = await session.log.read(parent.run.id)
    cut = before_turn(entries, step_agent, turn)
    draft = LogDraft(secrets.token_hex(4), entries[:cut])
    if draft.run.closing or draft.run.ended:
        raise InputError(f"The run was ending at turn {turn}. Give an earlier --turn.")
    require_approval(session.config)
    await session.ensure_stack()

    unreported = ", ".join(draft.run.open_dispatches)
    news = [STOPPED.format(unreported)] if unreported else []
    exact, checkout = True, draft.run.agents[step_agent.id].checkout
    if checkout and parent.spec.roles[step_agent.role].writes == "checkout":
        commit, exact = files_at(entries, cut, checkout)
        draft.add(structs.replace(checkout, commit=commit), writer=step_agent.id)
        news += [] if exact else [UNSAVED]

    run, files = draft.run.id, session.log.home.run(draft.run.id)
    try:
        await asyncio.to_thread(_copy, parent.files, files, references.blobs(draft.entries))
        await asyncio.to_thread(draft.leave_commands_behind, files.blobs)
        spec = structs.replace(parent.spec, branch=branch_name(run, parent.run.title))
        draft.add(v.Forked(parent.run.id, files.blobs.save(spec)), parent.run.limits)
        for each in news:
            told = v.Told(step_agent.id, files.blobs.keep(each), "mail", len(each))
            draft.add(told, writer=step_agent.id)
        draft.add(v.RunPaused("It was forked, and is not yet going."))
    except BaseException:
        remove_tree(files.root)
        raise
    await draft.install(session.log)
    session.tell(f"Run {run} goes on from turn {turn} of {step_agent.id} in run {parent.run.id}.")
    if not exact:
        session.tell(
            f"The files of that turn were not recorded; {step_agent.id} gets its last saved."
        )
    view = await session.views.current(run)
    await steering.resume(session, view, text)
    return view


def _copy(parent: RunFiles, files: RunFiles, blobs: Iterable[str]) -> None:
    make_folders(files)
    for name in blobs:
        _share(str(parent.blobs.folder / name), str(files.blobs.folder / name))
    unfinished_objects = shutil.ignore_patterns("tmp_*")
    shutil.copytree(
        parent.repository, files.repository, ignore=unfinished_objects, copy_function=_share
    )
    if parent.workbench.exists():
        shutil.copytree(
            parent.workbench,
            files.workbench,
            symlinks=True,
            copy_function=_copy_if_regular,
            dirs_exist_ok=True,
        )


def _share(source: str, target: str) -> None:
    """For files that never change."""
    try:
        os.link(source, target)
    except OSError:  # Not every file system has hard links.
        shutil.copy2(source, target)


def _copy_if_regular(source: str, target: str) -> None:
    if Path(source).is_file():
        shutil.copy2(source, target, follow_symlinks=False)
