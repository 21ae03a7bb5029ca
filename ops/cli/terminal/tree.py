"""The live tree of agents."""

from collections.abc import Iterator

from rich.table import Table
from rich.text import Text

from events import clock
from events.printable import safe
from events.state.agents import AgentState
from events.state.run import RunState
from events.state.view import RunView
from ops.reports.numbers import count, dollars, duration, spending
from ops.runs import roster

MOST_ENDED = 8
NARROW = 72  # With fewer columns, the cost is an agent's only figure.
_FIGURES = ("context", "tokens", "cached", "cost")
_STYLES = {
    "running": ("●", "cyan"),
    "queued": ("○", "dim"),
    "waiting": ("◐", "yellow"),
    "paused": ("‖", "yellow"),
    "stalled": ("‖", "red"),
    "reported": ("✓", "green"),
}


def line(text: str, style: str = "") -> Text:
    """Text that takes one row, whatever it holds."""
    return Text(safe(" ".join(text.split())), style, no_wrap=True, overflow="ellipsis")


class AgentTree:
    def __init__(self, view: RunView, is_stalled: bool = False) -> None:
        self._run, self._is_stalled = view.run, is_stalled
        self._all = list(roster.everyone(view).values())
        ended = [agent for agent in self._all if agent.ending][::-1][:MOST_ENDED]
        unfinished = (agent for agent in self._all if not agent.ending)
        # The first get a row, when there is not room for all.
        self._agents = [*sorted(unfinished, key=_urgency), *ended]
        self._checks = list(_checks(view.run))[:2]

    def __len__(self) -> int:
        """The rows that it would like."""
        is_partial = len(self._agents) < len(self._all)
        return 1 + len(self._checks) + len(self._agents) + is_partial

    def table(self, width: int, rows: int) -> Table:
        figures = slice(-1 if width < NARROW else 0, None)
        has_header, checks = rows >= min(3, len(self)), self._checks[: max(0, rows - 3)]
        room = rows - has_header - len(checks)
        has_rest = len(self._all) > min(room, len(self._agents)) and room > 1
        chosen = {agent.id for agent in self._agents[: room - has_rest]}
        table = Table(box=None, expand=True, pad_edge=False, show_header=has_header)
        table.header_style = "dim"
        table.add_column("agent", no_wrap=True, max_width=width * 2 // 5)
        table.add_column("doing", no_wrap=True, ratio=1)
        for heading in _FIGURES[figures]:
            table.add_column(heading, justify="right", no_wrap=True)
        for agent, branch in _nested([agent for agent in self._all if agent.id in chosen]):
            table.add_row(*self._name_and_action(agent, branch), *_figures(agent)[figures])
        if has_rest:
            left = [agent for agent in self._all if agent.id not in chosen]
            ended = sum(bool(agent.ending) for agent in left)
            table.add_row(line(f"… {len(left)} more", "dim"), line(f"{ended} have ended", "dim"))
        for doing in checks:
            mark, style = _STYLES["stalled" if self._is_stalled else "running"]
            table.add_row(line(f"{mark} checks", style), line(doing))
        return table

    def _name_and_action(self, agent: AgentState, branch: str) -> tuple[Text, Text]:
        is_stuck = self._is_stalled and not agent.ending
        mark, style = _STYLES.get("stalled" if is_stuck else agent.state, ("✗", "red"))
        name = line(roster.name_of(self._run, agent.id))
        doing = agent.action or ("queued" if agent.state == "queued" else "")
        return (
            Text.assemble((branch, "dim"), (f"{mark} ", style), name),
            line(doing, "dim" if agent.ending or is_stuck else ""),
        )


def footer(run: RunState, is_stalled: bool = False) -> Text:
    step = "stalled" if is_stalled else run.attempt.step if run.attempt else "starting"
    seconds = run.seconds(run.updated_at if is_stalled else clock.now())
    return line(f"{step} · {duration(seconds)} · {spending(run.budget.tally)}", "bold")


def _urgency(agent: AgentState) -> tuple[bool, bool]:
    return agent.kind == "subagent", agent.state == "queued"


def _nested(agents: list[AgentState]) -> Iterator[tuple[AgentState, str]]:
    ids = {agent.id for agent in agents}
    for top in (agent for agent in agents if agent.start.parent not in ids):
        yield top, ""
        children = [agent for agent in agents if agent.start.parent == top.id]
        yield from ((child, "└─ " if child is children[-1] else "├─ ") for child in children)


def _figures(agent: AgentState) -> list[Text]:
    tally = agent.tally
    cost = "?" if tally.usd is None else dollars(tally).replace("at least ", "≥")
    return [*map(Text, [count(agent.context), count(tally.tokens), f"{tally.hit_rate:.0%}", cost])]


def _checks(run: RunState) -> Iterator[str]:
    for exam in run.attempt.exams if run.attempt else ():
        if not exam.closed:
            yield f"{exam.opened.purpose}: {len(exam.findings)} of {len(exam.opened.criteria)}"
    for exam in run.checks.head_exams.values():
        yield f"after piece {run.branch.height(exam.opened.commit)} of {len(run.branch.merges)}"
