"""The long job benchmark in brief, on a history of three commits."""

import click.testing

from benchmarks.long_job.__main__ import main
from tests.support.machine import commit_files, git

TEST = """import unittest

import {0}


class Test(unittest.TestCase):
    def test_it(self):
        self.assertEqual({0}.name(), "{0}")
"""


def test_a_seeded_regression_is_named_and_the_job_ends_with_upstreams_tree(tmp_path):
    for name in ("start", "first", "second"):
        code = f'def name():\n    return "{name}"\n'
        commit_files(
            tmp_path / "upstream", {f"{name}.py": code, f"test_{name}.py": TEST.format(name)}
        )
    start = git(tmp_path / "upstream", "rev-parse", "HEAD~2")
    options = "--milestones 1 --regressions 1 --clashes 0 --flaky 0 --no-compare --cache"
    arguments = [tmp_path / "upstream", f"{start}..HEAD", "--check", "python3 -B -m unittest"]

    done = click.testing.CliRunner().invoke(
        main, list(map(str, [*arguments, *options.split(), tmp_path / "cache"]))
    )

    assert done.exit_code == 0, done.output
    assert "equals upstream's" in done.output and "yes    start.py: name" in done.output
