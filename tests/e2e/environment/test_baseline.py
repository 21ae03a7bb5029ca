"""A broken environment is found before the work, and is never blamed on it."""

import json
import subprocess
import tempfile

import pytest

from ops.runs import status, steering
from ops.testing import call
from tests.support.machine import commit_files
from tests.support.scripts import dispatch, play, report, write

SUITE = """\
import ctypes, os, unittest

class Fast(unittest.TestCase):
    @unittest.skipUnless(os.path.exists("fast.so"), "not built")
    def test_answer(self):
        self.assertEqual(ctypes.CDLL("./fast.so").answer(), 42)

    def test_other(self):
        pass
"""
PROJECT = {
    ".gitignore": "*.so\n",
    "Makefile": "fast.so: fast.c\n\tcc -shared -o fast.so fast.c\n",
    "fast.c": "int answer() { return 42; }\n",
    "test_fast.py": SUITE,
}
CHECK = "python3 -m unittest && test -f a"


def built(project):
    commit_files(project, PROJECT)
    subprocess.run(["make", "-s"], cwd=project, check=True)


async def test_skipped_tests_and_the_missing_file_are_raised_and_setup_mends_them(world, machine):
    built(world.project)

    view = await world.run(play(subagent=[write("a"), report()]), CHECK, solo=True, flags=machine)

    text = status.status(view)["question"]["text"]
    assert "1 tests skipped" in text and "fast.so" in text and 'setup = "make"' in text
    assert not world.api.requests
    await steering.amend(world.session, view, setup="make")
    assert (await world.until(view, lambda run: run.ended)).run.state == "achieved"


async def test_what_is_wrong_with_a_hidden_check_is_shown_to_the_person_alone(world):
    built(world.project)
    script = play(subagent=[write("a"), report()])

    view = await world.run(script, "test -f a", solo=True, hidden_checks=(CHECK,))

    assert "1 tests skipped" in status.status(view)["question"]["details"]
    await steering.answer(world.session, view, "Yes")
    await world.settle(view)
    assert world.api.requests and not any(b"fast.so" in each.raw for each in world.api.requests)


async def test_unattended_a_pass_that_skips_those_tests_proves_nothing(world):
    built(world.project)
    script = play(subagent=[[write("fast.c", "this is not C"), write("a")], report()])

    view = await world.run(script, CHECK, solo=True, unattended=True)

    assert "fast.so" in status.status(view)["assumptions"][0]
    assert (view.run.state, view.run.findings["c1"].result) == ("waiting", "unverifiable")


@pytest.fixture
def elsewhere():
    """A folder outside /tmp and $HOME, which no sandbox can write."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        yield folder


@pytest.mark.parametrize(
    ("check", "cause"), [("test -f fast.so", "fast.so"), ("touch {}/file", "--allow-write")]
)
async def test_a_check_that_cannot_pass_here_costs_no_second_round(world, elsewhere, check, cause):
    built(world.project)
    check = check.format(elsewhere)

    view = await world.run(play(subagent=[write("a"), report()]), check, solo=True, unattended=True)

    assert cause in status.status(view)["assumptions"][0]
    assert view.run.state == "waiting" and len(world.requests("subagent")) == 2


async def test_the_planner_can_try_a_check_and_name_a_setup(world):
    built(world.project)
    goal = call("submit_goal", criteria=[{"text": "It works", "check": CHECK}], setup="make")
    script = play(
        clarifier=[
            call("submit_brief", goal="Make a", acceptance=[], boundaries=[], assumptions=[])
        ],
        planner=[call("glance", command="make -s && python3 -m unittest"), goal],
        lead=[dispatch("maker"), report()],
        maker=[write("a"), report()],
    )

    view = await world.run(script, clarify=True, unattended=True)

    assert world.requests("planner")[1].latest.endswith("\nOK")
    assert view.run.state == "achieved" and not view.run.dialogue.assumptions


def test_doctor_tries_a_check_with_no_model_and_proposes_the_setup(shell):
    built(shell.project)
    arguments = ("doctor", "--check", "python3 -m unittest", "--json")

    broken, mended = (
        shell.perennial(*arguments),
        shell.perennial(*arguments, PERENNIAL_SETUP="make"),
    )

    *_, finding = json.loads(broken.stdout)
    assert (broken.returncode, finding["level"], finding["setup"]) == (1, "problem", "make")
    assert (mended.returncode, json.loads(mended.stdout)[-1]["level"]) == (0, "ok")
    assert not list(shell.home.glob("doctor-*"))


async def test_skips_that_the_baseline_never_came_to_are_found_at_the_verdict(world):
    built(world.project)
    script = play(subagent=[[write("fast.c", "this is not C"), write("a")], report()])

    view = await world.run(script, "test -f a && python3 -m unittest", solo=True)

    assert view.run.state == "waiting" and "fast.so" in status.reason(view)


async def test_a_check_that_fails_only_on_stale_output_is_raised_where_that_is_certain(
    world, machine
):
    built(world.project)
    script = play(subagent=[write("a"), report()])

    view = await world.start(script, "test ! -f fast.so", CHECK, solo=True, flags=machine)
    await world.settle(view)

    is_raised = "may be stale: fast.so" in status.status(view)["question"]["details"]
    assert is_raised == (machine.get("sandbox") != "landlock")
