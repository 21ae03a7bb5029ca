"""Describes a run and its events in lines of plain text."""

from events import vocabulary as v
from events.state.view import RunView
from events.text import Text, abridge, one_line
from ops.reports import wording
from ops.reports.numbers import count, duration, spending
from ops.runs import status
from ops.runs.outcome import Json

MOST_AGENTS = 12
_MARKS = {"pass": "✓", "fail": "✗", "unverifiable": "?", "pending": "·"}


def milestone(event: v.Event) -> str | None:
    """A line for an event that is important enough to print above the live tree."""
    match event:
        case v.Merged():
            return f"{event.agent} merged: {event.title}"
        case v.AgentEnded() if event.ending != "reported":
            return f"{event.agent} {event.ending}: {one_line(event.summary.head)}"
        case v.Conflicted():
            return f"{event.agent} has a conflict to resolve in {one_line(event.paths.head)}"
        case v.StepBegan() if event.again:
            return f"back to {event.step}"
        case v.Assumed():
            return f"assumed: {one_line(event.text.head, 300)}"
        case v.Parked(on="api"):
            return f"{event.agent} waits until {status.clock(event.until or 0)}: {event.detail}"
        case v.GenerationBegan(cause="note"):
            return f"{event.agent} handed off to a new generation"
        case v.GenerationBegan(cause="forced"):
            return f"{event.agent} starts a new generation without a note. {event.why}".strip()
        case v.Adapted(cause="history"):
            return f"{event.agent} is asked for a note on a shortened conversation. {event.detail}"
        case v.Adapted():
            return event.detail
        case v.CacheMissed(expected=False):
            return f"{event.agent} missed the cache for {count(event.tokens)} tokens: {event.cause}"
        case v.ExamClosed(breach=Text() as breach):
            return breach.head
        case v.HandedBack():
            return f"{event.agent} got its work back: {one_line(event.breach.head, 300)}"
        case v.Reviewed() if event.objections:
            return f"the judge objects to the work ({event.objections})"
    return None


def progress(view: RunView, event: v.Event) -> str | None:
    """A line for an event when output is piped, and so there is no live tree."""
    match event:
        case v.AgentStarted():
            return f"{event.agent} started: {event.title}"
        case v.ToolStarted():
            return f"{event.agent} {event.tool} {event.about}".strip()
        case v.AgentEnded(ending="reported"):
            return f"{event.agent} finished ({spending(view.run.agents[event.agent].tally)})"
        case v.Found(provisional=False):
            purpose = view.run.exams[event.exam].opened.purpose
            first_line = (event.hidden_evidence or event.evidence).head.partition("\n")[0]
            return f"{purpose} {event.criterion} {event.result}: {one_line(first_line)}"
    return milestone(event)


def question(shown: Json) -> str:
    asker = f"{shown['agent']} asks: " if shown["agent"] else ""
    options = [f"  {number}. {option}" for number, option in enumerate(shown["options"], 1)]
    parts = [abridge(shown["details"], 8000), asker + shown["text"], *(options if asker else ())]
    return "\n".join(part for part in parts if part)


def overview(view: RunView, *, agents: bool) -> str:
    shown, run = status.status(view), view.run
    reason = "" if shown["question"] and not run.paused else shown["reason"]
    lines = [f"Run {run.id}: {run.state}. {reason}".strip(), f"  {run.title}", ""]
    for each in shown["criteria"]:
        text = one_line(one_line(each["text"], 160) + wording.qualifiers(each), 400)
        lines.append(f"{_MARKS[each['result']]} {each['id']} {text}")
        if each["result"] == "fail":
            lines += [f"    {line}" for line in each["evidence"].splitlines()[-12:]]
    if not shown["criteria"] and run.ended:
        lines.append(shown["result"])
    lines += [f"! {one_line(wording.finding(each), 400)}" for each in shown["findings"]]
    notable = [
        each for each in shown["changed_tests"] if each["standing"] in ("cleared", "doubted")
    ]
    lines += [
        f"! changed test {one_line(wording.changed_test(each), 300)}" for each in notable[:10]
    ]
    lines += [f"! risk: {one_line(risk, 300)}" for risk in shown["risks"][-5:]]
    lines += [f"! {notice}" for notice in shown["notices"][-5:]]
    for agent in shown["agents"][-MOST_AGENTS:] if agents else ():
        doing = one_line(agent["action"] or agent["title"], 60)
        lines.append(f"  {agent['id']:<11} {agent['state']:<10} {agent['turns']:>4} turns  {doing}")
    lines += ["", f"{spending(run.budget.tally)}, {duration(shown['seconds'])}"]
    if shown["question"]:
        lines += ["", question(shown["question"]), ""]
    return "\n".join([*lines, *_next_steps(view, shown)]).replace("\n\n\n", "\n\n")


def _next_steps(view: RunView, shown: Json) -> list[str]:
    run = view.run
    steps = []
    if shown["question"]:
        steps.append(f"Answer with: perennial answer {run.id} TEXT")
        if shown["question"]["topic"] == "baseline":
            steps.append(
                f"Or try again with a set-up command: perennial amend {run.id} --setup CMD"
            )
        if shown["question"]["topic"] == "verdict":
            steps.append(f"Or: perennial accept {run.id}, perennial amend {run.id} --help")
    if run.paused:
        steps.append(f"Go on with: perennial resume {run.id}")
    if run.is_published and not view.is_delivered:
        steps.append(f"The work is on the branch {view.spec.branch}.")
    if run.ended and not view.is_delivered:
        if error := run.ended.publishing_error:
            steps.append(f"The branch was not published: {error}")
        steps.append(f"See it: perennial diff {run.id}   Take it: perennial apply {run.id}")
    return steps
