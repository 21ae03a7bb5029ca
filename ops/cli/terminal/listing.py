"""The lines of `perennial list`."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from pathlib import Path

from rich.cells import cell_len

from events.printable import safe
from ops.reports.numbers import dollars
from ops.runs.outcome import Json
from ops.runs.summaries import RunSummary, UnreadableRun


def listing(runs: Sequence[tuple[RunSummary | UnreadableRun, Json]]) -> Iterator[str]:
    """Each run comes with its JSON, which also says whether it is stalled."""
    names = _padded_names({shown.get("repository", "") for _, shown in runs})
    for summary, shown in runs:
        if isinstance(summary, UnreadableRun):
            day, cost, text = "", "", summary.reason
        else:
            day = time.strftime("%Y-%m-%d %H:%M", time.localtime(shown["started_at"]))
            cost, text = dollars(summary.tally), shown["title"]
        state = "stalled" if shown["stalled"] else shown["state"]
        repository = names[shown.get("repository", "")]
        row = f"{shown['id']}  {day:<16}  {state:<12} {cost:>12}  {repository}  {text}"
        yield f"{row}  ({shown['stalled']})" if shown["stalled"] else row


def _padded_names(roots: Set[str]) -> dict[str, str]:
    """A repository goes by its folder's name, unless another has the same."""
    times = Counter(Path(root).name for root in roots)
    short = {root: Path(root).name if times[Path(root).name] == 1 else root for root in roots}
    names = {root: safe(" ".join(name.split())) for root, name in short.items()}
    width = max(map(cell_len, names.values()), default=0)
    return {root: name + " " * (width - cell_len(name)) for root, name in names.items()}
