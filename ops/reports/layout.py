"""The parts of a report, and how much of each fits on two screens."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ops.runs.outcome import Json


class ReportItem(NamedTuple):
    text: str
    note: str = ""  # A short line that goes wherever the text goes.
    evidence: str = ""  # Shown if there is room left.
    attachments: Sequence[Json] = ()
    result: str = ""


@dataclass(frozen=True)
class ReportSection:
    title: str
    items: Sequence[ReportItem]  # The most important first.
    most: int  # How many a short report shows. With too little room, each shows its share.
    command: str  # Shows them all.
    # Sums up the items from this index on, for when they are left out.
    sum_up: Callable[[int], str] = lambda _: ""

    def left_out(self, shown: int) -> str:
        more, summed = f"… and {len(self.items) - shown:,} more", self.sum_up(shown)
        return f"{more} ({summed})" if summed else more


class RunReport(NamedTuple):
    title: str
    run: str
    state: str
    reason: str
    figures: str
    sections: Sequence[ReportSection]


def fit(sections: Sequence[ReportSection], fits: Callable[[Sequence[int]], bool]) -> list[int]:
    """How many items of each section to show. `fits` says whether there is room for so many."""
    turns = sorted(
        (index / section.most, number, index)
        for number, section in enumerate(sections)
        for index in range(min(section.most, len(section.items)))
    )
    counts = [0] * len(sections)
    for _, number, index in turns:
        more = [count + (n == number) for n, count in enumerate(counts)]
        if counts[number] == index and fits(more):
            counts = more
    return counts
