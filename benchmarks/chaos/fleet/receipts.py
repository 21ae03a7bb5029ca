"""Records each append that a host's process saw succeed, and finds those that the log has lost."""

import os
import re
import time
from collections import Counter
from typing import NamedTuple

from events.store.log import Log

LOST = "acknowledged events lost"
UNDONE, TURNS_UNDONE = "events undone by a restore", "model turns undone by a restore"
_RECEIPT = re.compile(r"receipt (\w+) (\d+) ([\d.]+) (\w+) ([\d.]+)$", re.MULTILINE)


class Receipt(NamedTuple):
    run: str
    position: int
    sent: float  # The entry's own time, which tells it from a later one at its position.
    kind: str
    acknowledged: float


class Restore(NamedTuple):
    copied: float  # Just before Redis was copied.
    stopped: float  # Just after it was stopped, to put the copy back.

    def may_undo(self, receipt):
        return self.copied < receipt.acknowledged and receipt.sent < self.stopped


def keep_receipts():
    """Call in a host's process. Its standard error is a file that no fault can harm."""
    append = Log.append

    async def noting(log, run, events, **options):
        entries = await append(log, run, events, **options)
        for each in entries[-len(events) :]:
            fields = Receipt(run, each.position, each.at, type(each.event).__name__, time.time())
            os.write(2, f"receipt {' '.join(map(str, fields))}\n".encode())
        return entries

    Log.append = noting


def read_receipts(text):
    return [
        Receipt(run, int(position), float(sent), kind, float(acknowledged))
        for run, position, sent, kind, acknowledged in _RECEIPT.findall(text)
    ]


def missing(receipts, logs, restores):
    """Count the events that `logs`, by run, no longer have. Only a restore is an excuse."""
    kept = {(run, each.position, each.at) for run, entries in logs.items() for each in entries}
    counts = Counter()
    for receipt in receipts:
        if (receipt.run, receipt.position, receipt.sent) in kept:
            continue
        if any(restore.may_undo(receipt) for restore in restores):
            counts.update([UNDONE] + [TURNS_UNDONE] * (receipt.kind == "Replied"))
        else:
            counts[LOST] += 1
    return counts
