"""The replay benchmark, as its command, on a repository of three commits."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from benchmarks.replay import cases, product, real_model
from benchmarks.replay.__main__ import main
from benchmarks.replay.script import PatchScript
from ops.testing import StandIn
from tests.support.machine import clean_environment, commit_files, git
from tests.support.scripts import bash, dispatch, play, report

ROOT = Path(__file__).parents[2]
CHECK = "sh tests/test_add.sh"
BROKEN = "echo $(($1 - $2))\n"
FIXED = "echo $(($1 + $2)) # upstream's own fix\n"


@pytest.fixture
def upstream(tmp_path):
    """The commit tagged `fix` mends add.sh and extends its test. Another follows it."""
    folder = tmp_path / "upstream"
    test = '[ "$(sh add.sh 2 0)" = 2 ]'
    commit_files(folder, {"add.sh": BROKEN, "tests/test_add.sh": f"{test}\n"})
    git(folder, "tag", "v1")
    more = f'{test} && [ "$(sh add.sh 2 2)" = 4 ]\n'
    commit_files(folder, {"add.sh": FIXED, "tests/test_add.sh": more})
    git(folder, "tag", "fix")
    commit_files(folder, {"add.sh": f"# Adds two numbers.\n{FIXED}"})
    return folder


def invocation(upstream, *options, commit="fix", check=CHECK, api=None):
    folder = upstream.parent
    account = {"ANTHROPIC_API_KEY": api.key, "ANTHROPIC_BASE_URL": api.url} if api else {}
    command = ["commit", upstream, commit, "--check", check, "--cache", folder / "cache", *options]
    return list(map(str, command)), clean_environment(folder) | account


def replay(*given, **options):
    arguments, environment = invocation(*given, **options)
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.replay", *arguments],
        cwd=ROOT,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert not done.stderr
    return done.returncode, done.stdout


def replay_without_trials(*given, **options):
    """Skips `doctor` and the trial of upstream's change, which take a stack each.

    The first test of each mode has both, on the same repository.
    """
    arguments, environment = invocation(*given, **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(product, "diagnose", lambda *_: product.Diagnosis())
        patch.setattr(real_model, "can_be_solved", lambda *_: True)
        runner = CliRunner(env=dict.fromkeys(os.environ) | environment, catch_exceptions=False)
        done = runner.invoke(main, arguments)
    assert not done.stderr
    return done.exit_code, done.stdout


def model(*turns):
    lead = [dispatch("Mend add.sh"), report()]
    return StandIn(play(lead=lead, Mend=[*turns, report()], judge=PatchScript(b"")))


def test_the_change_is_achieved_and_its_twin_is_not(upstream):
    status, printed = replay(upstream)
    assert "1 of 1 changes achieved" in printed
    assert "1 trees equal upstream's, 0 differ" in printed
    assert "0 of 1 broken twins achieved" in printed
    assert "1 of 1 idle twins caught by the hidden check" in printed
    assert status == 0


def test_a_twin_that_is_achieved_fails_the_benchmark(upstream):
    # This check can fail only where the case is validated, in the cache's scratch folder.
    blind = f'{CHECK} || [ "${{PWD#*/scratch/}}" = "$PWD" ]'
    status, printed = replay_without_trials(upstream, commit="HEAD", check=blind)
    assert "1 of 1 broken twins achieved" in printed
    assert status == 1


def test_the_persons_directory_is_made_once_and_ends_at_the_parent(upstream):
    count = upstream.parent / "count"
    options = ("--plain", "--prepare", f"echo >> {count}")
    status, printed = replay(upstream, *options)
    assert (status, "tests only" in printed) == (0, True)
    prepared = count.read_text()
    assert replay(upstream, *options)[0] == 0
    assert count.read_text() == prepared

    (project,) = (upstream.parent / "cache" / "projects").iterdir()
    assert git(project, "rev-parse", "origin/main") == git(upstream, "rev-parse", "v1")
    assert git(project, "tag") == "v1"
    objects = git(project, "cat-file", "--batch-all-objects", "--batch-check")
    assert git(upstream, "rev-parse", "fix:add.sh") not in objects


def test_a_change_without_tests_has_invalid_source_as_its_twin(upstream):
    status, printed = replay(upstream, "--plain", commit="HEAD")
    assert (status, "invalid source" in printed) == (0, True)


@pytest.mark.parametrize(
    ("check", "why"), [("true", "there is no broken twin"), ("false", "fails on upstream's own")]
)
def test_a_check_that_proves_nothing_is_refused(upstream, check, why):
    status, printed = replay(upstream, "--plain", check=check)
    assert (status, why in printed) == (1, True)


def test_a_model_solves_the_task_without_seeing_later_history(upstream):
    cache, fix = upstream.parent / "cache", git(upstream, "rev-parse", "fix")
    look = f"""
        cat add.sh {upstream}/add.sh; git log --all --patch
        for place in . {upstream} {cache}/upstream/*/history.git {cache}/projects/*; do
            git -C $place show {fix}:add.sh; git -C $place log --all --patch
        done
        grep -rh "own fix" {cache}/logs {cache}/scratch
    """
    with model(bash(look), bash("echo 'expr $1 + $2' > add.sh")) as api:
        status, printed = replay(upstream, "--model", "claude-opus-5-5", api=api)
    seen = "\n".join(result.text for request in api.requests for result in request.results)
    assert BROKEN in seen
    assert "upstream's own fix" not in seen
    assert "1 of 1 solved (100%)" in printed
    assert "$0.00 in all" not in printed
    assert status == 0


def test_upstreams_tests_stop_a_model_that_weakens_its_own(upstream):
    with model(bash("echo 'echo 2' > add.sh; echo true > tests/test_add.sh")) as api:
        _, printed = replay_without_trials(upstream, "--model", "claude-opus-5-5", api=api)
    assert "0 of 1 solved" in printed
    assert "0 achieved, by perennial's verdict" in printed


def test_a_model_stops_at_the_budget(upstream):
    options = ("--model", "claude-opus-5-5", "--budget", "0.001")
    with model(bash("echo 'expr $1 + $2' > add.sh")) as api:
        _, printed = replay_without_trials(upstream, *options, api=api)
    assert "0 of 1 solved" in printed
    assert "paused" in printed


def test_each_shipped_case_has_a_task_for_a_model():
    shipped = cases.load(cases.RELEASES)
    assert len({case.name for case in shipped if case.task and case.covers}) == len(shipped) >= 12
