"""What an agent does next, such as a tool call or a handoff, as a pure function."""

from collections.abc import Sequence

from events.spec import Model, Role
from events.state.agents import AgentState
from events.tool_traits import Traits
from events.vocabulary import AgentEnded
from subagent_worker.agent.move_kinds import (
    AddMessage,
    AskModel,
    DeliverMail,
    DescribeChanges,
    End,
    Move,
    Pause,
    RunTools,
    StartConversation,
)
from subagent_worker.agent.recovery import after_faults, shorten_or_restart, to_fit
from subagent_worker.context import budget
from subagent_worker.context.budget import ContextBudget, cheaper_to_hand_off
from subagent_worker.context.conversation import Conversation
from subagent_worker.context.situation import Situation

REMINDERS = 2
USELESS_REPLIES = 10
CUT_OFF_REPLIES, RESUMED_PARTS = 3, 10
REPEATS_TO_WARN, REPEATS_TO_STOP = 3, 6
IGNORED_HANDOFFS = 2
GENERATIONS_WITHOUT_PROGRESS = 3
REPORTS_LEFT_TO_COLLECT = 4
LONGEST_NOTE = 8_000  # Characters that are asked for. A longer one is kept if it fits.

HANDOFF_DUE = (
    "<handoff-due>This conversation is about to be restarted. Call `handoff` now and nothing else, "
    "unless you are ready to finish. Your successor keeps the files, the task and the person's "
    "words; give it where the work stands, what you learned the hard way, and the next step, in "
    "at most {:,} characters.</handoff-due>"
)
LOOPING = (
    "You have repeated the same action with the same result. Doing it again will end your "
    "work. Try another way, or finish and say what blocks you."
)
CUT_SHORT = "Your reply hit the output limit. Go on in smaller steps."


def next_move(
    conversation: Conversation, agent: AgentState, situation: Situation, tools: Traits
) -> Move:
    spec, resumed = situation.spec, situation.run.resumed
    role, model = spec.roles[agent.role], agent.model(spec)
    if conversation.generation is None or (agent.handoff and conversation.turns == 0):
        return StartConversation("start")
    if conversation.unfinished:
        return RunTools()
    if conversation.note is not None:
        return StartConversation("note")
    if move := to_fit(model, situation.run.agents.usable_features(model), conversation, agent):
        return move
    # A resume means that the person has seen what went wrong before it.
    faults = [fault for at, fault in conversation.faults.items() if at > resumed]
    if faults and (move := after_faults(faults, conversation, agent, spec)):
        return move
    room = ContextBudget.of(role, model)
    if stuck := _stuck(conversation, agent, room, resumed):
        return Pause(stuck)
    finisher = next(name for name, traits in tools.items() if traits.submits and name in role.tools)
    if conversation.is_mid_turn:
        return _gives_up(conversation, finisher) or AskModel()
    if move := _cannot_go_on(conversation, room):
        return move
    if agent.last_files:
        return DescribeChanges()
    if _takes_mail(conversation, agent, room, tools):
        return DeliverMail()
    if conversation.handoff_asked_at is None and _handoff_is_due(conversation, agent, role, model):
        return AddMessage("handoff", HANDOFF_DUE.format(min(room.note_characters, LONGEST_NOTE)))
    if correction := _gives_up(conversation, finisher) or _correction(conversation, finisher):
        return correction
    if conversation.situation not in ("", situation.key):  # One from release 0.1 has none.
        return AddMessage("situation", situation.describe(is_first=False))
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


def _takes_mail(
    conversation: Conversation, agent: AgentState, room: ContextBudget, tools: Traits
) -> bool:
    """Whether to deliver from the inbox. A few reports are left to `dispatch` or `wait`."""
    fits = room.has_room_for_mail(conversation.tokens, conversation.unanswered_mail_bytes)
    if not (fits and conversation.handoff_asked_at is None and not conversation.is_shortened):
        return False
    collecting = bool(conversation.calls) and all(
        call.tool in tools and tools[call.tool].collects_reports for call in conversation.calls
    )
    return len(agent.inbox) > REPORTS_LEFT_TO_COLLECT or any(
        not (collecting and isinstance(mail, AgentEnded) and mail.ending == "reported")
        for mail in agent.inbox.values()
    )


def _stuck(
    conversation: Conversation, agent: AgentState, room: ContextBudget, resumed: int
) -> str | None:
    cut_offs = sum(at > resumed for at in conversation.cut_offs)
    if cut_offs >= (RESUMED_PARTS if conversation.part else CUT_OFF_REPLIES):
        return (
            f"{agent.id} hit the output limit {cut_offs} times in a row. Raise the model's "
            "max_output, or lower the role's effort."
        )
    if conversation.turns or conversation.generation is None:
        return None
    if agent.stalled_generations >= GENERATIONS_WITHOUT_PROGRESS:
        return (
            f"{agent.id} went through {agent.stalled_generations} generations without changing a "
            "file or dispatching work. Steer it with `perennial say`, or raise its role's ceiling."
        )
    if (opening := conversation.generation.characters // budget.BYTES_PER_TOKEN) > room.handoff_at:
        return (
            f"What {agent.id} must start from is about {opening:,} tokens, and it has "
            f"room for {room.handoff_at:,}. Raise its role's ceiling, or the model's window."
        )
    return None


def _cannot_go_on(conversation: Conversation, room: ContextBudget) -> Move | None:
    if conversation.turns == 0:
        return None  # A new generation would be the same one.
    asked_at = conversation.handoff_asked_at
    ignored = 0 if asked_at is None else conversation.turns - asked_at
    if ignored >= (1 if conversation.tokens > room.limit else IGNORED_HANDOFFS):
        return StartConversation("forced", "A handoff was asked for, and not given.")
    if not room.has_room_for_note(conversation.tokens):
        return shorten_or_restart(conversation, "The conversation filled the model's window.")
    return None


def _gives_up(conversation: Conversation, finisher: str) -> End | None:
    if conversation.useless_replies >= USELESS_REPLIES:
        return End("incomplete", f"{USELESS_REPLIES} replies in a row had no call that could run.")
    if conversation.idle_replies > REMINDERS:
        return End("incomplete", f"It stopped without calling `{finisher}`, despite reminders.")
    return None


def _correction(conversation: Conversation, finisher: str) -> Move | None:
    if conversation.messages[-1].role == "assistant":
        stop = conversation.last_reply.stop if conversation.last_reply else ""
        if stop == "pause_turn":
            return AddMessage("continue", "Go on.")
        reminder = f"Only `{finisher}` finishes your work. Call it, or go on with a tool call."
        return AddMessage(
            "reminder", f"{CUT_SHORT} {reminder}" if stop == "max_tokens" else reminder
        )
    times = repeats(list(conversation.signatures))
    if times >= REPEATS_TO_WARN and conversation.loop_warned_at is None:
        return AddMessage("loop", LOOPING)
    if times >= REPEATS_TO_STOP and conversation.turns != conversation.loop_warned_at:
        call, _ = conversation.history[-1]
        return End("incomplete", f"It was stopped for repeating one `{call.tool}` call.")
    return None


def _handoff_is_due(
    conversation: Conversation, agent: AgentState, role: Role, model: Model
) -> bool:
    """Whether to ask the model for a handoff note. The new conversation starts once it has one."""
    if conversation.turns == 0 or conversation.generation is None:
        return False
    is_full = (
        conversation.tokens >= ContextBudget.of(role, model).handoff_at
        or conversation.images >= budget.HANDOFF_IMAGES
        or conversation.request_bytes >= budget.HANDOFF_REQUEST_BYTES
    )
    if is_full or conversation.is_shortened or agent.handoff:
        return True
    return role.handoffs and cheaper_to_hand_off(
        model,
        conversation.generation.lifetime,
        conversation.first_context,
        conversation.tokens,
        conversation.turns,
    )
