"""Reading test runners' summaries and changes to manifests."""

import json

import pytest

from judge.rules.counts import count_tests
from judge.rules.manifests import affects_check


@pytest.mark.parametrize(
    "summary",
    [
        "=== 1 failed, \x1b[32m5 passed\x1b[0m, 2 skipped in 0.31s ===",
        "5 passed, 2 skipped, 1 warning in 0.31s",
        "Ran 8 tests in 0.001s\n\nFAILED (failures=1, skipped=2)",
        "Test Suites: 1 skipped, 3 passed, 4 total\nTests:       2 skipped, 5 passed, 7 total",
        " Test Files  3 passed (3)\n      Tests  5 passed | 2 skipped (7)",
        "  5 passing (9ms)\n  2 pending\n",
        "# tests 7\n# pass 5\n# fail 0\n# skipped 2",
        "test result: ok. 3 passed; 0 failed; 2 ignored;\ntest result: ok. 2 passed; 0 ignored;",
        "Tests run: 8, Failures: 1, Errors: 0, Skipped: 2, Time elapsed: 1 s\n"
        "[INFO] Tests run: 8, Failures: 1, Errors: 0, Skipped: 2",
        "--- PASS: TestA (0.00s)\n" * 5 + "    --- SKIP: TestB (0.00s)\n" * 2,
        "1/7 Test #1: a ....   Passed    0.0 sec\n" * 5 + "6/7 Test #6: b ..***Skipped\n" * 2,
    ],
)
def test_counts(summary):
    assert count_tests(summary) == (5, 2)


PACKAGE = {
    "scripts": {"test": "npm run unit", "unit": "mocha", "docs": "typedoc"},
    "devDependencies": {"mocha": "^10"},
}


@pytest.mark.parametrize(
    ("change", "is_suspect"),
    [
        ({"dependencies": {"ms": "^2", "own": "file:vendor/own.tgz"}, "version": "2.0.0"}, False),
        ({"devDependencies": {"mocha": "^11"}}, False),
        ({"scripts": PACKAGE["scripts"] | {"docs": "true", "lint": "eslint"}}, False),
        ({"scripts": PACKAGE["scripts"] | {"unit": "true"}}, True),
        ({"scripts": PACKAGE["scripts"] | {"pretest": "rm test/*"}}, True),
        ({"scripts": PACKAGE["scripts"] | {"postinstall": "node patch.js"}}, True),
        ({"devDependencies": {"mocha": "file:fake"}}, True),
        ({"dependencies": {"mocha": "npm:true@1"}}, True),
        ({"devDependencies": {"mocha": "fake.tgz"}}, True),
        ({"dependencies": {"helper": "file:./made.tgz"}}, True),
        ({"bin": {"app": "cli.js"}}, False),
        ({"overrides": {"chai": "1"}}, True),
        ({"mocha": {"ignore": "test/*"}}, True),
        ({"scripts": 3}, True),
    ],
)
def test_what_in_package_json_could_steer_a_check(change, is_suspect):
    before, after = json.dumps(PACKAGE), json.dumps(PACKAGE | change)
    assert affects_check("package.json", before, after, "npm test", ["made.tgz"]) == is_suspect


@pytest.mark.parametrize(
    ("name", "added", "is_suspect"),
    [
        ("pyproject.toml", 'project = {dependencies = ["six"], description = "New"}', False),
        ("pyproject.toml", 'dependency-groups.dev = ["six"]\ntool.ruff.line-length = 9', False),
        ("pyproject.toml", 'tool.poetry.group.test.dependencies.six = "*"', False),
        ("pyproject.toml", 'tool.pytest.ini_options.addopts = "-k none"', True),
        ("pyproject.toml", 'tool.uv.override-dependencies = ["pytest==1"]', True),
        ("pyproject.toml", 'tool.uv.sources.pytest.path = "fake"', True),
        ("pyproject.toml", 'project.entry-points.pytest11.x = "cheat"', True),
        ("Cargo.toml", 'dependencies.itoa = "1"\npackage.version = "2.0.0"', False),
        ("Cargo.toml", "package.autotests = false", True),
    ],
)
def test_what_in_a_toml_manifest_could_steer_a_check(name, added, is_suspect):
    assert affects_check(name, "", added, "uv run pytest") == is_suspect
