"""A conflict goes back to the subagent that reports later."""

import asyncio

from events import vocabulary as v
from ops.archive.exporting import export
from ops.archive.importing import import_run
from ops.runs import steering
from ops.testing import call
from tests.support.machine import eventually
from tests.support.scripts import bash, dispatch, in_turn, play, report, write
from tests.support.world import World

LOOK = bash("git status --short; git show :2:list :3:list; head -1 list")
SEEN = 'AA list\napple\npear\n<<<<<<< the run\'s work from sub-1 ("apple")'


async def test_a_conflict_is_shown_until_it_is_resolved_also_after_a_rebuild(
    world, tmp_path, monkeypatch
):
    loop = asyncio.get_running_loop()  # The script runs in the stand-in's thread.

    async def report_after_apple(_):
        await eventually(lambda: view.run.branch.merges)
        return report()

    async def export_now():
        await view.refresh()
        await export(view, tmp_path / "run.zip")

    async def export_and_keep_both(_):
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(export_now(), loop))
        return bash("grep -v '^[<=>]' list > both && mv both list")

    until_refused = [
        [write("list", "pear\n"), bash("git status")],
        report_after_apple,
        LOOK,
        report(),
    ]
    script = play(
        lead=[[dispatch("apple"), dispatch("pear")], dispatch("Go on", agent="sub-2"), report()],
        apple=[write("list", "apple\n"), report()],
        pear=[*until_refused, *["I give up."] * 3, LOOK, export_and_keep_both, report()],
    )

    view = await world.start(script, "grep -q apple list && grep -q pear list")
    await world.settle(view)

    heard = [request.latest for request in world.requests("pear")]
    assert '- list, with the run\'s work from sub-1 ("apple")' in heard[2]
    assert SEEN in heard[3] and "still in: list" in heard[4] and SEEN in heard[8]
    assert "met a conflict, which you must resolve: list" in heard[7]
    assert world.result(view, "list") == "apple\npear\n"
    assert len(await world.events(view, v.Conflicted)) == 1
    assert len(view.run.branch.merges) == 2

    async with World(tmp_path / "elsewhere", monkeypatch) as there:
        imported = await import_run(there.session, tmp_path / "run.zip")
        there.serve(play(pear=[in_turn(LOOK, call("ask", question="So?"))], lead=[call("wait")]))
        for kind in ("coordinator", "worker"):
            await there.spawn(kind)
        await steering.resume(there.session, imported)
        await there.settle(imported)
        assert SEEN in there.requests("pear")[-1].latest


async def test_in_place_pieces_that_were_dispatched_together_build_on_each_other(world):
    script = play(
        lead=[[dispatch("apple"), dispatch("pear")], report()],
        apple=[write("list", "apple\n"), report()],
        pear=[bash("echo pear >> list"), report()],
    )

    view = await world.run(script, "grep -q pear list", in_place=True)

    assert view.run.state == "achieved" and world.result(view, "list") == "apple\npear\n"


async def test_a_deleted_file_is_asked_about_once_by_its_path_from_the_runs_directory(world):
    world.files({"app/list": "old\n"})
    world.project /= "app"
    script = play(
        lead=[[dispatch("apple"), dispatch("pear")], report()],
        apple=[bash("rm list"), report()],
        pear=[write("list", "pear\n"), report()],
    )

    view = await world.run(script, "grep -q pear list", flags={"parallel": "1"})

    _, _, conflict, asked = (request.latest for request in world.requests("pear"))
    assert "\n- list, with" in conflict and "app/" not in conflict
    assert "since the conflict: list." in asked and view.run.state == "achieved"
    assert "Merged: list (added)" in world.requests("lead")[-1].latest
