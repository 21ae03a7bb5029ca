"""How long a check may run. A verdict's own run gets the full time, and any other less."""

from events.state.checks import CheckHistory

FULL_SECONDS = 3600.0
LEAST_SECONDS = 120.0
TIMES_A_PASS = 10


def short_limit(history: CheckHistory) -> float | None:
    """Seconds for a control or a check after a merge, from the slowest pass. None means in full.

    Both may hang: a merge can bring in a hang, and the test for a fixed one hangs without the fix.
    """
    passes = (run for height in history.runs for run in history.with_result(height, "pass"))
    seconds = TIMES_A_PASS * max((run.event.seconds for run in passes), default=FULL_SECONDS)
    return max(LEAST_SECONDS, seconds) if seconds < FULL_SECONDS else None
