"""What an agent does next, as a pure function of its conversation."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from events.folds.parts import Agent
from events.spec import Model, Role
from events.vocabulary import AgentEnded, Ending, Telling
from subagent_worker.agent.conversation import Conversation
from subagent_worker.agent.room import Room, cheaper_to_hand_off

REMINDERS = 2
USELESS_REPLIES = 10
MALFORMED_REPLIES = 4
REPEATS_TO_WARN, REPEATS_TO_STOP = 3, 6
IGNORED_HANDOFFS = 2
BARREN_GENERATIONS = 3

HANDOFF_DUE = (
    "<handoff-due>This conversation is about to be restarted. Call `handoff` now, and nothing "
    "else. Your successor keeps the files, the task and the person's words; give it where the "
    "work stands, what you learned the hard way, and the next step.</handoff-due>"
)
LOOPING = (
    "You have repeated the same action with the same result. Doing it again will end your "
    "work. Try another way, or finish and say what blocks you."
)
CUT_SHORT = "Your reply hit the output limit. Go on in smaller steps."


class RunTools(Struct, frozen=True):
    pass


class AskModel(Struct, frozen=True):
    pass


class DeliverMail(Struct, frozen=True):
    pass


class Tell(Struct, frozen=True):
    why: Telling
    text: str


class Begin(Struct, frozen=True):
    cause: Literal["start", "note", "forced"]


class End(Struct, frozen=True):
    ending: Ending
    summary: str


class Pause(Struct, frozen=True):
    reason: str


Move = RunTools | AskModel | DeliverMail | Tell | Begin | End | Pause


def next_move(talk: Conversation, agent: Agent, role: Role, model: Model, finisher: str) -> Move:
    if talk.generation is None:
        return Begin("start")
    if talk.unfinished:
        return RunTools()
    if agent.start.parent and talk.faults and talk.faults[-1].fault == "refusal":
        return End("failed", "The model refused to go on.")
    room = Room.of(role, model)
    if talk.turns == 0 and (stuck := _stuck(talk, agent, room)):
        return Pause(stuck)
    if talk.note is not None:
        return Begin("note")
    if _must_restart(talk, room):
        return Begin("forced")
    if _has_news(talk, agent) and not talk.paused_mid_turn:
        return DeliverMail()
    if correction := _correction(talk, finisher):
        return correction
    if talk.handoff_asked_at is None and _handoff_is_due(talk, role, model, room):
        return Tell("handoff", HANDOFF_DUE)
    return AskModel()


def repeats(signatures: Sequence[str]) -> int:
    """How often the latest action, or cycle of up to three, has come with the same result."""
    most = 0
    for period in (1, 2, 3):
        cycle, times = signatures[-period:], 1
        while signatures[-period * (times + 1) : -period * times] == cycle and cycle:
            times += 1
        most = max(most, times)
    return most


def _has_news(talk: Conversation, agent: Agent) -> bool:
    """While a lead dispatches and waits, reports are kept for `wait` to return."""
    collecting = bool(talk.calls) and all(call.tool in ("dispatch", "wait") for call in talk.calls)
    return any(
        not (collecting and isinstance(mail, AgentEnded) and mail.ending == "reported")
        for mail in agent.inbox.values()
    )


def _stuck(talk: Conversation, agent: Agent, room: Room) -> str | None:
    if agent.barren >= BARREN_GENERATIONS:
        return (
            f"{agent.id} went through {agent.barren} generations without changing a file or "
            "dispatching work. Steer it with `perennial say`, or raise its role's ceiling."
        )
    if talk.tokens > room.handoff_at:
        return (
            f"What {agent.id} must start from is about {talk.tokens:,} tokens, and it has room for "
            f"{room.handoff_at:,}. Raise its role's ceiling, or the model's window."
        )
    return None


def _must_restart(talk: Conversation, room: Room) -> bool:
    if talk.turns == 0:
        return False  # A new generation would be the same one.
    refused = any(each.fault in ("too_long", "history", "refusal") for each in talk.faults)
    asked_at = talk.handoff_asked_at
    ignored = asked_at is not None and talk.turns - asked_at >= IGNORED_HANDOFFS
    return refused or ignored or talk.tokens > room.limit


def _correction(talk: Conversation, finisher: str) -> Move | None:
    if sum(each.fault == "malformed" for each in talk.faults) >= MALFORMED_REPLIES:
        return End("failed", f"Its replies could not be used: {talk.faults[-1].detail}")
    if talk.useless_replies >= USELESS_REPLIES:
        return End("incomplete", f"{USELESS_REPLIES} replies in a row had no call that could run.")
    if talk.idle_replies > REMINDERS:
        return End("incomplete", f"It stopped without calling `{finisher}`, despite reminders.")
    if not talk.models_turn:
        stop = talk.last_reply.stop if talk.last_reply else ""
        if stop == "pause_turn":
            return Tell("continue", "Go on.")
        reminder = f"Only `{finisher}` finishes your work. Call it, or go on with a tool call."
        return Tell("reminder", f"{CUT_SHORT} {reminder}" if stop == "max_tokens" else reminder)
    # An empty signature marks a wait on something live, which is no loop.
    times = repeats([finished.signature for _, finished in talk.history if finished.signature])
    if times >= REPEATS_TO_WARN and talk.loop_warned_at is None:
        return Tell("loop", LOOPING)
    if times >= REPEATS_TO_STOP and talk.turns != talk.loop_warned_at:
        call, _ = talk.history[-1]
        return End("incomplete", f"It was stopped for repeating one `{call.tool}` call.")
    return None


def _handoff_is_due(talk: Conversation, role: Role, model: Model, room: Room) -> bool:
    if talk.paused_mid_turn or talk.turns == 0 or talk.generation is None:
        return False
    if talk.tokens >= room.handoff_at:
        return True
    return role.handoffs and cheaper_to_hand_off(
        model, talk.generation.lifetime, talk.first_context, talk.tokens, talk.turns
    )
