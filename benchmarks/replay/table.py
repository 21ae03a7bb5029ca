"""Plays cases one after another, and prints a row as each ends."""

import textwrap
import time

from benchmarks.replay.modes import Row
from benchmarks.replay.project import prepare
from benchmarks.replay.shell import ReplayError, Shell, persons_environment

_CELL = 14


def play_all(cases, mode, cache):
    """Whether every case was played and went as it should."""
    width = max(len(case.name) for case in cases) + 2

    def show(name, verdict, seconds, cells):
        padded = " ".join(cell.ljust(_CELL) for cell in cells)
        print(f"{name:<{width}}{verdict:<7}{seconds:>5}  {padded}".rstrip(), flush=True)

    show("case", "", "s", mode.columns)
    rows = []
    for case in cases:
        log, began = cache.logs / f"{case.name}.{mode.name}.log", time.monotonic()
        rows.append(row := _play(case, mode, cache, log))
        verdict = "ok" if row.ok else "FAILED" if row.cells else "ERROR"
        cells = [row.cells.get(column, "") for column in mode.columns]
        show(case.name, verdict, round(time.monotonic() - began), cells)
        for note in row.notes:
            print(f"    {textwrap.shorten(note, 300)}")
    played = [row for row in rows if row.cells]
    print(f"\n{mode.totals(played)}")
    if len(played) < len(rows):
        print(f"{len(rows) - len(played)} could not be played")
    print(f"The logs are in {cache.logs}")
    return all(row.ok for row in rows)


def _play(case, mode, cache, log):
    with log.open("w", errors="backslashreplace") as file:
        shell = Shell(persons_environment(cache), file)
        try:
            return mode.play(shell, cache, prepare(shell, cache, case))
        except ReplayError as error:
            return Row({}, ok=False, notes=(str(error),))
