"""Finds the run that `last` means."""

from collections.abc import Sequence
from typing import NamedTuple

from ops.runs.location import Location
from ops.runs.summaries import Summaries, UnreadableRun

PAGE = 25  # Summaries that are read at once, after that of the newest run.


class LastRun(NamedTuple):
    id: str
    elsewhere: str | None = None  # Its repository, if that is another than the one at hand.
    unreadable: Sequence[str] = ()  # Newer runs, which may or may not be this repository's.


async def last_run(summaries: Summaries, runs: Sequence[str], here: Location) -> LastRun:
    """The newest run of the nearest project that has any. `runs` are oldest first."""
    newest_first, unreadable = runs[::-1], list[str]()
    best, least = LastRun(runs[-1]), None
    pages = (newest_first[start : start + PAGE] for start in range(1, len(runs), PAGE))
    for page in (newest_first[:1], *pages):
        for summary in await summaries.of(page):
            if isinstance(summary, UnreadableRun):
                unreadable.append(summary.id)
                continue
            run, root = summary.shown["id"], summary.shown["repository"]
            distance = here.distance(root)
            rank = float("inf") if distance is None else distance
            if least is None or rank < least:
                least, best = rank, LastRun(run, None if here.is_in(root) else root, (*unreadable,))
            if least == 0:
                return best
    return best
