"""Workflows are data: the shipped examples, and a person's own."""

import re

import pytest

from events.errors import InputError
from ops.runs import status, steering
from ops.testing import call
from tests.support.scripts import bash, dispatch, in_turn, play, report, write


async def test_fix_starts_each_round_fresh_from_the_failure(world):
    turns = in_turn([write("n", "1\n"), report()], [write("n", "2\n"), report()])

    view = await world.run(
        play(subagent=turns), "cat n; grep -q 2 n", clarify=True, flags={"workflow": "fix"}
    )

    second = world.api.requests[1]
    assert view.run.state == "achieved"
    assert second.turn == 0 and "exited 1\n1" in second.opening


async def test_review_changes_nothing_and_passes_findings_from_step_to_step(world):
    def reviewer(request):
        if "From the step find" in request.opening:
            return report("One finding holds.", details=re.search("line 3.*", request.opening)[0])
        return (
            report("One finding.", details="line 3 is wrong")
            if request.turn
            else bash("touch probe")
        )

    view = await world.run(play(subagent=reviewer), clarify=True, flags={"workflow": "review"})

    assert view.run.branch.head == view.run.branch.base and "nothing was checked" in status.reason(
        view
    )
    assert status.result(view) == "One finding holds.\n\nline 3 is wrong"


async def test_sweep_changes_many_packages_side_by_side(world):
    names = [f"pkg{n}" for n in range(6)]
    world.files({f"{name}/log": "old\n" for name in names})

    def lead(request):
        return (
            report()
            if request.turn
            else [dispatch(each) for each in re.findall(r"pkg\d", request.opening)]
        )

    def others(request):
        if "write" not in request.tools:
            return report("\n".join(names))
        return [write(f"{request.opening.split()[0]}/log", "new\n"), report()]

    view = await world.run(
        play(lead=lead, subagent=others), "! grep -r old pkg*", flags={"workflow": "sweep"}
    )

    assert (view.run.state, len(view.run.branch.merges)) == ("achieved", 6)


OWN = """
workflow = "docs"
[roles.writer]
based_on = "subagent"
prompt = "You write docs."
only = ["docs"]
[[workflows.docs.steps]]
name = "migrate"
role = "subagent"
when = "test -d old"
[[workflows.docs.steps]]
name = "write"
role = "writer"
gate = "cat docs/index; grep -q good docs/index"
retries = 1
"""


async def test_own_roles_conditions_gates_and_retries_and_a_later_edit_changes_nothing(world):
    world.settings(OWN)
    turns = [
        call("ask", question="Go?"),
        write("README.md"),
        write("docs/index", "bad\n"),
        report(),
    ]
    view = await world.run(play(subagent=[*turns, write("docs/index", "good\n"), report()]))

    world.settings(OWN.replace("grep -q good", "false").replace("You write", "You burn"))
    world.configure()
    await steering.pause(view)
    await steering.answer(world.session, view, "Go")
    await steering.resume(world.session, view)
    await world.settle(view)

    requests = world.api.requests
    assert [(attempt.step, attempt.result) for attempt in view.run.attempts] == [
        ("migrate", "skipped"),
        ("write", "failed"),
        ("write", "done"),
    ]
    assert {request.system for request in requests} == {"You write docs."}
    assert "read-only" in requests[2].latest and "exited 1\nbad" in requests[4].latest


def workflow_of(*steps):
    return f'workflow = "own"\nworkflows.own.steps = [{", ".join(f"{{{s}}}" for s in steps)}]'


WORK = 'name = "work", role = "subagent"'
VERDICT = 'name = "verdict", exam = "verdict", back_to = "work"'


async def test_a_verdict_with_no_role_leaves_what_has_no_check_to_the_person(world):
    world.settings(workflow_of(WORK, VERDICT))

    view = await world.run(play(subagent=[write("a"), report()]))

    assert status.status(view)["question"]["topic"] == "verdict"


async def test_a_continued_step_gets_its_inputs_anew(world):
    second = 'name = "read", role = "subagent", inputs = ["work"], instructions = "Read it"'
    world.settings(workflow_of(WORK, f'{second}, gate = "false", retries = 1, back_to = "work"'))

    await world.run(play(subagent=lambda request: report(f"Draft {request.turn + 1}")))

    assert "From the step work:\nDraft 2" in world.api.requests[-1].latest


async def test_words_that_come_during_the_last_gate_are_heard(world):
    world.settings(workflow_of(f'{WORK}, gate = "true"'))
    world.serve(play(subagent=[report()]))
    await (await world.spawn("judge")).drain()
    view = await world.start()
    await world.until(view, lambda run: run.exams)

    await steering.say(world.session, view, "One more thing")
    await world.spawn("judge")
    await world.settle(view)

    assert "One more thing" in world.api.requests[-1].latest and view.run.state == "achieved"


async def test_a_mistake_in_a_workflow_is_named_before_the_run(world):
    world.settings(OWN.replace('role = "writer"', 'role = "writter"'))

    with pytest.raises(InputError, match="Did you mean 'writer'"):
        await world.start(play())

    assert await world.session.log.runs() == []
