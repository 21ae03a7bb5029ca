"""The `ask` tool: a question for the person."""

from msgspec import Struct, structs

from events import clock
from events import vocabulary as v
from events.text import one_line
from subagent_worker.closing import publish_so_far
from subagent_worker.refusal import Refused
from subagent_worker.tools.tool import ToolContext, ToolResult, Waiting, tool

CHOOSE = (
    "Your question was recorded. Choose what the person would most likely want, within the "
    "boundaries, and state that assumption when you finish."
)


class Ask(Struct):
    """Ask the person what only they can decide, and wait for the answer."""

    question: str
    options: list[str] = []


@tool(searchable=False)
async def ask(args: Ask, context: ToolContext) -> ToolResult | Waiting:
    run, agent, spec = context.run, context.agent, context.view.spec
    if isinstance(context.effect, v.Asked):
        return await put_to_person(context, context.effect, CHOOSE)
    if not args.question.strip():
        raise Refused("The question is empty.")
    so_far = sum(each.asked.agent == agent.id for each in run.dialogue.questions.values())
    if spec.workflow.step(agent.step).produces and not spec.unattended and so_far >= spec.questions:
        raise Refused(f"You have had your {so_far} questions. List the rest as assumptions.")
    options = tuple(one_line(option, 140) for option in args.options[:8])
    text = context.view.blobs.keep(args.question)
    asked = v.Asked(f"q{context.call.key}", "agent", text, options, agent.id, context.call.key)
    return await put_to_person(context, asked, CHOOSE)


async def put_to_person(context: ToolContext, asked: v.Asked, alone: str) -> ToolResult | Waiting:
    """Ask, and wait for the answer. `alone` tells the agent what to do if none comes."""
    view, dialogue = context.view, context.run.dialogue
    if view.spec.unattended:
        assumed = _assumed(context, asked)
        return ToolResult(f"Nobody is there to answer. {alone}", events=(assumed,))
    if context.effect is None:
        await publish_so_far(view)
        await context.record(asked)
    question = dialogue.questions[asked.question]
    if answer := question.answer:
        read = tuple(at for at, mail in context.agent.inbox.items() if mail == answer)
        stays = "\nThe goal stays as it is." if asked.proposal and not answer.agreed else ""
        return ToolResult(f"The person answers: {view.text(answer.text)}{stays}", read=read)
    if asked.question not in dialogue.open:
        return ToolResult("The question was withdrawn unanswered. Ask again if it still matters.")
    deadline = question.deadline(view.spec.ask_timeout)
    if deadline is None or clock.now() < deadline:
        return Waiting("person", f"asks: {asked.text.head}", deadline)
    return ToolResult(
        f"No answer came in time. {alone}",
        events=(structs.replace(_assumed(context, asked), question=asked.question),),
        holds_if=lambda run: asked.question in run.dialogue.open,
    )


def _assumed(context: ToolContext, asked: v.Asked) -> v.Assumed:
    what = "proposed this, and the goal was left as it is" if asked.proposal else "decided alone"
    text = f"{context.agent.id} {what}: {context.view.text(asked.text)}"
    return v.Assumed(context.view.blobs.keep(text))
