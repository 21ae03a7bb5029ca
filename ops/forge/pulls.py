"""Brings a run to the forge: its branch, one pull request, and a status on what was judged.

Each step first looks at what is there, so the whole can be repeated after any crash.
"""

import asyncio
from collections.abc import Callable

from events import vocabulary as v
from events.decision import NOTHING, record
from events.errors import InputError
from events.state.view import RunView
from events.store.home import RunFiles
from events.store.scratch import scratch_folder
from judge.machine import this_machine
from judge.recheck import Rechecked, recheck
from ops.forge import ci_files
from ops.forge.api.address import of_issue
from ops.forge.api.types import PullRequest
from ops.forge.description import Description
from ops.forge.remote import BranchMovedError, Remote
from ops.runs import sharing, work
from ops.runs.cleanup import remove_tree
from ops.settings import Config
from ops.settings.credentials import command_environment
from ops.stack.host import host_of
from subagent_worker.closing import filters_for
from subagent_worker.workspace.git import Repository, publishing
from subagent_worker.workspace.git.pushing import Pushable, pushable

STATUS_NAME = "perennial"


async def deliver(
    config: Config,
    run: RunView,
    remote: Remote,
    tell: Callable[[str], None],
    *,
    with_uncommitted: bool = False,
    ci_allowed_by: str | None = None,
    after_merge: bool = True,
) -> PullRequest:
    """With `after_merge`, work that follows a merged pull request gets a new one."""
    view = await RunView(run.log, run.run.id).latest()  # It stands still while the run goes on.
    forge, branch = remote.forge, view.spec.branch
    if not view.run.branch.has_work:
        raise InputError(f"Run {view.run.id} has changed nothing, so there is nothing to push.")
    repository = await asyncio.to_thread(work.from_commits, view)
    filters = filters_for(view, command_environment(config))
    store, origin, head = repository.store, repository.origin, view.run.branch.head
    pushed = await asyncio.to_thread(
        pushable, store, origin, head, filters, with_uncommitted=with_uncommitted
    )
    last = view.run.forge.pull
    has_more = after_merge and view.run.branch.has_work_after(last.commit if last else "")
    pull = _still_open(await forge.pull_for(branch), pushed.tip, has_more)
    await _guard_ci_files(run, repository, pushed, ci_allowed_by)
    rechecked = await _recheck_if_different(config, view, repository, pushed.tip, tell)
    stat = await work.diff(view, stat=True)
    closes = _own_issue(view, remote)
    text = Description(view, pushed.tip, stat.decode(errors="replace"), rechecked, closes)

    await asyncio.to_thread(_push, view, repository, remote, pushed, tell)
    if status := text.status:
        latest = {each.name: each for each in await forge.checks(pushed.tip)}.get(STATUS_NAME)
        if not latest or (latest.state, latest.description) != status:
            await forge.set_status(pushed.tip, STATUS_NAME, *status)
    if pull:
        await forge.update_pull(pull, text.title, text.body, text.is_draft)
    else:
        base = await _base_for(view, repository, remote)
        pull = await forge.open_pull(branch, base, text.title, text.body, text.is_draft)
    ended_at = view.run.ended_position if view.run.ended else 0
    event = v.PullRequested(pull.url, head, pushed.tip, ended_at)
    await run.change(lambda now: NOTHING if now.forge.pull == event else record(event))
    return await forge.pull(pull.number)


def _still_open(pull: PullRequest | None, tip: str, has_more: bool) -> PullRequest | None:
    if pull is None or pull.is_open:
        return pull
    if not pull.is_merged:
        raise InputError(f"{pull.url} was closed. Reopen it there to update it.")
    if pull.head == tip or not has_more:
        raise InputError(f"{pull.url} is merged already.")
    return None


async def _guard_ci_files(
    view: RunView, repository: Repository, pushed: Pushable, allowed_by: str | None
) -> None:
    differences = await asyncio.to_thread(
        repository.store.differences, pushed.committed, pushed.tip
    )
    change = ci_files.change_in(differences)
    await view.refresh()
    if change is None or change.digest in view.run.forge.allowed:
        return
    if allowed_by is None:
        diff = await asyncio.to_thread(repository.diff, pushed.committed, pushed.tip, change.paths)
        raise ci_files.CiChangeError(change, diff.decode(errors="replace"))
    await view.change(lambda _: record(v.CiChangeAllowed(change.digest, allowed_by)))


async def _recheck_if_different(
    config: Config, view: RunView, repository: Repository, tip: str, tell: Callable[[str], None]
) -> dict[str, Rechecked] | None:
    """None if a checkout of `tip` has the very files of the run's head."""
    head = view.run.branch.head
    files = await asyncio.to_thread(sharing.on_disk(repository, config).tree_of, tip)
    commit = await asyncio.to_thread(repository.store.advance, head, files, "As it is pushed")
    if commit == head:
        return None
    if view.run.state != "achieved":
        return {}
    paths = [each.path for each in await asyncio.to_thread(repository.changes, head, commit)]
    tell(f"What is pushed differs from what the run saw, in {work.named(paths)}. Checking again.")
    machine = this_machine(config.settings.judge_offers, has_model=False)
    with scratch_folder(config.home.root, "recheck-") as scratch:
        try:
            copies = RunFiles(scratch / "run", view.files.store)
            copies.create()
            return await recheck(view, commit, host_of(config), machine, copies)
        finally:
            await asyncio.to_thread(remove_tree, scratch / "run")


def _push(
    view: RunView,
    repository: Repository,
    remote: Remote,
    pushed: Pushable,
    tell: Callable[[str], None],
) -> None:
    branch, last = view.spec.branch, view.run.forge.pull
    publishing.send(repository.store, repository.origin, pushed.tip, pushed.upstream)
    unseen = ("rev-list", "--count", pushed.upstream, "--not", "--remotes=origin")
    if own := int(remote.git.text(*unseen)):
        tell(f"It builds on {own:,} of your commits that origin lacks. They are pushed with it.")
    try:
        remote.push(pushed.tip, branch, last.pushed if last else None)
    except BranchMovedError as error:
        fix = f"git fetch && perennial sync {view.run.id} --onto origin/{branch}"
        raise BranchMovedError(f"{error} Merge them first: {fix}") from None


def _own_issue(view: RunView, remote: Remote) -> int | None:
    if view.run.forge.issue:
        address, number = of_issue(view.run.forge.issue)
        if address.url.lower() == remote.forge.address.url.lower():
            return number
    return None


async def _base_for(view: RunView, repository: Repository, remote: Remote) -> str:
    """The open pull request of the run before it, else the branch that it came from."""
    if view.run.after and (other := await RunView(view.log, view.run.after).latest()).run.position:
        earlier = await remote.forge.pull_for(other.spec.branch)
        if earlier and earlier.is_open:
            return other.spec.branch
    ref = repository.origin.ref or ""
    name = ref.removeprefix("refs/heads/").removeprefix("refs/remotes/origin/")
    tip = await asyncio.to_thread(remote.tip_of, name) if name else None
    return name if tip else await remote.forge.default_branch()
