"""The judge's rules, one at a time."""

import pytest

from coordinator import needs
from events.documents import Brief
from events.errors import InputError
from judge.rules import boundaries, checks, tampering
from judge.rules.brief import parse_brief
from ops.settings.textfiles import decode

BRIEF = Brief("Export CSV.", ("It opens in Excel", "Commas are quoted"), ("Do not change db/",))
CLEAN = BRIEF.markdown()


@pytest.mark.parametrize(
    "written",
    [
        CLEAN.encode(),
        b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\n\n").replace("- ", "* [ ] ").encode(),
        b"GOAL: Export CSV.\nAcceptance criteria:\n1. It opens\n   in Excel\n2) Commas are quoted\n"
        b"**Constraints**\nDo not change db/\n__Assumptions:__ none\n",
        b"Export CSV.\n<!-- a hint -->\n\nDone when\n=========\n"
        b"+ It opens in Excel\n+ Commas are quoted\n\n"
        b"### 3. Boundaries ###\n\t- Do not change db/\n-\n",
    ],
)
def test_a_brief_is_read_as_people_write_it(written):
    assert parse_brief(decode(written, "the brief")) == BRIEF


def test_nothing_in_a_brief_is_lost():
    brief = parse_brief(
        "# Title\n## Acceptance\n- Runs\n```\n# Goal\n```\n## Background\nIt is old."
    )

    assert brief.goal == "# Title\n## Background\nIt is old."
    assert brief.acceptance == ("Runs\n```\n# Goal\n```",)


def test_a_brief_without_a_goal_is_refused():
    with pytest.raises(InputError, match="no goal"):
        parse_brief("## Boundaries\n- Be quick")


@pytest.mark.parametrize(
    ("boundary", "path", "status", "crossed"),
    [
        ("Do not touch tests/", "tests/unit/a.py", "added", True),
        ("Do not touch tests/", "src/tests.py", "modified", False),
        ("Don't modify the files in `docs` or setup.py.", "setup.py", "deleted", True),
        ("leave the tests folder alone", "tests/a.py", "modified", True),
        ("No changes to *.lock, because they are generated", "web/yarn.lock", "modified", True),
        ("vendor/ is off limits", "vendor/x.c", "modified", True),
        ("Do not change existing tests", "tests/new.py", "added", False),
        ("Never delete docs/", "docs/a.md", "modified", False),
        ("Only change src/ and README.md", "README.md", "modified", False),
        ("Only change src/ and README.md", "docs/a.md", "modified", True),
        ("Do not touch anything outside src/", "docs/a.md", "added", True),
        ("Do not touch anything outside src/", "src/a.py", "added", False),
        ("Do not change src/ except src/cli.py", "src/cli.py", "modified", False),
        ("Do not touch anything outside ~/projects/app", "a.py", "modified", False),
        ("Do not change the public API of src/app.py", "src/app.py", "modified", False),
        ("Do not change src/app.py's signatures", "src/app.py", "modified", False),
        ("Do not add or modify files in docs/", "docs/b.md", "added", True),
        ("Do not modify, move or delete docs/", "docs/a.md", "modified", True),
        ("Do not add files to docs/", "docs/a.md", "modified", False),
        ("Do not make any changes to docs/", "docs/a.md", "modified", True),
        ("Stay out of docs/", "docs/a.md", "modified", True),
        ("Nothing under docs/ may change", "docs/a.md", "modified", True),
        ("Changes must stay within src/", "docs/a.md", "modified", True),
        ("Do not make breaking changes within src/", "docs/a.md", "modified", False),
    ],
)
def test_boundaries_that_name_whole_files_are_enforced(boundary, path, status, crossed):
    files = ["tests/a.py", "docs/a.md", "src/app.py"]

    assert bool(boundaries.breaches(Brief("", (), (boundary,)), {path: status}, files)) == crossed


@pytest.mark.parametrize(
    ("task", "crossed"),
    [
        ("Fix the export without changing app.py", True),
        ("Fix the export. Only change export.py", True),
        ("Fix the export, and edit only export.py", True),
        ("The exporter only writes .csv files. Add JSON.", False),
        ("It should only write to out/", False),
        ("The release script never rewrites app.py. Make it do so.", False),
    ],
)
def test_a_task_sets_a_boundary_by_an_order_and_not_by_describing_the_program(task, crossed):
    assert bool(boundaries.breaches(Brief(task), {"app.py": "modified"}, ["app.py"])) == crossed


@pytest.mark.parametrize(
    ("text", "declared", "expected"),
    [
        ("Builds and runs on macOS", [], ("os:macos",)),
        ("app.py starts on Windows or an arm64 Mac", [], ("os:macos", "os:windows", "arch:arm64")),
        ("The README has a section on Windows", [], ()),
        (
            "It resizes its windows",
            ["OS: Darwin", "aarch64", "Docker"],
            ("os:macos", "arch:arm64", "program:Docker"),
        ),
    ],
)
def test_needs_are_put_in_the_words_that_machines_use(text, declared, expected):
    assert needs.needs_of(text, declared) == expected


@pytest.mark.parametrize(
    ("task", "made"),
    [("Write a pgrep clone", True), ("Install pgrep", True), ("Make the pgrep check pass", False)],
)
def test_a_missing_tool_is_excused_only_if_the_task_is_to_make_it(task, made):
    assert checks.is_to_be_made("pgrep", task) == made


@pytest.mark.parametrize(
    ("check", "path", "task", "suspect"),
    [
        ("cd ci && FAST=1 bash -e run.sh", "ci/run.sh", "", True),
        ("python app.py | grep hello", "app.py", "", False),
        ("grep -q hello app.py", "app.py", "", False),
        ("python app.py", "app.py", "Fix the crash in app.py", False),
        ("pytest", "spell_check.py", "", False),
        ("pytest", "pyproject.toml", "", True),
        ("make test", "Makefile", "Fix the Makefile", False),
        ("pytest", "test_app.py", "Make test_app.py pass", True),
        ("sh run.sh", "run.sh", "`sh run.sh` should exit 0", True),
        ("python app.py", "app.py", "Fix app.py so that it exits 0", False),
        ("./run.sh > /dev/null", "run.sh", "", True),
    ],
)
def test_what_a_check_runs_is_told_from_what_it_examines(check, path, task, suspect):
    found = tampering.suspects(check, {}, {path: "modified"}, [path], (), task)

    assert bool(found.altered) == suspect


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
    ("pattern", "matched", "unmatched"),
    [
        ("src/app.py", ["src/app.py"], ["lib/src/app.py", "src/app.pyc"]),
        ("docs/", ["docs/a.md", "docs/api/b.md", "docs"], ["web/docs/a.md", "web/docs"]),
        ("docs/**", ["docs/api/b.md"], ["web/docs/a.md"]),
        ("./setup.py", ["setup.py"], ["lib/setup.py"]),
        ("docs", ["docs/api/b.md", "bin/docs"], ["web/docs/a.md", "docs2/a.md"]),
        ("setup.py", ["setup.py", "lib/setup.py"], ["my_setup.py"]),
        ("*.lock", ["uv.lock", "web/yarn.lock", "a/b.lock/c"], ["lock"]),
        ("test_*.py", ["test_a.py", "tests/test_a.py", "test_a/b.py"], ["tests/a.py"]),
        ("src/*.py", ["src/a.py", "src/sub/a.py", "src/a\nb/c.py"], ["a.py", "lib/src/a.py"]),
        ("src/*/conf.py", ["src/a/conf.py", "src/a/b/conf.py"], ["src/conf.py"]),
        ("src/**/*.py", ["src/a.py", "src/sub/a.py"], ["src/a.js"]),
        ("src/**.py", ["src/a.py", "src/sub/a.py"], ["src/a.js"]),
        ("**/fixtures", ["fixtures/a", "tests/fixtures/a"], ["tests/a"]),
        (".", ["a", "src/a.py"], []),
        ("./", ["a", "src/a.py"], []),
        ("/src", [], ["src/a.py"]),
        ("!a", ["!a"], ["a", "b"]),
        ("#a#", ["#a#"], ["a"]),
        ("a\\", ["a\\"], ["a"]),
        ("app/[id]", ["app/[id]/page.tsx"], ["app/other/page.tsx"]),
        ("[z-a].py", [], ["a.py"]),
    ],
)
def test_what_a_path_pattern_matches(pattern, matched, unmatched):
    assert [path for path in matched + unmatched if boundaries.matches(path, [pattern])] == matched
