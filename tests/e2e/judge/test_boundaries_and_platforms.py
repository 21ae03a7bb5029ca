"""What a model turns into data, code enforces: boundaries, and the platforms of criteria."""

import pytest

from events.documents import Brief
from judge.rules.brief import parse_brief
from ops.reports.markdown import markdown
from ops.runs import status, steering
from ops.stack import wiring
from ops.testing import call
from tests.support.scripts import bash, dispatch, play, report, write

CHECK = "test -f a"
MAKES_A = [write("a"), report()]
CHINESE = "# 目标\n做一个文件。\n\n## 边界\n1. 不要修改 db/ 目录\n<!-- 备注 -->"


def goal(text="a exists", any_machine=None, **more):
    criterion = {"text": text, "check": CHECK, "any_machine": any_machine}
    return call("submit_goal", criteria=[criterion], **more)


def waives(reason, result="pass"):
    ruling = {"id": "c1", "result": result, "evidence": "`cat a`", "any_machine": reason}
    return [bash("cat a"), call("verdict", criteria=[ruling])]


async def test_work_that_crosses_a_boundary_is_handed_back_before_it_is_merged(world):
    world.files({"db/schema": "1\n"})
    script = play(
        planner=[goal(protect=["/db"]), goal(protect=["db/"])],
        lead=[dispatch("maker"), report()],
        maker=[
            bash("touch a b; echo 2 > db/schema"),
            report(),
            bash("git checkout db; rm b"),
            report(),
        ],
    )

    view = await world.run(script, clarify=True, brief=parse_brief(CHINESE), only=("a", "db"))

    first, _, handed_back, _ = world.requests("maker")
    assert CHINESE in first.opening and "Do not change db/" in first.opening
    assert "“Do not change db/” is crossed by db/schema" in handed_back.latest
    assert "“Only change a, db” is crossed by b" in handed_back.latest
    assert view.run.state == "achieved" and len(view.run.branch.merges) == 1


async def test_the_person_is_told_which_boundary_and_can_lift_it(world):
    script = play(subagent=[write("a"), report(), call("ask", question="May I?"), report()])
    view = await world.run(script, CHECK, solo=True, protect=("a",))
    assert "“Do not change a” is crossed by a" in status.status(view)["findings"][0]["text"]

    await steering.amend(world.session, view, unprotect=("a",))
    await steering.answer(world.session, view, "Yes")

    assert (await world.settle(view)).run.state == "achieved" and not status.status(view)[
        "findings"
    ]


@pytest.mark.parametrize("in_place", [False, True])
async def test_a_run_that_fails_on_a_boundary_names_it_and_the_file(world, in_place):
    script = play(subagent=[bash("touch a; mkdir lib; touch lib/x"), report()])
    task = "Make a. Do not change lib/ [b-1]"

    view = await world.run(
        script, CHECK, task=task, solo=True, in_place=in_place, flags={"rounds": 1}
    )

    assert view.run.state == "not_achieved"
    assert "“Do not change lib/” is crossed by lib/x" in status.reason(view)


@pytest.mark.parametrize(
    ("by_planner", "by_judge", "state"),
    [
        ("Only strings", None, "achieved"),
        (None, "Only strings", "achieved"),
        (None, None, "waiting"),
    ],
)
async def test_a_named_platform_is_needed_unless_it_is_waived(world, by_planner, by_judge, state):
    planner = [goal("能解析Windows路径", by_planner)]
    script = play(planner=planner, subagent=MAKES_A, judge=waives(by_judge))

    view = await world.run(script, clarify=True, brief=Brief("A file"), solo=True, unattended=True)

    assert view.run.state == state and bool(view.run.dialogue.assumptions) != bool(by_planner)
    assert ("platform waived: Only strings" in await markdown(view)) == (state == "achieved")


async def test_a_reason_with_anything_but_a_pass_waives_nothing(world):
    judge = waives("No: this needs a Mac", "unverifiable")
    script = play(planner=[goal("It runs on macOS")], subagent=MAKES_A, judge=judge)

    view = await world.run(script, clarify=True, brief=Brief("A file"), solo=True, unattended=True)

    assert view.run.state == "waiting"


async def test_without_a_planner_a_mention_is_left_to_the_judge(world):
    script = play(subagent=MAKES_A, judge=waives("Removing code needs no Windows"))

    view = await world.run(script, task="Remove the code that only runs on Windows", solo=True)

    assert view.run.state == "achieved" and not view.run.dialogue.questions
    assert "c1 names os:windows" in world.requests("judge")[0].opening


async def test_a_criterion_that_needs_two_systems_is_decided_on_each_and_reviewed_once(world):
    world.serve(play(planner=[goal("It runs on Linux and FreeBSD")], subagent=MAKES_A))
    await world.spawn("judge")
    await world.spawn("judge", wiring.run_judge, judge_offers=("os:freebsd",))

    view = await world.run(None, clarify=True, brief=Brief("A file"), solo=True)

    assert view.run.state == "achieved" and len(world.requests("judge")) == 1
    assert [each.needs for each in view.criteria] == [("os:linux",), ("os:freebsd",)]
    assert len({exam.opened.stream for exam in view.run.attempt.exams}) == 2
