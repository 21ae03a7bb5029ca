"""Ends an agent that did not report, without losing its work."""

import logging

from events import vocabulary as v
from subagent_worker.agent.session import AgentSession
from subagent_worker.sandbox import stop_commands
from subagent_worker.workspace.git import GitError, TooLargeError

logger = logging.getLogger(__name__)


async def end_unreported(
    session: AgentSession, ending: v.Ending, summary: str, *, set_aside: bool = False
) -> None:
    """End the agent, and save its files as a commit from which it can be continued."""
    agent, workspace = session.agent, session.workspace
    await stop_commands(workspace.commands_dir)
    await session.checkpoints.wait()
    work = changed = None
    try:
        await workspace.take_over()
        if agent.checkout and (work := await workspace.snapshot(agent.start.title)):
            changed = await workspace.describe_changes(agent.checkout.base, work)
        elif agent.checkout:
            work = agent.checkout.commit
        elif agent.unmerged and session.role.writes == "checkout":
            work = agent.unmerged.commit
            changed = await workspace.describe_changes(agent.unmerged.checkout.base, work)
    except (GitError, TooLargeError) as error:
        logger.warning("Could not save a checkout: %s", error, extra=session.ids)
        summary += f" Its files were not saved, and stay in workspace {agent.workspace}: {error}"
    merged = workspace.placement.merge_unfinished(agent, work) if work and changed else []
    kept, left = session.view.blobs.keep(summary), None if merged else work
    ended = v.AgentEnded(agent.id, ending, kept, changed=changed, work=left, set_aside=set_aside)
    await session.record(*merged, ended)
