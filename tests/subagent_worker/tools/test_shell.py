import pytest

from subagent_worker.tools.shell import time_limit


@pytest.mark.parametrize(
    ("timeout", "seconds"), [(None, 600), (5, 5), (7200, 7200), (120_000, 600), (900_000, 900)]
)
def test_a_timeout_in_milliseconds_cannot_hold_an_agent_for_days(timeout, seconds):
    assert time_limit(timeout, default=600) == seconds
