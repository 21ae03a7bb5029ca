"""`perennial import`: an archive becomes a run of this home, or changes nothing."""

import asyncio
from pathlib import Path

import msgspec
from msgspec import structs

from coordinator.requests.log_draft import LogDraft
from events import clock
from events import vocabulary as v
from events.errors import InputError
from events.state.view import RunView
from events.store.home import Home
from events.store.log import Log, from_lines
from events.store.scratch import scratch_folder
from events.text import one_line
from judge.tools import TOOLS
from ops.archive import specs, validation, zip_file
from ops.archive.zip_file import InvalidArchive
from ops.runs import sharing, work
from ops.runs.cleanup import remove_tree
from ops.runs.session import Session
from ops.runs.starting import limits_of
from ops.settings import Config
from ops.stack import programs
from subagent_worker.workspace.git import GitError, Origin, Repository, capture
from subagent_worker.workspace.git.process import Git

# The folds trust their log, so a forged one fails in them with Python's own errors.
_CORRUPT_LOG_ERRORS = (
    LookupError,
    ValueError,
    TypeError,
    AttributeError,
    ArithmeticError,
    StopIteration,
)


async def import_run(session: Session, source: Path) -> RunView:
    config, log = session.config, session.log
    if not source.is_file():
        raise InputError(f"There is no file {source}. Name one that `perennial export` wrote.")
    if config.directory.is_relative_to(config.home.root):
        raise InputError("This directory is inside PERENNIAL_HOME. Import in your project's.")
    await asyncio.to_thread(programs.put_git_on_path)
    with scratch_folder(config.home.root, "import-") as scratch:
        quarantine = Log(log.redis, Home(scratch))
        try:
            draft, imported = await asyncio.to_thread(_open, source, quarantine)
        except InvalidArchive as fault:
            raise InputError(
                f"{source} was not imported: {one_line(str(fault), 300)}. Export the run again."
            ) from fault
        run = draft.run.id
        if run in await log.runs():
            return await _already_here(session, draft)
        await asyncio.to_thread(_adapt_to_this_home, draft, imported, config)
        files = log.files(run)
        remove_tree(files.root)  # An import that was cut short may have left it.
        files.root.parent.mkdir(parents=True, exist_ok=True)
        imported.files.root.rename(files.root)
    with sharing.all_or_nothing(files):
        await asyncio.to_thread(sharing.share, files, draft.entries)
    await log.install(run, draft.entries)
    return await session.views.current(run)


def _open(source: Path, quarantine: Log) -> tuple[LogDraft, RunView]:
    unpacked = quarantine.home.run("unpacked")
    unpacked.create()
    run = zip_file.unpack(source, unpacked.root)
    log, commits = unpacked.root / zip_file.LOG, unpacked.root / zip_file.COMMITS
    zip_file.require(log.exists() and commits.exists(), "its log or its commits are missing")
    try:
        entries = from_lines(log.read_bytes())
        validation.check_log(run, entries, unpacked.blobs)
        Repository.unbundle(commits, unpacked.repository)
        for name in (zip_file.MANIFEST, zip_file.LOG, zip_file.COMMITS):
            (unpacked.root / name).unlink()
        view = RunView(quarantine, run)
        unpacked.root.rename(view.files.root)
        view.absorb(entries)
        validation.check_spec(view)
        validation.check_conversations(view, entries)
        validation.check_commits(work.repository(view), entries)
        draft = LogDraft(run, entries, clock.now(), clock.drift())
        draft.leave_commands_behind(TOOLS.traits)
        for blob in draft.blobs:
            view.blobs.put(blob)
    except GitError as error:
        raise InvalidArchive(str(error)) from error
    except (*_CORRUPT_LOG_ERRORS, msgspec.DecodeError) as error:
        raise InvalidArchive(f"its log does not add up to a run ({error!r})") from error
    return draft, view


async def _already_here(session: Session, draft: LogDraft) -> RunView:
    view = await session.views.current(draft.run.id)
    if (view.run.created_at, view.run.title) != (draft.run.created_at, draft.run.title):
        raise InputError(f"Another run here has the id {view.run.id}. Use another PERENNIAL_HOME.")
    session.tell(f"Run {view.run.id} is here already, and is left as it is.")
    return view


def _adapt_to_this_home(draft: LogDraft, imported: RunView, config: Config) -> None:
    """Pause or end the run, and put it under this machine's settings."""
    run, last_seen = draft.run, imported.run.updated_at
    if not config.settings.network and validation.uses_the_web(imported):
        raise InputError("The run has web tools, and the network is off here. Set network = true.")
    if run.closing:
        draft.add(v.RunEnded(run.closing.outcome, run.closing.reason, False), at=last_seen)
    elif run.active:
        draft.add(v.RunPaused("It was imported before it had finished."), at=last_seen)
    for agent in run.agents.live.values():
        if agent.claim:
            draft.add(v.Parked(agent.id, "pause"), writer=agent.id)
    if run.branch.applied:
        draft.add(v.Applied(run.branch.base))  # The files here have none of it.
    origin = _origin_here(work.repository(imported).origin, config, imported.log.home.root)
    repository = Repository(imported.files.repository, origin)
    if config.home.store and (path := sharing.private_file_in(repository, config)):
        raise InputError(
            f"The run holds {path!r} as it was on a disk, which may be secret. To put it in the "
            "store, name it in the setting `upload`."
        )
    spec = specs.local(imported.spec, config, origin)
    draft.add(v.Respecified(imported.blobs.save(spec)), limits_of(config, spec.models))


def _origin_here(theirs: Origin, config: Config, scratch: Path) -> Origin:
    """Tie the run to this directory. The branch is published only to a clone of its project."""
    git = Git.for_person(config.directory)
    if theirs.head and git.run("cat-file", "-e", theirs.head, ok=(0, 1, 128)).returncode == 0:
        here = capture(config.directory, scratch / "here.git", [config.home.root])
    else:
        here = Origin(str(config.directory), "", False, theirs.base, None)
    return structs.replace(
        theirs,
        root=here.root,
        is_repository=here.is_repository,
        shared=here.shared,
        outputs=here.outputs,
        excluded=here.excluded,
        author=here.author,
    )
