"""The risks that agents have disclosed, and which of them are settled."""

from collections.abc import Iterator
from typing import NamedTuple

from events.review import Review
from events.state.view import RunView


class Risk(NamedTuple):
    id: str
    agent: str
    text: str
    report: int  # Risks from one report have the same number.
    settled_by: str | None = None


def disclosed(view: RunView) -> list[Risk]:
    """Each line of each report's risks, oldest first."""
    reviews = (exam.reviewed.review for exam in view.run.exams.values() if exam.reviewed)
    judged = {
        each.risk: each.by for name in reviews for each in view.document(name, Review).settled
    }
    risks = [
        Risk(f"r{number}", agent, line, report, check)
        for number, (report, agent, line, check) in enumerate(_lines(view), 1)
    ]
    return [
        each._replace(settled_by=f"the judge: {judged[each.id]}") if each.id in judged else each
        for each in risks
    ]


def still_open(view: RunView) -> list[Risk]:
    return [risk for risk in disclosed(view) if not risk.settled_by]


def _lines(view: RunView) -> Iterator[tuple[int, str, str, str | None]]:
    for report, (ending, height) in enumerate(view.run.agents.risks):
        history = view.run.checks.histories.get(ending.settled_by or "")
        latest, answer = history.latest if history else (0, None)
        has_passed = latest >= height and answer == "pass"
        check = f"the check of {ending.settled_by}, which passed" if has_passed else None
        for line in filter(str.strip, view.text(ending.risks).splitlines()):
            yield report, ending.agent, line, check
