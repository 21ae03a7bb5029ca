"""Publishes a run's branch, and closes a run whose outcome is decided."""

import asyncio
import logging
from contextlib import suppress
from pathlib import Path

from events.decision import NOTHING, record
from events.errors import ReportableError
from events.state.run import RunState
from events.state.view import RunView
from events.text import one_line
from events.vocabulary import Published, RunEnded
from subagent_worker.sandbox import stop_commands
from subagent_worker.workspace.git import Filters
from subagent_worker.workspace.host import WorkspaceSpec, repository_of
from subagent_worker.workspace.placement import placement_of

logger = logging.getLogger(__name__)


async def close_run(view: RunView) -> None:
    """Close the run if it is closing. Safe to repeat, and to do from two processes at once."""
    closing = view.run.closing
    if closing is None:
        return
    await stop_commands(view.files.commands_dir)
    with suppress(ReportableError):  # Archiving tries again.
        await view.blobs.flush()
    published, why_not = await _publish_if_local(view)
    ended = RunEnded(closing.outcome, closing.reason, published, why_not)
    await view.change(lambda run: record(ended) if run.closing is closing else NOTHING)


async def publish_so_far(view: RunView) -> None:
    """Publish the work that is merged, so that a person who is asked something can look at it."""
    head = view.run.branch.head

    def is_due(run: RunState) -> bool:
        return run.is_open and run.branch.head == head and run.branch.awaits_publishing

    if is_due(view.run):
        succeeded, _ = await _publish_if_local(view)
        published = Published(head, succeeded)
        # Another process may have published meanwhile, and a late record must not undo that.
        await view.change(lambda run: record(published) if is_due(run) else NOTHING)


async def _publish_if_local(view: RunView) -> tuple[bool, str]:
    """With an object store, the person's own machine fetches the branch when it next looks."""
    if view.files.store:
        return False, ""
    return await publish(view, view.run.branch.head, WorkspaceSpec.of(view).environment)


def filters_for(view: RunView, environment: dict[str, str]) -> Filters | None:
    """Permission to run git's filters and signing. None if agents could write in the project.

    They run outside the sandbox, so an agent must not be able to change what they run.
    """
    spec = WorkspaceSpec.of(view)
    root = Path(spec.origin.root)
    is_exposed = any(
        path.is_relative_to(root) or root.is_relative_to(path)
        for path in placement_of(view).writable_paths(spec)
    )
    return None if is_exposed else Filters(environment)


async def publish(view: RunView, commit: str, environment: dict[str, str]) -> tuple[bool, str]:
    """Whether the branch was published, and if not why. The work stays in the run's repository."""
    repository, filters = repository_of(view), filters_for(view, environment)
    try:
        return await asyncio.to_thread(repository.publish, commit, view.spec.branch, filters), ""
    except ReportableError as error:
        logger.warning("Could not publish the branch: %s", error, extra={"run": view.run.id})
        return False, one_line(str(error), 500)
