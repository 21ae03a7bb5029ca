"""The agent loop. Each move is recorded in the log, so any worker can make the next one."""

from collections.abc import Callable
from typing import Any, assert_never

from events import clock
from events import vocabulary as v
from events.store.disk import require_space
from events.text import abridge, clip
from subagent_worker.agent import generations, model_turn
from subagent_worker.agent import move_kinds as kinds
from subagent_worker.agent.ending import end_unreported
from subagent_worker.agent.handover import catching_up
from subagent_worker.agent.moves import next_move
from subagent_worker.agent.session import AgentSession, Interrupted
from subagent_worker.agent.spending import out_of_time
from subagent_worker.agent.tool_calls import room_for_result, run_tools
from subagent_worker.context.mail import next_delivery
from subagent_worker.tools.shell import collect, ended_commands

NEWS_CHARACTERS = 6_000


async def run_agent(session: AgentSession, should_yield: Callable[[], bool]) -> None:
    """Run the agent until it parks or ends, or another worker takes it over."""
    agent, run = session.agent, session.run
    await session.workspace.take_over()
    while not session.superseded:
        if agent.stopping:
            await end_unreported(session, "stopped", "It was told to stop.")
        elif not run.may_work:
            await session.record(v.Parked(agent.id, "pause"))
        elif reason := out_of_time(run, clock.now()):
            await session.record(v.RunPaused(reason))
        elif session.must_yield or should_yield():
            await session.record(v.Parked(agent.id, "slot", until=0.0))
        else:
            try:
                await _move(session)
            except Interrupted:
                continue


async def _move(session: AgentSession) -> None:
    conversation, agent, situation = session.conversation, session.agent, session.situation
    require_space(session.services.host.home)
    session.view.blobs.require_store()
    match move := next_move(conversation, agent, situation, session.services.toolbox.traits):
        case kinds.AskModel() if not conversation.is_mid_turn and (
            ended := ended_commands(session.workspace)
        ):
            news = await collect(session.workspace, ended[0])
            text = abridge(news.text, min(NEWS_CHARACTERS, room_for_result(session)))
            await session.record(_told(session, "mail", text, trusted=False), *news.events)
        case kinds.AskModel():
            await model_turn.ask_model(session)
        case kinds.RunTools():
            await run_tools(session)
        case kinds.DeliverMail():
            mail = next_delivery(session.view, agent, conversation, session.context_budget)
            await session.record(_told(session, "mail", mail.text, mail.trusted, read=mail.read))
        case kinds.DescribeChanges():
            text = await catching_up(session)
            await session.record(_told(session, "changes", text, trusted=False))
        case kinds.AddMessage(why, text):
            key = situation.key if why == "situation" else ""
            await session.record(_told(session, why, text, trusted=True, situation=key))
        case kinds.StartConversation():
            await generations.begin(session, move)
        case kinds.Adapt():
            await generations.adapt(session, move)
        case kinds.End(ending, summary):
            await end_unreported(session, ending, summary)
        case kinds.Pause(reason):
            await session.record(v.RunPaused(clip(reason, 900)))
        case _:
            assert_never(move)


def _told(session: AgentSession, why: v.Telling, text: str, trusted: bool, **more: Any) -> v.Told:
    kept = session.view.blobs.keep(text)
    return v.Told(session.agent.id, kept, why, len(text.encode()), trusted=trusted, **more)
