"""How long a check may run. A verdict's own run gets the full time, and any other less."""

from events.state.checks import CheckHistory

FULL_SECONDS = 3600.0
LEAST_SECONDS = 120.0
TIMES_A_PASS = 10


def patience(history: CheckHistory) -> float | None:
    """The limit for a control, or for following the head. None if it is the full time.

    Both meet hangs: a piece may bring one in, and the test of a mended one hangs without the work.
    """
    passes = (run for height in history.runs for run in history.with_result(height, "pass"))
    seconds = TIMES_A_PASS * max((run.event.seconds for run in passes), default=FULL_SECONDS)
    return max(LEAST_SECONDS, seconds) if seconds < FULL_SECONDS else None
