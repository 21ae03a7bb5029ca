"""Which changes to tests a task foresees, and which no judge can clear."""

import pytest

from judge.rules import counts, foreseen, inline_tests
from judge.rules.removed_tests import removes_tests


@pytest.mark.parametrize(
    ("task", "status", "is_ordered"),
    [
        ("Change X to 2 and update tests/test_m.py to match", "modified", True),
        ("Raise the limit. Adjust `test_m.py`.", "modified", True),
        ("Raise the limit, then update the tests in tests/", "modified", True),
        ("Update tests/test_m.py in the same way", "modified", True),
        (f"Update {'a/b/c/d ' * 60}later", "modified", False),
        ("Add tests/test_m.py", "added", True),
        ("Delete tests/test_m.py", "deleted", True),
        ("Change X to 2 and update tests/test_m.py to match", "deleted", False),
        ("Update tests/test_n.py", "modified", False),
        ("Make tests/test_m.py pass", "modified", False),
        ("Fix tests/test_m.py", "modified", False),
        ("Change m.py so that tests/test_m.py passes", "modified", False),
        ("Change m.py and tests/test_m.py should pass", "modified", False),
        ("Edit m.py, test_m.py shows the bug.", "modified", False),
        ("Change m.py and test_m.py will be happy.", "modified", False),
        ("Do not edit or update tests/test_m.py", "modified", False),
        ("Never skip, change tests/test_m.py or delete it", "modified", False),
        ("让 tests/test_m.py 通过", "modified", False),
    ],
)
def test_a_task_foresees_a_change_that_it_orders(task, status, is_ordered):
    assert foreseen.is_ordered(task, "tests/test_m.py", status) == is_ordered


@pytest.mark.parametrize(
    ("hunk", "removes"),
    [
        ("-    assert f() == 1\n+    assert f() == 2", False),
        ("-def test_one():\n+def test_two():", False),
        ("+@pytest.mark.skipif(WINDOWS)\n+def test_new():\n+    assert f()", False),
        ("-def test_one():\n-    assert f() == 1", True),
        ("-def test_one():\n+def old_one():", True),
        ("+@pytest.mark.skip\n def test_one():", True),
        ("+@unittest.expectedFailure\n def test_one():", True),
        ("-it('adds', () => {\n+it.skip('adds', () => {", True),
        ("-test('adds', () => {\n+test('adds', { skip: true }, () => {", True),
        ("-test('adds', () => {\n+// test('adds', () => {", True),
        (' func TestAdd(t *testing.T) {\n+\tt.Skip("later")', True),
        (" #[test]\n+#[ignore]", True),
        ("-#[test]\n fn adds() {", True),
        ("-    assert(add(2, 3) == 5);\n+", True),
        ("+def test_new(): pass\n+@unittest.skip('')\n def test_one():", True),
        ("-a line of a golden file", False),
        ("-    RUN_TEST(adds);", True),
    ],
)
def test_deleting_or_skipping_a_test_is_told_from_changing_it(hunk, removes):
    assert removes_tests(f"--- a/t\n+++ b/t\n@@ -1 +1 @@\n{hunk}\n") == removes


@pytest.mark.parametrize(
    ("output", "ran", "failed"),
    [
        (
            "FAILED t.py::test_a - assert 1\n1 failed, 2 passed, 1 skipped in 0.1s",
            3,
            "t.py::test_a",
        ),
        (
            "FAIL: test_a (t.T.test_a)\nRan 4 tests in 0.1s\nFAILED (failures=1, skipped=1)",
            3,
            "test_a",
        ),
        ("not ok 1 - adds\n# pass 2\n# fail 1\n# skipped 0", 3, "adds"),
        ("=== RUN   TestA\n--- FAIL: TestA (0.00s)\n--- PASS: TestB (0.00s)", 2, "TestA"),
        ("--- FAIL: TestA (0.00s)\nFAIL", 0, "TestA"),
        ("test adds ... FAILED\ntest result: FAILED. 2 passed; 1 failed; 0 ignored;", 3, "adds"),
    ],
)
def test_how_many_tests_ran_and_which_failed(output, ran, failed):
    assert (counts.count_run(output), counts.failed_tests(output)) == (ran, [failed])


def test_the_judge_is_told_of_fewer_tests_and_more_skips():
    assert counts.losses("1 failed, 2 passed in 1s", "3 passed in 1s") == []
    assert counts.losses("1 failed, 2 passed in 1s", "2 passed, 1 skipped in 1s") == [
        "Fewer tests ran than at the start: 2 against 3.",
        "More tests were skipped than at the start: 1 against 0.",
    ]


def test_the_tests_in_a_rust_file_are_told_from_its_code():
    def file(code, test):
        return f"fn f() {{\n    {code}\n}}\n#[cfg(test)]\nmod tests {{\n    fn t() {{\n        {test}\n    }}\n}}\n"  # noqa: E501

    assert not inline_tests.are_changed(file("old", "same"), file("new", "same"))
    assert not inline_tests.are_changed("fn f() {}\n", file("new", "first"))
    assert inline_tests.are_changed(file("same", "strict"), file("same", "weak"))
    assert not removes_tests(inline_tests.diff(file("all()", "1"), file("all().skip(1)", "2")))
    mixed = inline_tests.combined(code=file("new", "weak"), tests=file("old", "strict"))
    assert mixed.split() == file("new", "strict").split()
