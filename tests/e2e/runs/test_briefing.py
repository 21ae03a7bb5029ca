"""What an agent is told, and when."""

import re

from coordinator.requests import messages
from events import vocabulary as v
from ops.runs import steering
from ops.testing import HttpError, call
from tests.support.scripts import bash, dispatch, in_turn, play, report, write

CHECK = "test -f a"


async def test_a_subagent_starts_with_its_brief_then_the_job_the_notes_and_the_situation(world):
    script = play(
        lead=[[call("note", text="We use tabs."), dispatch("one")], dispatch("two goes"), report()],
        one=[call("note", text="Tests need make."), report()],
        two=[write("a"), report()],
    )

    await world.run(script, CHECK, task="Paint the shed")

    request = world.requests("two")[0]
    parts = ["two goes", "Paint the shed", CHECK, "We use tabs.", "sub-1: Tests need make."]
    parts += [f"Today is {world.today}", "Commands run on", "round 1 of 3"]
    assert re.search(".*".join(map(re.escape, [*parts, "of $50.00"])), request.opening, re.DOTALL)
    assert "Today is" not in request.system


async def test_a_long_task_is_cut_short_for_a_subagent_and_can_be_read_whole(world):
    def find(request):
        return call("read", path=re.search(r"blob:\w+", request.opening)[0], find="kumquat")

    script = play(lead=[dispatch("one"), report()], one=[find, write("a"), report()])

    await world.run(
        script, CHECK, task="\n".join(["Do this."] * 4000 + ["kumquat"] + ["And"] * 9000)
    )

    first, second, _ = world.requests("one")
    assert "kumquat" not in first.opening and "kumquat" in second.latest


async def test_after_a_handoff_an_agent_knows_its_files_and_its_commands(world):
    first = [write("a"), bash("sleep 600 # server", background=True)]
    turns = in_turn(first, call("handoff", summary="Go on."), report())

    await world.run(play(subagent=turns), CHECK, solo=True)

    opening = world.requests("subagent")[-1].opening
    assert "not yet merged: a (added)" in opening and ": sleep 600 # server" in opening


async def test_a_continued_subagent_is_told_what_changed_under_it(world):
    script = play(
        lead=[dispatch("one"), dispatch("two"), dispatch("More.", agent="sub-1"), report()],
        one=[write("a"), report()],
        two=[write("b"), report()],
    )

    await world.run(script, CHECK)

    assert "Others have changed: b (added)\n" in world.requests("one")[-1].latest


async def test_a_lead_gets_every_report_over_as_many_generations_as_that_takes(world):
    world.settings("[roles.lead]\nceiling = 9000")
    pieces = [dispatch(f"piece {number}", background=True) for number in range(24)]
    first = in_turn([*pieces, call("ask", question="Ready?")], None)

    def lead(request):
        due = "<handoff-due>" in request.latest
        return first(request) or (call("handoff", summary="Go on.") if due else report())

    def piece(request):
        return [write("a"), report(f"zebra{request.opening.split()[1]}! " + "word " * 380)]

    view = await world.run(play(lead=lead, piece=piece), CHECK, flags={"review": "false"})
    await world.until(view, lambda run: not run.dispatches.open)
    await steering.answer(world.session, view, "Yes")
    await world.settle(view)

    seen = "".join(request.latest for request in world.requests("lead"))
    in_full = re.findall(r"zebra(\d+)! (?:word ){370}", seen)
    assert sorted(map(int, in_full)) == list(range(24))
    assert view.run.state == "achieved" and view.run.agents["lead"].generations > 2


async def test_a_message_that_no_reply_followed_is_delivered_again_after_a_restart(world):
    refused = [HttpError(400, "Could not process image")] * 2
    turns = in_turn(call("ask", question="Ready?"), *refused, write("a"), report())
    view = await world.run(play(subagent=turns), CHECK, solo=True)

    for text in ("Use tabs", "Use spaces", "Use tabs"):
        await steering.say(world.session, view, text)
    await steering.answer(world.session, view, "Yes")
    await world.settle(view)

    again = world.api.requests[3]
    said = re.findall(r"(?<!- )Use (tabs|spaces)", again.text)  # The goal lists them too.
    assert again.turn == 0 and said == ["spaces", "tabs"]


async def test_the_persons_words_cannot_fill_a_context_and_all_can_be_recalled(world):
    world.settings("[roles.lead]\nceiling = 16000")
    first = in_turn(dispatch("one"), call("ask", question="Ready?"), None)

    def lead(request):
        if "<handoff-due>" in request.latest:
            return call("handoff", summary="Go on.")
        return first(request) or [call("recall", query="wish3x"), report()]

    view = await world.run(
        play(lead=lead, one=[write("a"), report()]), CHECK, flags={"review": "false"}
    )
    for number in range(150):
        await view.change(lambda _, n=number: messages.message(f"wish{n}x " + "word " * 120))
    await steering.answer(world.session, view, "Yes")
    await world.settle(view)

    requests = world.requests("lead")
    seen = "".join(request.latest for request in requests)
    assert view.run.state == "achieved" and all(f"wish{n}x" in seen for n in range(150))
    assert "older messages are left out" in requests[-1].opening
    recalled = [each for each in await world.events(view, v.ToolFinished) if each.tool == "recall"]
    assert b"wish3x" in view.blobs.get(recalled[-1].result)


async def test_a_continued_subagent_gets_the_words_that_it_missed_once(world):
    again = dispatch("More.", agent="sub-1")
    script = play(
        lead=[dispatch("one"), again, call("ask", question="Colour?"), again, again, report()],
        one=[write("a"), report()],
    )
    view = await world.run(script, CHECK)

    await steering.answer(world.session, view, "Mauve")
    await world.settle(view)

    *_, second, third = world.requests("one")
    assert "Asked: Colour?\nAnswered: Mauve" in second.latest and "Mauve" not in third.latest


async def test_after_a_follow_up_the_lead_and_a_continued_subagent_get_the_new_goal_once(world):
    script = play(
        lead=[dispatch("one"), report(), dispatch("More.", agent="sub-1"), report()],
        one=[write("a"), report()],
    )
    view = await world.run(script, CHECK)

    await steering.resume(world.session, view, "Paint it")
    await world.settle(view)

    lead, subagent = world.requests("lead")[2].latest, world.requests("one")[2].latest
    assert lead.count("<goal>") == subagent.count("<goal>") == 1 and ": Paint it" in subagent
    assert "At the last verdict these held: c1." in lead


async def test_an_amendment_says_what_it_changed(world):
    turns = [call("ask", question="Ready?"), write("a"), report()]
    view = await world.run(play(subagent=turns), CHECK, "test -f b", solo=True)

    await steering.amend(world.session, view, checks=("test -f ./a",), drop=("c2",))
    await steering.answer(world.session, view, "Yes")
    await world.settle(view)

    assert "changed the goal. Added: c4. Dropped: c2." in world.requests("subagent")[1].latest


async def test_a_lead_knows_the_folder_runs_checks_by_id_and_reads_what_a_glance_made(world):
    world.files({"src/deep/x.py": ""})
    made = call("glance", command="echo picture > $TMPDIR/shot; echo spoiled > src/deep/x.py")
    reads = [call("read", path="src/deep/x.py"), call("read", path="${TMPDIR}/shot")]
    looks = [call("glance", command="c1"), call("glance", command="cat $TMPDIR/shot")]
    turns = [made, reads, looks, dispatch("one"), looks[0], report()]
    script = play(lead=turns, one=[write("a"), report()])

    await world.run(script, f"echo the real $((1+1)); {CHECK} # {'long ' * 20}")

    opening, _, read, looked = world.requests("lead")[:4]
    assert re.search("folder holds: .*src/\n", opening.opening) and "`c1`" in opening.opening
    assert "picture" in read.latest and "spoiled" not in read.latest
    assert "the real 2" in looked.latest and "picture" not in looked.latest
    assert "[The check exited 0.]" in world.requests("lead")[-1].latest


async def test_a_failed_round_says_where_each_criterion_stands(world):
    script = play(subagent=[write("a"), report(), write("b"), report()])

    await world.run(script, CHECK, "echo lacking; test -f b", solo=True)

    told = world.requests("subagent")[2].latest
    assert "These hold: c1.\n\nc2 (fail)" in told and "Its check exited 1\nlacking\n</" in told


async def test_a_handoff_marks_finished_instructions_and_an_agent_may_finish_instead(world):
    world.settings("[roles.subagent]\nceiling = 6000")
    script = play(
        lead=[dispatch("one"), dispatch("More.", agent="sub-1"), report()],
        one=in_turn(
            [write("a", "word " * 3200)], report(), call("handoff", summary="On."), report()
        ),
    )

    view = await world.run(script, CHECK)

    _, due, _, fresh = world.requests("one")
    assert "at most 1,500 characters" in due.latest and view.run.state == "achieved"
    assert "You have reported on that" in fresh.opening


async def test_a_reader_that_did_not_report_is_told_that_it_sees_the_merged_work(world):
    world.settings('[roles.subagent]\ntools = ["read", "handoff", "report"]\nwrites = "nothing"')
    script = play(
        lead=[dispatch("one"), dispatch("More.", agent="sub-1"), report()],
        one=[call("read", path="README.md"), *["I give up."] * 3, report()],
    )

    await world.run(script, "true")

    assert "with all that was merged" in world.requests("one")[-1].latest
