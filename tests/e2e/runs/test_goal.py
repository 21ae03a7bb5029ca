"""A plan with milestones, and a goal that is corrected from inside the run."""

import pytest

from events import vocabulary as v
from events.documents import Brief
from ops.cli.terminal import lines
from ops.runs import status, steering
from ops.runs.syncing import sync
from ops.testing import call
from tests.support.scripts import dispatch, in_turn, play, report, verdict, write

BRIEF = call("submit_brief", goal="Two files", acceptance=[], boundaries=[], assumptions=[])
PROPOSE = call(
    "propose", reason="It has a typo.", drop=["c1"], criteria=[{"text": "a", "check": "test -f a"}]
)


def plan(*criteria, **more):
    return call("submit_goal", criteria=criteria, **more)


def exists(name, milestone=None):
    return {"text": f"{name} exists", "check": f"test -f {name}", "milestone": milestone}


def makes(name, **more):
    return [[write(name, f"All of {name}\n"), report(**more)]]


def states(view):
    return [(each["title"], each["state"]) for each in status.status(view)["milestones"]]


async def test_milestones_are_confirmed_once_then_worked_reviewed_and_published_in_turn(world):
    settled = call("verdict", settled=[{"risk": "r2", "by": "I ran it"}, {"risk": "r9", "by": "?"}])
    script = play(
        clarifier=[BRIEF],
        planner=[plan(exists("a", "First"), exists("b", "Second"), protect=["README.md"])],
        lead=[dispatch("A"), report(), call("ask", question="On?"), dispatch("B"), report()],
        A=makes("a", risks="The check was not run.", settled_by="c1"),
        B=makes("b", risks=["The suite was not run.", "It may be slow."]),
        judge=in_turn(call("verdict"), settled),
    )
    view = await world.run(script, clarify=True)
    details = status.status(view)["question"]["details"]
    for expected in ("Two files", "Milestone 2: Second", "check: test -f b", "README.md"):
        assert expected in details
    assert states(view) == [("First", "pending"), ("Second", "pending")]

    await steering.answer(world.session, view, "yes")
    await world.settle(view)
    assert states(view) == [("First", "achieved"), ("Second", "working")]
    assert "The next is “Second”" in world.requests("lead")[2].latest
    assert (await world.events(view, v.Published))[0].commit == view.run.branch.head

    await steering.answer(world.session, view, "Yes")
    shown = status.status(await world.settle(view))
    first, second = (request.opening for request in world.requests("judge"))
    assert "+All of a" in first and "on the milestone “First”" in first
    assert "+All of b" in second and "+All of a" not in second
    assert shown["state"] == "achieved" and shown["risks"] == ["It may be slow."]
    assert [each["milestone"] for each in shown["criteria"]] == ["First", "Second"]
    costs = [each["usage"]["cost_usd"] for each in shown["milestones"]]
    assert all(costs) and sum(costs) == pytest.approx(shown["usage"]["cost_usd"])

    world.files({"theirs": "Later, on main.\n"})
    await sync(world.session, view)
    assert states(await world.settle(view)) == [("First", "achieved"), ("Second", "achieved")]
    assert (view.run.state, status.status(view)["usage"]) == ("achieved", shown["usage"])


async def test_plan_only_shows_the_plan_and_a_follow_up_replaces_what_it_contradicts(world):
    gone = {"text": "a is gone", "check": "test ! -f a"}
    script = play(
        clarifier=[BRIEF],
        planner=[plan(exists("a")), plan(gone)],
        lead=[dispatch("A"), report(), dispatch("remover"), report()],
        A=makes("a"),
        remover=[[call("bash", command="rm a; echo Gone for good > b"), report()]],
        judge=in_turn(call("verdict"), verdict("pass", 'b has "Gone for good"', "c3")),
    )
    view = await world.run(script, clarify=True, plan_only=True)
    assert view.run.paused and not world.requests("lead")
    assert "check: test -f a\n\nBefore any work: c1 fail." in lines.overview(view, agents=False)
    await steering.resume(world.session, view)
    await world.settle(view)

    await steering.resume(world.session, view, "There should be no a after all")
    question = status.status(await world.settle(view))["question"]
    assert "Drop:\n- c1: a exists" in question["text"] and "test ! -f a" in question["text"]

    await steering.answer(world.session, view, "Yes, drop that")
    shown = status.status(await world.settle(view))
    assert shown["state"] == "achieved"
    assert [each["by"] for each in shown["criteria"]] == ["judge", "check"]
    assert shown["criteria"][1]["text"] == "a is gone"


async def test_the_person_is_told_if_an_amended_brief_gets_no_new_plan(world):
    script = play(
        clarifier=[BRIEF], planner=[plan(exists("a")), "No."], lead=[call("ask", question="?")]
    )
    view = await world.run(script, clarify=True, plan_only=True)

    await steering.amend(world.session, view, brief=Brief("Make b"))
    await steering.resume(world.session, view)
    await world.until(view, lambda run: not run.documents.needs_plan)

    assert "no new plan" in status.status(view)["notices"][0]


async def test_a_proposal_is_one_answer(world):
    view = await world.run(play(lead=[PROPOSE, dispatch("A"), report()], A=makes("a")), "test -f A")

    await steering.answer(world.session, view, "yes")

    assert (await world.settle(view)).run.state == "achieved"
    assert "Added: c3. Dropped: c1." in world.requests("lead")[1].latest


@pytest.mark.parametrize("alone", [{"unattended": True}, {"flags": {"ask_timeout": "0.005"}}])
async def test_without_an_answer_a_question_is_assumed_and_a_proposal_changes_nothing(world, alone):
    world.settings("rounds = 1")
    script = play(lead=[call("ask", question="Tabs?"), PROPOSE, report()])
    view = await world.start(script, "test -f A", **alone)

    shown = status.status(await world.until(view, lambda run: run.ended))

    question, proposal = shown["assumptions"]
    assert "Tabs?" in question and "It has a typo." in proposal
    assert (shown["state"], shown["criteria"][0]["check"]) == ("not_achieved", "test -f A")


async def test_what_the_person_asks_for_in_a_message_is_judged(world):
    script = play(
        lead=[call("ask", question="Well?"), dispatch("A"), report(), dispatch("B"), report()],
        A=makes("a"),
        B=makes("b"),
        judge=in_turn(verdict("fail", "There is no b.", "c3"), call("verdict")),
    )
    view = await world.run(script, "test -f a")

    await steering.say(world.session, view, "Make b too")
    await steering.answer(world.session, view, "Go on")

    *_, judged = status.status(await world.settle(view))["criteria"]
    assert "There is no b." in world.requests("lead")[3].latest
    assert "Make b too" in judged["text"] and (judged["result"], judged["by"]) == ("pass", "judge")


async def test_a_one_line_fix_takes_six_requests(world):
    script = play(
        clarifier=[BRIEF],
        planner=[plan({"text": "a exists", "check": "test -f a"})],
        lead=[dispatch("A"), report()],
        A=makes("a"),
    )
    view = await world.run(script, clarify=True)

    await steering.answer(world.session, view, "yes")

    assert (await world.settle(view)).run.state == "achieved"
    roles = [request.role for request in world.api.requests]
    assert roles == ["clarifier", "planner", "lead", "subagent", "lead", "judge"]
