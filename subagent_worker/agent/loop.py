"""The agent loop. Each move is recorded in the log, so any worker can make the next one."""

import time
from collections.abc import Callable
from typing import assert_never

from events import vocabulary as v
from events.text import abridge, clip
from subagent_worker.agent import generations, model_turn, moves
from subagent_worker.agent.ending import end_unreported
from subagent_worker.agent.session import AgentSession, Interrupted
from subagent_worker.agent.spending import out_of_time
from subagent_worker.agent.tool_calls import room_for_result, run_tools
from subagent_worker.context.briefing import render_mail
from subagent_worker.tools.shell import collect, ended_commands

MAIL_AT_ONCE = 50
NEWS_CHARACTERS = 6_000


async def run_agent(session: AgentSession, should_yield: Callable[[], bool]) -> None:
    """Run the agent until it parks or ends, or another worker takes it over."""
    agent, run = session.agent, session.run
    while not session.superseded:
        if agent.stopping:
            await end_unreported(session, "stopped", "It was told to stop.")
        elif not run.active:
            await session.record(v.Parked(agent.id, "pause"))
        elif reason := out_of_time(run, time.time()):
            await session.record(v.RunPaused(reason))
        elif session.must_yield or should_yield():
            await session.record(v.Parked(agent.id, "slot", until=0.0))
        else:
            try:
                await _move(session)
            except Interrupted:
                continue


async def _move(session: AgentSession) -> None:
    tools = session.services.toolbox.traits
    move = moves.next_move(session.conversation, session.agent, session.role, session.model, tools)
    match move:
        case moves.AskModel() if not session.conversation.paused_mid_turn and (
            ended := ended_commands(session.workspace)
        ):
            news = await collect(session.workspace, ended[0])
            text = abridge(news.text, min(NEWS_CHARACTERS, room_for_result(session)))
            await _tell(session, "mail", text, (), *news.events)
        case moves.AskModel():
            await model_turn.ask_model(session)
        case moves.RunTools():
            await run_tools(session)
        case moves.DeliverMail():
            mail = dict(list(session.agent.inbox.items())[:MAIL_AT_ONCE])
            texts = dict.fromkeys(render_mail(session.view, each) for each in mail.values())
            await _tell(session, "mail", "\n\n".join(texts), tuple(mail))
        case moves.AddMessage(why, text):
            await _tell(session, why, text)
        case moves.StartConversation(cause):
            await generations.begin(session, cause)
        case moves.End(ending, summary):
            await end_unreported(session, ending, summary)
        case moves.Pause(reason):
            await session.record(v.RunPaused(clip(reason, 600)))
        case _:
            assert_never(move)


async def _tell(
    session: AgentSession, why: v.Telling, text: str, read: tuple[int, ...] = (), *more: v.Event
) -> None:
    kept = session.view.blobs.keep(text)
    await session.record(v.Told(session.agent.id, kept, why, len(text.encode()), read), *more)
