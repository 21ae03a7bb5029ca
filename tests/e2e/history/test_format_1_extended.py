"""What was added to format 1 after release 0.1 still opens, and its runs go on."""

import json
from pathlib import Path

import pytest

from events import vocabulary as v
from ops.archive.importing import import_run
from ops.reports import html
from ops.reports.markdown import markdown
from ops.runs import status, steering, work
from tests.e2e.history.support import FIXTURES, cached_part, restored_at
from tests.support.machine import git
from tests.support.scripts import bash, dispatch, play, report, verdict, write
from tests.support.world import World

FOLDER = FIXTURES / "format-1-extended"
NEUTRAL = Path("/tmp/perennial-extended")  # Its runs name this path.
NEWER_EVENTS = {
    *(v.MilestoneEnded, v.CheckRan, v.CriterionHeld, v.Regressed, v.HeadChecked, v.Published),
    *(v.Reviewed, v.Attached, v.HandedBack, v.WorkListed, v.Checkpointed, v.WorkbenchChanged),
    *(v.Synced, v.SyncConflicted, v.IssueTaken, v.Heard, v.PullRequested),
}


@pytest.fixture
def restored():
    with restored_at(NEUTRAL, FOLDER / "killed.tar.gz"):
        yield NEUTRAL


async def assert_is_the_finished_run(world, view):
    shown = status.status(view)
    assert set(map(type, await world.events(view, v.Event))) >= NEWER_EVENTS
    assert (shown["state"], shown["result"]) == ("achieved", "Both are in.")
    assert [(each["id"], each["result"], each["hidden"]) for each in shown["criteria"]] == [
        ("c1", "pass", True),
        ("c2", "pass", False),
        ("c5", "pass", False),
    ]
    assert [(each["kind"], each["milestone"], len(each["pieces"])) for each in shown["parts"]] == [
        ("task", "First", 1),
        ("task", "Second", 2),
        ("sync", None, 1),
    ]
    assert [each["text"] for each in shown["findings"]] == ["It could be shorter."]
    assert [(each["path"], each["standing"]) for each in shown["changed_tests"]] == [
        ("test_a.sh", "foreseen")
    ]
    assert shown["risks"] == ["It may be slow."] and shown["pull_request"].endswith("/pull/2")
    said, script, noted = shown["handover"]
    assert (said, noted) == ("b is made from a.", "Noted by lead: Plain text.")
    assert "list.sh: Lists the files" in script
    assert b"-theirs\n+ours and theirs" in await work.diff(view)
    await html.write(view)  # It reads every attachment, and analyzes the whole log.
    assert "a: +1 -0" in view.files.markdown_report.read_text()


async def test_an_exported_run_opens_and_takes_a_follow_up(world):
    lead = [*[None] * 6, dispatch("Add g"), report()]  # None stands for a turn that is stored.
    judge = [verdict("pass", "The diff has `diff --git`", "c6")]
    planner = [None, report()]
    world.serve(play(planner=planner, lead=lead, Add=[[write("g"), report()]], judge=judge))
    view = await import_run(world.session, FOLDER / "run.zip")
    await assert_is_the_finished_run(world, view)
    for kind in ("coordinator", "worker", "judge"):
        await world.spawn(kind)

    await steering.resume(world.session, view, "Add g")

    assert (await world.settle(view)).run.state == "achieved", status.status(view)["reason"]
    assert world.result(view, "g") == "made\n"


async def test_a_home_opens_and_its_killed_and_queued_runs_finish(restored, monkeypatch):
    sent = json.loads((restored / "requests.json").read_text())
    script = play(
        lead=lambda r: dispatch("last piece") if r.turn == 0 else report(),
        slow=[None, None, bash("cat c d e"), report()],
        last=[[write("f"), report()]],
    )
    async with World(restored, monkeypatch) as world:
        finished, killed, queued = [
            await world.session.find(run) for run in await world.session.log.runs()
        ]
        await assert_is_the_finished_run(world, finished)
        assert [each["state"] for each in status.status(killed)["milestones"]] == [
            "achieved",
            "working",
        ]
        assert (killed.run.state, queued.run.waits_for) == ("running", killed.run.id)
        assert "Milestone “Second”: running" in await markdown(killed)
        assert "The task: waiting, $0.00, 0 pieces" in await markdown(queued)

        world.serve(script)
        world.setenv(PERENNIAL_LEASE_SECONDS=1)
        for kind in ("coordinator", "worker", "judge"):
            await world.expire_claims(kind)  # This machine's clock may be behind the fixture's.
            await world.spawn(kind)

        for view in (killed, queued):
            assert (await world.settle(view)).run.state == "achieved"
        assert git(world.project, "show", f"{queued.spec.branch}:e") == "shell"
        for part, added in (("lead", ["assistant", "user"]), ("slow", [])):
            first = next(each for each in world.requests(part) if each.body["max_tokens"])
            before, after = cached_part(sent[part]), cached_part(first.body)
            turns = [role for role, _ in after[len(before) :] if role != "system"]
            assert (after[: len(before)], turns) == (before, added)
            assert f"Today is {world.today}" in world.requests(part)[1].text
        assert world.requests("slow")[1].results[0].text == "made\nwritten\nshell"
        assert world.api.rejections == []
