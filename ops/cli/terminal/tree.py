"""The live tree of agents."""

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from events import clock
from events.printable import safe
from events.state.agents import AgentState
from events.state.run import RunState
from ops.reports.numbers import count, dollars, duration, spending

MOST_ENDED = 8
_STYLES = {
    "running": ("●", "cyan"),
    "queued": ("○", "dim"),
    "waiting": ("◐", "yellow"),
    "paused": ("‖", "yellow"),
    "reported": ("✓", "green"),
}


def tree(run: RunState) -> RenderableType:
    table = Table(box=None, expand=True, header_style="dim", pad_edge=False)
    table.add_column("agent", no_wrap=True)
    table.add_column("doing", no_wrap=True, overflow="ellipsis", ratio=1)
    for heading in ("context", "tokens", "cached", "cost"):
        table.add_column(heading, justify="right", no_wrap=True)
    ended = [agent for agent in run.agents.values() if agent.ending][-MOST_ENDED:]
    shown = sorted([*ended, *run.agents.live.values()], key=lambda agent: agent.started_at)
    ids = {agent.id for agent in shown}
    for top in (agent for agent in shown if agent.start.parent not in ids):
        children = [agent for agent in shown if agent.start.parent == top.id]
        table.add_row(*_row(top, ""))
        for child in children:
            table.add_row(*_row(child, "└─ " if child is children[-1] else "├─ "))
    for exam in run.attempt.exams if run.attempt else ():
        if not exam.closed:
            doing = f"{exam.opened.purpose}: {len(exam.findings)} of {len(exam.opened.criteria)}"
            table.add_row(Text("● checks", style="cyan"), Text(doing))
    for exam in run.checks.head_exams.values():
        doing = f"after piece {run.branch.height(exam.opened.commit)} of {len(run.branch.merges)}"
        table.add_row(Text("● checks", style="cyan"), Text(doing))
    step = run.attempt.step if run.attempt else "starting"
    footer = f"{step} · {duration(run.seconds(clock.now()))} · {spending(run.budget.tally)}"
    return Group(table, Text(safe(footer), style="bold"))


def _row(agent: AgentState, branch: str) -> list[Text]:
    mark, style = _STYLES.get(agent.state, ("✗", "red"))
    title = agent.start.title if agent.kind == "subagent" or agent.ending else ""
    doing = " ".join(": ".join(filter(None, [title, agent.action])).split())
    tally = agent.tally
    cost = "?" if tally.usd is None else dollars(tally).replace("at least ", "≥")
    figures = [count(agent.context), count(tally.tokens), f"{tally.hit_rate:.0%}", cost]
    name = Text.assemble((branch, "dim"), (f"{mark} ", style), agent.id)
    return [name, Text(safe(doing), style="dim" if agent.ending else ""), *map(Text, figures)]
