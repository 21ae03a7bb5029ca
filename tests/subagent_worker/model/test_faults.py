"""How long to wait after an API error."""

from subagent_worker.model.faults import back_off, fault_of_error


def test_back_off_doubles_to_a_cap_and_never_undercuts_retry_after():
    assert [back_off(failures, None, 1.0) for failures in (1, 2, 3, 4, 5000)] == [0.5, 1, 2, 4, 120]
    assert back_off(4, None, 0.0) == 2
    assert (back_off(1, 3600, 0.0), back_off(1, 3600, 1.0)) == (3600, 3630)
    dated = {"retry-after": "Thu, 01 Jan 1970 00:01:00 GMT"}
    assert fault_of_error(429, None, dated, "model", now=10).retry_after == 50
