"""Ending an agent without losing what it did."""

import asyncio
import logging

from events import vocabulary as v
from events.text import Text
from subagent_worker.agent.session import AgentSession
from subagent_worker.sandbox import stop_commands
from subagent_worker.workspace.git import GitError

logger = logging.getLogger(__name__)


async def end_unreported(
    session: AgentSession, ending: v.Ending, summary: str, *, set_aside: bool = False
) -> None:
    """Save the checkout as a commit, which the lead is pointed to and a later turn starts from."""
    agent = session.agent
    await stop_commands(session.commands_dir)
    work = changed = None
    merged: list[v.Event] = []
    if agent.checkout and session.role.writes == "checkout":
        try:
            checkout = (await session.workspace()).checkout
            work = await asyncio.to_thread(
                checkout.snapshot, agent.checkout.base, agent.start.title
            )
            changed = await describe_changes(session, agent.checkout.base, work)
        except GitError as error:
            logger.warning("Could not save a checkout: %s", error, extra=session.ids)
            summary += f" Its files could not be saved, and stay in seat {agent.workspace}: {error}"
        if work and changed and session.view.spec.in_place:  # They are the result, like it or not.
            merged, work = [v.Merged(agent.id, work, agent.start.title)], None
    elif agent.checkout:
        work = agent.checkout.commit
    kept = session.view.blobs.keep(summary)
    ended = v.AgentEnded(agent.id, ending, kept, changed=changed, work=work, set_aside=set_aside)
    await session.record(*merged, ended)


async def describe_changes(session: AgentSession, old: str, new: str) -> Text | None:
    changes = await asyncio.to_thread((await session.workspace()).repository.changes, old, new)
    if not changes:
        return None
    return session.view.blobs.keep(", ".join(f"{each.path} ({each.status})" for each in changes))
