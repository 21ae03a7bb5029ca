"""The first message of the agent that answers: the run as it stands, and the question."""

from collections.abc import Iterator

from events.clock import now
from events.state import risks
from events.state.view import RunView
from events.text import abridge_bytes, one_line, pointer, tagged
from judge.tools import TOOLS
from ops.reports.numbers import dollars, duration, spending
from ops.runs import progress, roster, status
from ops.runs.standing import standing
from subagent_worker.context.ledger import notes
from subagent_worker.context.recall.records import record_of, unsearchable

MOST_AGENTS, LATEST_EVENTS = 30, 100
STATE_BYTES = 24_000
SHARES = 16


async def opening(view: RunView, question: str, stalled: str | None, room: int) -> str:
    """`room` is in bytes. Each part has a share, so that none can crowd out the others."""
    run, share = view.run, min(room, STATE_BYTES) // SHARES
    parts = {
        "state": (1, "\n".join(_state(view, stalled))),
        "brief": (2, view.wanted.markdown()),
        "criteria": (3, "\n".join(_criteria(view))),
        "agents": (3, "\n".join(_agents(view))),
        "notes": (2, notes(run, view.text, True, 3 * share)),
        "last_report": (2, status.result(view)),
        "open_risks": (1, "\n".join(status.open_risks(risks.disclosed(view)))),
        "latest_steps": (2, "\n".join(await _latest(view))),
    }
    shown = (tagged(tag, abridge_bytes(text, n * share)) for tag, (n, text) in parts.items())
    return "\n\n".join(filter(None, [*shown, tagged("question", question)]))


def _state(view: RunView, stalled: str | None) -> Iterator[str]:
    run = view.run
    yield f"Run {run.id} is {run.state}. {stalled or status.reason(view)}".strip()
    if run.attempt and not run.ended:
        yield f"It is at the step {run.attempt.step}."
    yield f"So far: {duration(run.seconds(now()))}, {spending(run.budget.tally)}."
    if folder := view.spec.origin["subdirectory"]:
        yield f"Its agents work in {folder}/, and name paths from there."
    for milestone in progress.milestones(view):
        yield f"Milestone {milestone.title}: {milestone.state} ({', '.join(milestone.criteria)})"
    yield from (why for part in reversed(progress.parts(view)) for why in part.failures)
    yield from (f"To do: {item}" for item in view.text(run.agents.remaining_work).splitlines())


def _criteria(view: RunView) -> Iterator[str]:
    """Not `status`'s, which has the commands and the output of hidden checks."""
    run, findings = view.run, view.run.findings
    for criterion in view.criteria:
        flaky = ", flaky" if criterion.id in run.checks.flaky else ""
        text = one_line(criterion.text, 200)
        yield f"{criterion.id} {standing(view, criterion)}{flaky}: {text}"
        if regression := run.checks.regressions.get(criterion.id):
            yield f"  Broken by {roster.author_at(run, regression.commit)}."
        if (found := findings.get(criterion.id)) and found.result != "pass":
            output = None if criterion.hidden_check else run.exams.output(found)
            yield f"  At the last verdict: {one_line(view.text(found.evidence), 400)}"
            yield from [f"  {pointer(output)}"] if output else []
    for objection in view.objections(run.verdict):
        yield f"The judge objects: {one_line(objection.text, 400)}"


def _agents(view: RunView) -> Iterator[str]:
    for agent in list(roster.everyone(view).values())[-MOST_AGENTS:]:
        doing = one_line(agent.ending.summary.head if agent.ending else agent.action)
        figures = f"{agent.state}, {agent.turns} turns, {dollars(agent.tally)}"
        yield f"{roster.name_of(view.run, agent.id)}: {figures}. {doing}"


async def _latest(view: RunView) -> list[str]:
    lines, skipped = [], unsearchable(TOOLS.traits)  # So that `recall` can show each of these.
    for entry in await view.log.read(view.run.id, max(0, view.run.position - LATEST_EVENTS)):
        if record := record_of(entry.event, view.blobs, skipped):
            lines.append(
                f"#{entry.position} {record.kind}, {record.agent}: {one_line(record.text)}"
            )
    return lines[-20:]
