"""Which changes cross a boundary of the brief."""

import pytest

from events.documents import Brief
from subagent_worker.boundaries.globs import matches
from subagent_worker.boundaries.rule import crossings
from subagent_worker.boundaries.shorthands import rules_in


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
        ("Only change src/parser.py and its tests", "tests/test_parser.py", "added", False),
        ("Only change src/ (and the docs for it)", "docs/a.md", "modified", False),
        ("Do not change docs/, unless they are wrong", "docs/a.md", "modified", False),
        ("Do not change docs/ while the build runs", "docs/a.md", "modified", False),
        ("Leave docs/ alone if you can", "docs/a.md", "modified", False),
        ("Where it is easy, do not change docs/", "docs/a.md", "modified", False),
        ("You must not change docs/ (#12).", "docs/a.md", "modified", True),
        ("Do not make breaking changes within src/", "docs/a.md", "modified", False),
    ],
)
def test_boundaries_that_name_whole_files_are_enforced(boundary, path, status, crossed):
    rules = rules_in(Brief("", (), (boundary,)), ["tests", "docs", "src"])

    assert bool(crossings(rules, {path: status})) == crossed


@pytest.mark.parametrize(
    ("task", "crossed"),
    [
        ("Fix the export without changing app.py", True),
        ("Fix the export. Only change export.py", True),
        ("Fix the export, and edit only export.py", True),
        ("Make ok. Do not change app.py [b-1]", True),
        ("Fix the export\ndo not change app.py", True),
        ("Fix the export; please do not touch app.py!", True),
        ("Fix the export, do not change app.py", True),
        ("Fix it. Also do not change app.py", True),
        ("Fix it - do not change app.py", True),
        ("Fix it, only change lib/", True),
        (
            "Fix the export, which has been broken since the last release\ndo not change app.py",
            True,
        ),
        ("The exporter only writes .csv files. Add JSON.", False),
        ("It should only write to out/", False),
        ("The release script never rewrites app.py. Make it do so.", False),
    ],
)
def test_a_task_sets_a_boundary_by_an_order_and_not_by_describing_the_program(task, crossed):
    assert bool(crossings(rules_in(Brief(task), ["app.py"]), {"app.py": "modified"})) == crossed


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
    assert [path for path in matched + unmatched if matches(path, [pattern])] == matched
