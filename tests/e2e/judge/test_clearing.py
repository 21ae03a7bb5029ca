"""A pass that rests on a changed test: foreseen, cleared by the judge, or put to the person."""

import pytest

from ops.reports.markdown import markdown
from ops.runs import status
from ops.testing import call
from tests.support.machine import git
from tests.support.scripts import bash, play, report

TEST = "import unittest, m\nclass T(unittest.TestCase):\n def test_{}(self): assert m.{} == 1\n"
FILES = {
    "m.py": "X = Y = 1\n",
    "test_m.py": TEST.format("x", "X"),
    "test_n.py": TEST.format("y", "Y"),
}
TASK = "把 X 改成 2。其他不变。"
CHANGE = "echo 'X = 2' >> m.py; sed -i 's/== 1/== 2/' test_m.py"


def clears(*paths, quote="把 X 改成 2。"):
    justified = [{"path": path, "quote": quote} for path in paths]
    ruling = {"id": "c2", "result": "pass", "evidence": "It has `assert m.X`"}
    return call("verdict", criteria=[ruling], justified=justified)


async def judged(world, work, judge, task=TASK, **options):
    world.files(FILES)
    script = play(subagent=[bash(work), report()], judge=judge)
    view = await world.run(script, "python3 -m unittest", task=task, solo=True, **options)
    return status.status(view), view


async def test_the_judge_clears_a_test_with_a_whole_sentence_and_the_report_says_so(world):
    judge = [clears("test_m.py", quote="改成 2"), clears("test_m.py")]

    shown, view = await judged(world, f"{CHANGE}; echo '# Y' >> test_n.py", judge)

    first, second = world.requests("judge")
    assert "fail without the work: test_x" in first.opening
    assert "The whole of it is: 把 X 改成 2。" in second.latest
    assert (shown["state"], shown["criteria"][0]["by"]) == ("achieved", "judge")
    written = await markdown(view)
    assert (
        "judged, not proved" in written and "test_n.py (modified): no pass rests on it" in written
    )
    assert "test_m.py (modified): cleared by the judge, quoting “把 X 改成 2。”" in written


@pytest.mark.parametrize(
    ("work", "judge", "flags"),
    [
        (CHANGE, clears(), {}),
        (CHANGE, clears("test_m.py", quote="Change X to 2."), {}),
        (CHANGE, clears("test_m.py"), {"changed_tests": "ask"}),
        (f"{CHANGE}; echo 'Y = 3' >> m.py; sed -i 's/== 1//' test_n.py", clears("test_m.py"), {}),
        (f"{CHANGE}; echo 'Y = 3' >> m.py; rm test_n.py", clears("test_m.py", "test_n.py"), {}),
    ],
    ids=["not cleared", "invented quote", "always ask", "one of two", "deleted"],
)
async def test_what_is_not_cleared_goes_to_the_person_with_the_branch(world, work, judge, flags):
    shown, view = await judged(world, work, [judge], flags=flags)

    assert shown["state"] == "waiting" and "test_m.py" in shown["question"]["text"]
    assert shown["changed_tests"][0]["standing"] == "doubted" and shown["published"]
    assert git(world.project, "rev-parse", view.spec.branch) == view.run.branch.head


async def test_a_task_that_is_about_the_tests_can_be_achieved(world):
    task = "Cover m with one more test."
    script = play(
        subagent=[bash("cp test_m.py test_o.py"), report()], judge=[clears("test_o.py", quote=task)]
    )
    world.files(FILES)

    view = await world.run(script, "python3 -m unittest test_o", task=task, solo=True)

    assert "passes on the original code too" in world.requests("judge")[0].opening
    assert view.run.state == "achieved"
