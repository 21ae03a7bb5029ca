"""The agent loop. Every move ends in a checkpoint, so any worker can make the next one."""

import time
from collections.abc import Callable
from typing import assert_never

from events import vocabulary as v
from events.text import abridge, clip
from subagent_worker.agent import asking, generations, moves
from subagent_worker.agent.ending import end_unreported
from subagent_worker.agent.shift import Interrupted, Shift
from subagent_worker.tools.commands import collect, ended_jobs
from subagent_worker.tools.runner import room_for_result, run_tools

MAIL_AT_ONCE = 50
NEWS_CHARACTERS = 6_000


async def carry(shift: Shift, should_yield: Callable[[], bool]) -> None:
    """Move the agent on until it parks or ends, or is no longer this worker's."""
    agent, run = shift.agent, shift.run
    while not shift.superseded:
        if agent.stopping:
            await end_unreported(shift, "stopped", "It was told to stop.")
        elif not run.active:
            await shift.record(v.Parked(agent.id, "pause"))
        elif run.out_of_time(time.time()):
            reason = f"It has run for {run.limits.hours:g} hours. Raise that with --max-hours."
            await shift.record(v.RunPaused(reason))
        elif shift.recalled or should_yield():
            await shift.record(v.Parked(agent.id, "slot", until=0.0))
        else:
            try:
                await _move(shift)
            except Interrupted:
                continue


async def _move(shift: Shift) -> None:
    finisher = shift.kit.toolbox.finisher(shift.role)
    move = moves.next_move(shift.talk, shift.agent, shift.role, shift.model, finisher)
    match move:
        case moves.AskModel() if not shift.talk.paused_mid_turn and (ended := ended_jobs(shift)):
            news = await collect(shift, ended[0])
            text = abridge(news.text, min(NEWS_CHARACTERS, room_for_result(shift)))
            await _tell(shift, "mail", text, (), *news.events)
        case moves.AskModel():
            await asking.ask_model(shift)
        case moves.RunTools():
            await run_tools(shift)
        case moves.DeliverMail():
            mail = dict(list(shift.agent.inbox.items())[:MAIL_AT_ONCE])
            letters = dict.fromkeys(shift.kit.letter(shift.view, each) for each in mail.values())
            await _tell(shift, "mail", "\n\n".join(letters), tuple(mail))
        case moves.Tell(why, text):
            await _tell(shift, why, text)
        case moves.Begin(cause):
            await generations.begin(shift, cause)
        case moves.End(ending, summary):
            await end_unreported(shift, ending, summary)
        case moves.Pause(reason):
            await shift.record(v.RunPaused(clip(reason, 600)))
        case _:
            assert_never(move)


async def _tell(
    shift: Shift, why: v.Telling, text: str, read: tuple[int, ...] = (), *more: v.Event
) -> None:
    kept = shift.view.blobs.keep(text)
    await shift.record(v.Told(shift.agent.id, kept, why, len(text.encode()), read), *more)
