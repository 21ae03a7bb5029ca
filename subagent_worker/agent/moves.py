"""What an agent does next, such as a tool call or a handoff, as a pure function."""

from collections.abc import Sequence

from msgspec import Struct

from events.spec import Model, Role
from events.state.agents import AgentState
from events.tool_traits import Traits
from events.vocabulary import AgentEnded, Ending, Telling
from events.vocabulary.conversation import Cause
from subagent_worker.context.budget import ContextBudget, cheaper_to_hand_off
from subagent_worker.context.conversation import Conversation

REMINDERS = 2
USELESS_REPLIES = 10
MALFORMED_REPLIES = 4
REPEATS_TO_WARN, REPEATS_TO_STOP = 3, 6
IGNORED_HANDOFFS = 2
GENERATIONS_WITHOUT_PROGRESS = 3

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
    """Run the calls of the last reply that have no result yet."""


class AskModel(Struct, frozen=True):
    """Send the conversation to the model."""


class DeliverMail(Struct, frozen=True):
    """Add the messages in the agent's inbox to the conversation."""


class AddMessage(Struct, frozen=True):
    why: Telling
    text: str


class StartConversation(Struct, frozen=True):
    cause: Cause


class End(Struct, frozen=True):
    ending: Ending
    summary: str


class Pause(Struct, frozen=True):
    reason: str


Move = RunTools | AskModel | DeliverMail | AddMessage | StartConversation | End | Pause


def next_move(
    conversation: Conversation, agent: AgentState, role: Role, model: Model, tools: Traits
) -> Move:
    if conversation.generation is None:
        return StartConversation("start")
    if conversation.unfinished:
        return RunTools()
    faults = conversation.faults
    if agent.kind == "subagent" and faults and faults[-1].fault == "refusal":
        return End("failed", "The model refused to go on.")
    room = ContextBudget.of(role, model)
    if conversation.turns == 0 and (stuck := _stuck(conversation, agent, room)):
        return Pause(stuck)
    if conversation.note is not None:
        return StartConversation("note")
    if _must_restart(conversation, room):
        return StartConversation("forced")
    if _has_news(conversation, agent, tools) and not conversation.paused_mid_turn:
        return DeliverMail()
    finisher = next(name for name, traits in tools.items() if traits.submits and name in role.tools)
    if correction := _correction(conversation, finisher):
        return correction
    if conversation.handoff_asked_at is None and _handoff_is_due(conversation, role, model, room):
        return AddMessage("handoff", HANDOFF_DUE)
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


def _has_news(conversation: Conversation, agent: AgentState, tools: Traits) -> bool:
    """Whether to deliver the inbox. Reports alone are left to `dispatch` or `wait`."""
    collecting = bool(conversation.calls) and all(
        call.tool in tools and tools[call.tool].collects_reports for call in conversation.calls
    )
    return any(
        not (collecting and isinstance(mail, AgentEnded) and mail.ending == "reported")
        for mail in agent.inbox.values()
    )


def _stuck(conversation: Conversation, agent: AgentState, room: ContextBudget) -> str | None:
    if agent.stalled_generations >= GENERATIONS_WITHOUT_PROGRESS:
        return (
            f"{agent.id} went through {agent.stalled_generations} generations without changing a "
            "file or dispatching work. Steer it with `perennial say`, or raise its role's ceiling."
        )
    if conversation.tokens > room.handoff_at:
        return (
            f"What {agent.id} must start from is about {conversation.tokens:,} tokens, and it has "
            f"room for {room.handoff_at:,}. Raise its role's ceiling, or the model's window."
        )
    return None


def _must_restart(conversation: Conversation, room: ContextBudget) -> bool:
    """Whether to hand off without a note."""
    if conversation.turns == 0:
        return False  # A new generation would be the same one.
    refused = any(each.fault in ("too_long", "history", "refusal") for each in conversation.faults)
    asked_at = conversation.handoff_asked_at
    ignored = asked_at is not None and conversation.turns - asked_at >= IGNORED_HANDOFFS
    return refused or ignored or conversation.tokens > room.limit


def _correction(conversation: Conversation, finisher: str) -> Move | None:
    if sum(each.fault == "malformed" for each in conversation.faults) >= MALFORMED_REPLIES:
        return End("failed", f"Its replies could not be used: {conversation.faults[-1].detail}")
    if conversation.useless_replies >= USELESS_REPLIES:
        return End("incomplete", f"{USELESS_REPLIES} replies in a row had no call that could run.")
    if conversation.idle_replies > REMINDERS:
        return End("incomplete", f"It stopped without calling `{finisher}`, despite reminders.")
    if not conversation.models_turn:
        stop = conversation.last_reply.stop if conversation.last_reply else ""
        if stop == "pause_turn":
            return AddMessage("continue", "Go on.")
        reminder = f"Only `{finisher}` finishes your work. Call it, or go on with a tool call."
        return AddMessage(
            "reminder", f"{CUT_SHORT} {reminder}" if stop == "max_tokens" else reminder
        )
    # Calls that waited have an empty signature, and do not count as repeats.
    times = repeats([done.signature for _, done in conversation.history if done.signature])
    if times >= REPEATS_TO_WARN and conversation.loop_warned_at is None:
        return AddMessage("loop", LOOPING)
    if times >= REPEATS_TO_STOP and conversation.turns != conversation.loop_warned_at:
        call, _ = conversation.history[-1]
        return End("incomplete", f"It was stopped for repeating one `{call.tool}` call.")
    return None


def _handoff_is_due(
    conversation: Conversation, role: Role, model: Model, room: ContextBudget
) -> bool:
    """Whether to ask the model for a handoff note. The new conversation starts once it has one."""
    if conversation.paused_mid_turn or conversation.turns == 0 or conversation.generation is None:
        return False
    if conversation.tokens >= room.handoff_at:
        return True
    return role.handoffs and cheaper_to_hand_off(
        model,
        conversation.generation.lifetime,
        conversation.first_context,
        conversation.tokens,
        conversation.turns,
    )
