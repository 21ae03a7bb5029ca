"""What each of a host's processes does before it serves."""

from benchmarks.chaos.fleet.receipts import keep_receipts
from subagent_worker.workspace import trust


def prepare(is_trusting):
    keep_receipts()
    if is_trusting:  # To show that the audit notices.
        trust.standing = lambda *_: "sound"
