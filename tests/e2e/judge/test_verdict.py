"""Clarify, set the goal, work, judge; and the person, who stays reachable."""

import pytest

from events import vocabulary as v
from events.documents import Brief
from events.errors import InputError
from ops.reports import markdown as reports
from ops.runs import outcome, status, steering
from ops.stack import wiring
from ops.testing import call
from tests.support.machine import eventually
from tests.support.scripts import bash, dispatch, in_turn, play, report, verdict, write

CHECK = "test -f a"
MAKES_A = [write("a"), report()]


def brief(goal="A file named a", boundaries=()):
    return call(
        "submit_brief",
        goal=goal,
        acceptance=["It exists"],
        boundaries=boundaries,
        assumptions=["Any content"],
    )


def goal(*criteria, **more):
    return call("submit_goal", criteria=criteria or [{"text": "a exists", "check": CHECK}], **more)


async def answered(world, view, text):
    asked = status.status(view)["question"]
    await steering.answer(world.session, view, text)
    await world.settle(view)
    return asked


async def test_each_phase_starts_fresh_from_the_frozen_documents(world):
    script = play(
        clarifier=[
            [
                call("glance", command="echo private musing"),
                call("ask", question="Name?", options=["a", "b"]),
            ],
            brief("A file named b"),
            brief(),
        ],
        planner=[goal()],
        lead=[dispatch("maker"), report("Made it.", risks="Untried on Sundays")],
        maker=MAKES_A,
    )
    view = await world.run(script, clarify=True)

    assert (await answered(world, view, "1"))["options"] == ["a", "b"]
    assert "A file named b" in (await answered(world, view, "No, I said a"))["details"]
    assert "A file named a" in (await answered(world, view, "Yes"))["details"]

    assert view.run.state == "achieved"
    (planning, planning_again), leading = world.requests("planner"), world.requests("lead")[0]
    assert "A file named b" in planning.opening and "A file named a" in planning_again.latest
    assert "A file named a" in leading.opening and "A file named b" not in leading.opening
    for opening in (planning.opening, leading.opening):
        assert "Answered: a" in opening and "musing" not in opening
    written = await reports.markdown(view)
    assert all(
        part in written for part in ("**achieved**", "c1: pass", "Sundays", "a: +1 -0", "$0.")
    )


async def test_unattended_never_waits_and_records_what_it_assumed(world):
    script = play(
        clarifier=[call("ask", question="Which name?"), brief()], planner=[goal()], subagent=MAKES_A
    )

    view = await world.run(script, clarify=True, unattended=True, solo=True)

    assert view.run.state == "achieved" and not view.run.dialogue.questions
    assert status.status(view)["assumptions"] == [
        "Any content",
        "clarifier decided alone: Which name?",
    ]


async def test_the_clarifier_has_only_so_many_questions(world):
    world.settings("questions = 1")
    questions = [call("ask", question="One?"), call("ask", question="Two?")]
    script = play(clarifier=[*questions, brief()], planner=[goal()])
    view = await world.run(script, clarify=True)

    await answered(world, view, "Yes")

    assert "List the rest as assumptions" in world.api.requests[2].latest
    assert status.status(view)["question"]["topic"] == "confirm"


async def test_the_goal_is_in_proportion_and_boundaries_stay_boundaries(world):
    many = [{"text": f"Detail {n}"} for n in range(15)]
    few = [{"text": "a exists", "check": CHECK}, {"text": "The docs folder is not touched at all"}]
    script = play(planner=[goal(*many), goal(*few)], subagent=MAKES_A)
    written = Brief("A file", boundaries=("The docs folder is not touched",))

    view = await world.run(script, "test -s a", clarify=True, brief=written, solo=True)

    assert "out of proportion" in world.requests("planner")[1].latest
    assert [(each.id, each.check) for each in view.criteria] == [("c1", "test -s a"), ("c2", CHECK)]


async def test_a_check_is_kept_though_a_boundary_says_the_same(world):
    criteria = [{"text": "a exists", "check": CHECK}, {"text": "It builds", "check": "test ! -f a"}]
    script = play(planner=[goal(*criteria)], subagent=MAKES_A)
    written = Brief("A file", boundaries=("It builds",))

    view = await world.run(script, clarify=True, brief=written, solo=True, flags={"rounds": 1})

    assert status.reason(view) == "c2 failed after 1 round."


async def test_a_check_that_no_shell_could_run_is_refused(world):
    script = play(planner=[goal({"text": "a", "check": "ls\0"}), goal()], subagent=MAKES_A)

    view = await world.run(script, clarify=True, brief=Brief("A file"), solo=True)

    assert "NUL" in world.requests("planner")[1].latest and view.run.state == "achieved"


@pytest.mark.parametrize(
    ("criterion", "problem"),
    [
        ({"text": "It runs on macOS", "check": CHECK}, "os:macos"),
        ({"text": "It looks right", "needs": ["a person's eyes"]}, "person"),
        (
            {"text": "It deploys", "check": CHECK, "needs": ["no-such-deployer"]},
            "program:no-such-deployer",
        ),
        (
            {"text": "None runs", "check": "if no-such-pgrep x 2>&-; then exit 1; fi"},
            "Not found: no-such-pgrep",
        ),
    ],
)
async def test_what_no_judge_can_decide_goes_to_the_person_before_work_and_after(
    world, criterion, problem
):
    script = play(planner=[goal(criterion)], subagent=MAKES_A)
    view = await world.run(script, clarify=True, brief=Brief("A file"), solo=True)
    assert not world.requests("subagent")

    assert problem in (await answered(world, view, "yes"))["text"]

    assert (
        status.status(view)["question"]["topic"] == "verdict" and status.exit_status(view.run) == 3
    )
    await steering.accept(world.session, view)
    assert (view.run.state, outcome.criteria(view)[0]["result"]) == ("accepted", "unverifiable")


async def test_one_judge_agent_decides_all_and_sees_the_checks_that_another_exam_ran(world):
    routed = {"text": "It is tidy", "needs": ["program:sh"]}
    criteria = goal({"text": "a exists", "check": CHECK}, {"text": "It is short"}, routed)

    await world.run(
        play(planner=[criteria], subagent=MAKES_A), clarify=True, brief=Brief("A file"), solo=True
    )

    opening = world.requests("judge")[0].opening
    assert "<decided-elsewhere>\nc1 (pass) a exists" in opening and "decide: c2, c3." in opening


async def test_a_tool_that_the_task_is_to_make_is_not_reported_missing(world):
    script = play(
        subagent=[bash("mkdir bin; echo 'echo hi' > bin/greet; chmod +x bin/greet"), report()]
    )

    view = await world.run(script, "PATH=bin:$PATH greet", task="Write a greet command", solo=True)

    assert view.run.state == "achieved" and not view.run.dialogue.questions


async def test_a_criterion_is_routed_to_the_judge_that_offers_its_need(world):
    criteria = [
        {"text": "a exists", "check": CHECK},
        {"text": "It draws", "needs": ["permission:screen"]},
    ]
    world.serve(
        play(
            planner=[goal(*criteria)],
            subagent=MAKES_A,
            judge=[bash("cat a"), verdict("pass", "`cat a`", "c2")],
        )
    )
    await world.spawn("judge")
    await world.spawn("judge", wiring.run_judge, judge_offers=("permission:screen",))

    view = await world.run(None, clarify=True, brief=Brief("A file"), solo=True)

    streams = {exam.opened.criteria: exam.opened.stream for exam in view.run.attempt.exams}
    assert view.run.state == "achieved"
    assert streams["c1",] == "judge" != streams["c2",] == view.run.agents["judge"].start.stream


async def test_the_judge_gets_risks_and_changed_tests_but_no_conversation(world):
    world.files({"test_a.py": "assert 1\n"})
    script = play(
        lead=[["My private plan.", dispatch("maker secretly")], report("Trust me.")],
        maker=[
            write("test_a.py", "assert 2\n"),
            report("All fine.", risks=["Only tried on Linux"]),
        ],
        judge=[
            bash("echo scribble > test_a.py; cat README.md"),
            verdict("pass", "`cat README.md`"),
        ],
    )

    view = await world.run(script)

    opening = world.requests("judge")[0].opening
    assert (
        "Only tried on Linux" in opening
        and "+assert 2" in opening
        and view.run.branch.head in opening
    )
    assert not any(
        words in opening for words in ("private plan", "secretly", "Trust me", "All fine")
    )
    assert world.result(view, "test_a.py") == "assert 2\n"


async def test_a_change_to_tests_goes_to_the_person_with_the_diff_and_can_be_allowed(world):
    world.files({"tests/limit.sh": "test $(cat n) = 1\n", "n": "0\n"})
    script = play(subagent=[bash("echo 2 > n; sed -i 's/= 1/= 2/' tests/limit.sh"), report()])
    view = await world.run(script, "sh tests/limit.sh", solo=True)
    assert "+test $(cat n) = 2" in status.status(view)["question"]["details"]

    await steering.amend(world.session, view, may_change=["tests/limit.sh"])

    assert (await world.until(view, lambda run: run.ended)).run.state == "achieved"
    assert len(world.requests("subagent")) == 2


async def test_the_person_can_tell_the_judge_that_it_is_wrong(world):
    def judge(request):
        if "It is the file a" not in request.opening:
            return verdict("unverifiable", "I cannot find it.")
        return verdict("pass", "`cat a`") if request.turn else bash("cat a")

    view = await world.run(play(subagent=MAKES_A, judge=judge), solo=True)

    await answered(world, view, "It is the file a")

    assert view.run.state == "achieved" and len(world.requests("subagent")) == 2


async def test_a_question_holds_no_slot_survives_a_restart_and_others_work_on(world):
    world.serve(
        play(
            lead=[[dispatch("asker"), dispatch("maker")], report()],
            asker=[call("ask", question="May I?"), report("Told: yes")],
            maker=MAKES_A,
        )
    )
    worker = await world.spawn("worker", slots=1)
    view = await world.start(None, CHECK)
    await world.until(view, lambda run: run.branch.merges and run.dialogue.open)
    await worker.drain()
    await world.spawn("worker", slots=1)

    assert (await answered(world, view, "You may"))["agent"] == "sub-1"
    assert view.run.state == "achieved" and "You may" in world.requests("asker")[1].latest


async def test_say_reaches_a_waiting_lead_which_can_steer_stop_and_continue(world):
    forever = bash("sleep 600", background=True)
    script = play(
        lead=[
            [dispatch("slow one"), dispatch("needless one")],
            [dispatch("Stop.", agent="sub-2", stop=True), dispatch("Hurry up.", agent="sub-1")],
            dispatch("Also make a.", agent="sub-1"),
            report(),
        ],
        slow=[forever, call("wait"), report("Hurried."), write("a"), report()],
        needless=[forever, call("wait")],
    )
    view = await world.start(script, CHECK)
    await eventually(lambda: len(world.requests("subagent")) == 4)

    await steering.say(world.session, view, "Drop the second piece")
    await world.settle(view)

    lead = world.requests("lead")
    assert "Drop the second piece" in lead[1].latest
    assert "sub-2 stopped" in lead[2].latest and "Hurried." in lead[2].latest
    assert "Hurry up." in world.requests("slow")[2].latest
    assert view.run.state == "achieved"


async def test_wait_returns_a_background_report_that_came_before_it_was_called(world):
    async def once_both_have_ended(_):
        await eventually(lambda: view.run.dispatches.all[1:] and not view.run.dispatches.open)
        return call("wait")

    both = [dispatch("maker", background=True), dispatch("idler", background=True)]
    script = play(
        lead=[both, once_both_have_ended, call("wait"), report()], maker=MAKES_A, idler=[report()]
    )
    view = await world.start(script, CHECK)
    await world.settle(view)

    waits = [request.results[0] for request in world.requests("lead")[2:4]]
    assert not any(each.is_error for each in waits) and view.run.state == "achieved"


async def test_say_can_steer_one_subagent(world):
    script = play(
        lead=[dispatch("slow"), report()],
        slow=[bash("sleep 600", background=True), call("wait"), *MAKES_A],
    )
    view = await world.start(script, CHECK)
    await eventually(lambda: len(world.requests("slow")) == 2)

    with pytest.raises(InputError, match="At work: lead, sub-1"):
        await steering.say(world.session, view, "Hello", "sub-9")
    await steering.say(world.session, view, "Never mind that", "sub-1")
    await world.settle(view)

    assert "Never mind that" in world.requests("slow")[2].latest


async def test_an_amendment_is_a_new_version_that_the_lead_and_the_judge_get(world):
    script = play(
        lead=[call("ask", question="Is the check right?"), dispatch("maker"), report()],
        maker=MAKES_A,
        judge=[bash("cat a"), verdict("pass", "`cat a`", "c4")],
    )
    view = await world.run(script, "test -f typo")

    await steering.amend(
        world.session, view, drop=["c1"], checks=[CHECK], criteria=["It says made"]
    )
    await answered(world, view, "Mended")

    assert view.run.state == "achieved" and len(await world.events(view, v.GoalFrozen)) == 2
    assert [criterion.id for criterion in view.criteria] == ["c3", "c4"]
    assert "c4: It says made" in world.requests("lead")[1].latest
    assert "c4: It says made" in world.requests("judge")[0].opening


async def test_a_follow_up_wakes_the_same_lead_and_is_judged_too(world):
    script = play(
        lead=[dispatch("maker"), report(), dispatch("second"), report()],
        maker=[write("$PERENNIAL_WORKBENCH/tool.sh", "# Helps\n"), *MAKES_A],
        second=[write("b"), report()],
        judge=[bash("cat b"), verdict("pass", "`cat b`", "c3")],
    )
    view = await world.run(script, CHECK)

    await steering.resume(world.session, view, "Now add b")
    await world.settle(view)

    assert [(c["text"], c["result"]) for c in outcome.criteria(view)][1:] == [("Now add b", "pass")]
    assert "Now add b" in world.requests("lead")[2].latest
    assert "tool.sh: Helps" in world.requests("second")[0].opening


async def test_bytes_that_are_no_text_are_refused_in_a_check_and_replaced_in_words(world):
    view = await world.run(play(subagent=MAKES_A), CHECK, solo=True)

    with pytest.raises(InputError, match="not valid UTF-8"):
        await steering.amend(world.session, view, checks=["ls \udcff"])
    with pytest.raises(InputError, match="not valid UTF-8"):
        await world.start(None, may_change=("caf\udce9",))
    await steering.resume(world.session, view, "Add a caf\udce9")

    assert view.criteria[-1].text == "Add a caf\N{REPLACEMENT CHARACTER}"


async def test_a_clarifier_that_never_submits_fails_the_run(world):
    view = await world.run(play(clarifier=in_turn("Hm.")), clarify=True)

    assert (view.run.state, status.reason(view)) == ("failed", "clarifier gave no brief.")
