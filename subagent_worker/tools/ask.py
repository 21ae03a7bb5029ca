"""The `ask` tool: a question for the person."""

from msgspec import Struct

from events import vocabulary as v
from events.text import one_line
from subagent_worker.closing import publish_so_far
from subagent_worker.refusal import Refused
from subagent_worker.tools.tool import ToolContext, ToolResult, Waiting, tool

NOBODY_ANSWERS = (
    "Nobody is there to answer, and your question was recorded. Choose what the person would "
    "most likely want, within the boundaries, and state that assumption when you finish."
)


class Ask(Struct):
    """Ask the person what only they can decide, and wait for the answer."""

    question: str
    options: list[str] = []


@tool(searchable=False)
async def ask(args: Ask, context: ToolContext) -> ToolResult | Waiting:
    run, agent, spec = context.run, context.agent, context.view.spec
    asked = context.effect
    if not isinstance(asked, v.Asked):
        if not args.question.strip():
            raise Refused("The question is empty.")
        if spec.unattended:
            assumed = context.view.blobs.keep(f"{agent.id} decided alone: {args.question}")
            return ToolResult(NOBODY_ANSWERS, events=(v.Assumed(assumed),))
        so_far = sum(each.asked.agent == agent.id for each in run.dialogue.questions.values())
        if spec.workflow.step(agent.step).produces and so_far >= spec.questions:
            raise Refused(f"You have had your {so_far} questions. List the rest as assumptions.")
        options = tuple(one_line(option, 140) for option in args.options[:8])
        text = context.view.blobs.keep(args.question)
        asked = v.Asked(f"q{context.call.key}", "agent", text, options, agent.id, context.call.key)
        await publish_so_far(context.view)
        await context.record(asked)
    if answer := run.dialogue.questions[asked.question].answer:
        read = tuple(at for at, mail in agent.inbox.items() if mail == answer)
        said = context.view.text(answer.text)
        return ToolResult(f"The person answers: {said}", read=read)
    if asked.question not in run.dialogue.open:
        return ToolResult("The question was withdrawn unanswered. Ask again if it still matters.")
    return Waiting("person", f"asks: {asked.text.head}")
