"""Ends an agent that did not report, without losing its work."""

import asyncio
import logging

from events import vocabulary as v
from subagent_worker.agent.session import AgentSession
from subagent_worker.sandbox import stop_commands
from subagent_worker.workspace.git import GitError

logger = logging.getLogger(__name__)


async def end_unreported(
    session: AgentSession, ending: v.Ending, summary: str, *, set_aside: bool = False
) -> None:
    """End the agent, and save its files as a commit from which it can be continued."""
    agent = session.agent
    await stop_commands(session.workspace.commands_dir)
    work = changed = None
    merged: list[v.Event] = []
    if agent.checkout and session.role.writes == "checkout":
        try:
            checkout = (await session.workspace.open()).checkout
            work = await asyncio.to_thread(
                checkout.snapshot, agent.checkout.base, agent.start.title
            )
            changed = await session.workspace.describe_changes(agent.checkout.base, work)
        except GitError as error:
            logger.warning("Could not save a checkout: %s", error, extra=session.ids)
            summary += (
                f" Its files could not be saved, and stay in workspace {agent.workspace}: {error}"
            )
        if (
            work
            and changed
            and (merge := session.workspace.placement.merge_unfinished(agent, work))
        ):
            merged, work = [merge], None
    elif agent.checkout:
        work = agent.checkout.commit
    kept = session.view.blobs.keep(summary)
    ended = v.AgentEnded(agent.id, ending, kept, changed=changed, work=work, set_aside=set_aside)
    await session.record(*merged, ended)
