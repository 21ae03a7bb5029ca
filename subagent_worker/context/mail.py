"""Turns the messages in an agent's inbox into text, as much of it as the conversation can take."""

from typing import NamedTuple

from events import vocabulary as v
from events.state.agents import AgentState
from events.state.view import RunView
from events.text import Text, abridge, abridge_bytes, pointer, tagged
from subagent_worker.context import check_news, documents
from subagent_worker.context.budget import BYTES_PER_TOKEN, ContextBudget
from subagent_worker.context.conversation import Conversation

MOST_AT_ONCE = 50  # Their positions must fit in an event.
SUMMARY_CHARACTERS = 2_000
RISK_CHARACTERS = 800
_ALL_ARE_TOLD = "Every agent at work is told so. It is now:"

# What the person and the lead say. It ends a wait, and is delivered before reports.
Instruction = v.Said | v.BriefFrozen | v.GoalFrozen | v.Dispatched


class Delivery(NamedTuple):
    text: str
    read: tuple[int, ...]
    trusted: bool


def next_delivery(
    view: RunView, agent: AgentState, conversation: Conversation, room: ContextBudget
) -> Delivery:
    """The oldest messages that fit, and at least one: instructions, else news, else the rest."""
    instructions, news = (
        {at: mail for at, mail in agent.inbox.items() if isinstance(mail, kind)}
        for kind in (Instruction | v.Answered, v.CheckNews)
    )
    texts, size = dict[int, str](), 0
    for at, mail in list((instructions or news or agent.inbox).items())[:MOST_AT_ONCE]:
        texts[at] = _render(view, agent, mail, room.message_bytes)
        size += len(texts[at].encode())
        tokens = conversation.tokens + size // BYTES_PER_TOKEN
        if not room.has_room_for_mail(tokens, conversation.unanswered_mail_bytes + size):
            break
    # Of equal messages the last is kept, since it may take back one between them.
    distinct = reversed(dict.fromkeys(reversed(texts.values())))
    return Delivery("\n\n".join(distinct), tuple(texts), bool(instructions))


def render_report(view: RunView, reader: AgentState, ending: v.AgentEnded) -> str:
    lines = [
        f"{ending.agent} {'is incomplete' if ending.ending == 'incomplete' else ending.ending}:",
        abridge(view.text(ending.summary), SUMMARY_CHARACTERS),
    ]
    if ending.risks:
        lines.append(f"Risks: {abridge(view.text(ending.risks), RISK_CHARACTERS)}")
    if ending.changed:
        fate = "Merged" if ending.ending == "reported" else "Changed, saved but not merged"
        lines.append(f"{fate}: {ending.changed.head}")
    elif ending.ending == "reported" or ending.work:
        lines.append("It changed no file.")
    else:
        lines.append("Nothing of its work was saved.")
    if ending.ending != "reported":
        if (agent := view.run.agents.get(ending.agent)) and agent.breach:
            lines.append(f"Its work was handed back: {agent.breach.head}")
        lines.append(f"`dispatch` with agent={ending.agent} continues it where it left off.")
    if "recall" in view.spec.roles[reader.role].tools:
        lines.append(f"In full: recall {ending.agent}")
    return tagged("report", "\n".join(lines))


def _render(view: RunView, agent: AgentState, mail: v.Event, size: int) -> str:
    match mail:
        case v.AgentEnded():
            return render_report(view, agent, mail)
        case v.Dispatched():
            return tagged("from-lead", _within(size, view.text(mail.brief), mail.brief))
        case v.Said() | v.Answered():
            return tagged("from-person", _within(size, documents.spoken(view, mail), mail.text))
        case v.BriefFrozen():
            wanted = documents.all_that_is_wanted(view)
            return f"The person changed what is wanted. {_ALL_ARE_TOLD}\n\n{wanted}"
        case v.GoalFrozen():
            change, goal = documents.goal_change(view, mail), documents.boundaries_and_goal(view)
            return f"The person changed the goal.{change} {_ALL_ARE_TOLD}\n\n{goal}"
        case v.CriterionHeld() | v.Regressed() | v.Flaked():
            return check_news.render(view, mail)
        case v.FilesLost():
            return tagged("files-rebuilt", _files_lost(view, agent, mail, size))
        case v.AgentContinued():
            return "\n\n".join([_why_continued(view, agent), *documents.inputs(view, agent)])
        case _:
            raise ValueError(f"{type(mail).__name__} is never mail")


def _files_lost(view: RunView, agent: AgentState, loss: v.FilesLost, size: int) -> str:
    effects = "It has the effects of all your calls."
    if loss.calls:
        effects = (
            "The effects of these calls on the project's files are gone, and those of all earlier "
            f"ones are there:\n{_within(size, view.text(loss.calls), loss.calls)}\nWhat they did "
            "elsewhere, as over the network, may have happened. Make them again if they are needed."
        )
    work = agent.unmerged
    base = f" Your work is in its last commit, after {work.checkout.base}." if work else ""
    return (
        "Your copy of the project is rebuilt from its last checkpoint, because its machine was "
        f"lost or left, or the run was restored. {effects}\nA checkpoint holds only what would be "
        "merged: no ignored files, build output, .env files or empty folders. Nothing that you "
        "started still runs, the workbench may be a little older or newer, and $TMPDIR and git's "
        f"state are as new.{base}"
    )


def _why_continued(view: RunView, agent: AgentState) -> str:
    is_told = any(isinstance(each, v.GoalFrozen) for each in agent.unanswered_mail.values())
    wanted = "" if is_told else f"\n\n{documents.all_that_is_wanted(view)}"
    if documents.plans_again(view, agent):
        return documents.PLAN_AGAIN + wanted
    more = f"There is more to do.{documents.last_held(view)}{wanted}"
    return documents.sent_back(view) or documents.next_milestone(view) or more


def _within(size: int, text: str, source: Text) -> str:
    short = abridge_bytes(text, size)
    return f"{short}\n{pointer(source.blob)}" if short != text and source.blob else short
