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
