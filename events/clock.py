"""The steady clock, which every duration and deadline uses.

It reads like the wall clock of Redis's machine, less every jump that this has made, as when it
was corrected or the machine slept. A process takes it from Redis, and then follows it by its own
monotonic clock. So hosts need not agree on the time of day.
"""

import time

TOLERANCE_SECONDS = 2.0  # A smaller difference from the wall clock is not worth recording.

_offset = time.time() - time.monotonic()


def now() -> float:
    return time.monotonic() + _offset


def adopt(steady: float) -> None:
    """Follow Redis, which has just given this time."""
    global _offset
    if abs(steady - now()) > TOLERANCE_SECONDS:  # Less may be the reply's delay.
        _offset = steady - time.monotonic()


def drift() -> float:
    """How far this machine's wall clock is ahead. Add it to show a steady time to a person."""
    ahead = time.time() - now()
    return round(ahead, 3) if abs(ahead) > TOLERANCE_SECONDS else 0.0
