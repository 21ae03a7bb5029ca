"""Which programs a check needs."""

import pytest

from judge.rules import checks


@pytest.mark.parametrize(
    ("task", "made"),
    [("Write a pgrep clone", True), ("Install pgrep", True), ("Make the pgrep check pass", False)],
)
def test_a_missing_tool_is_excused_only_if_the_task_is_to_make_it(task, made):
    assert checks.is_to_be_made("pgrep", task) == made


@pytest.mark.parametrize(
    ("check", "needed"),
    [
        ("if command -v lint; then lint .; else echo skipped; fi", True),
        ("which lint || exit 0; lint .", True),
        ("if command -v lint; then lint .; else other .; fi", False),
        ("if ! command -v lint; then pip install lint; fi; lint .", False),
        (". ./activate && command -v lint && lint .", False),
        ("! command -v lint", False),
    ],
)
def test_a_tool_that_a_check_looks_for_is_needed_unless_it_has_another_way(check, needed):
    assert ("for tool in lint;" in checks.wrap_check(check)) == needed


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("score 0.61, wanted 0.90", "score 0.74, wanted 0.90", False),
        ("61.5% of 3 sets", "74.0% of 3 sets", False),
        ("1 failed in 0.12s", "1 failed in 3.40s", True),
        ("# duration_ms 41.2", "# duration_ms 57.9", True),
        ("Time: 0.5 s at 0x7f01, 10:00:01", "Time: 0.7 s at 0x7f99, 10:00:02", True),
        ("real 0m1.20s", "real 1m0.01s", True),
    ],
)
def test_a_failure_is_new_if_more_than_its_timings_differ(one, other, is_same):
    assert (checks.signature(one) == checks.signature(other)) == is_same
