"""Checks follow the head of a real branch, and the lead hears of what changes."""

import itertools

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from coordinator import following
from events import vocabulary as v
from ops.cli.terminal import event_lines, lines
from ops.runs import status, steering, work
from ops.testing import call
from tests.support.machine import eventually, git
from tests.support.scripts import dispatch, play, report, write

SUITE = "for each in test_*.py; do python3 -B $each || exit 1; done"
PROJECT = {"calc.py": "def add(a, b):\n    return a + b\n", "test_calc.py": "import calc\n"}
MADE = "test -f made"


async def printed(world, view):
    entries = await world.session.log.read(view.run.id)
    return "\n".join(filter(None, (event_lines.notable(view, each) for each in entries)))


async def test_the_lead_is_told_which_piece_broke_what_and_continues_its_subagent(world):
    async def after_the_rename(_):
        await eventually(lambda: view.run.branch.merges)
        return [write("test_add.py", "from calc import add\n"), report()]

    world.files(PROJECT)
    script = play(
        lead=[[dispatch("rename"), dispatch("tester")], dispatch("Mend", agent="sub-2"), report()],
        rename=[[write("calc.py", "def plus(a, b):\n    return a + b\n"), write("made"), report()]],
        tester=[after_the_rename, [write("test_add.py", "from calc import plus\n"), report()]],
    )
    view = await world.start(script, SUITE, MADE)
    await world.settle(view)

    _, broken, mended = (request.latest for request in world.requests("lead"))
    assert "c2 now holds." in broken and "c1 broke when sub-2 (“tester”) was merged" in broken
    assert "while it worked: sub-1 (“rename”)" in broken and "cannot import name 'add'" in broken
    assert "c1 now holds." in mended and "c2" not in mended
    assert view.run.state == "achieved" and not view.run.failures("verdict")
    assert view.run.verdict.exams[0].runs == [], "It reuses the results for its commit."
    assert "c1 broke when sub-2 (tester) merged. ImportError" in await printed(world, view)


async def test_a_run_that_fails_says_why_and_what_is_left_and_its_good_part_can_be_taken(world):
    world.files(PROJECT)
    remains = call("todo", items=["Mend calc", " "])
    script = play(
        lead=[dispatch("maker"), [remains, dispatch("breaker")], report()],
        maker=[[write("made"), report()]],
        breaker=[[write("calc.py", "raise ValueError('no calc')\n"), report()]],
    )

    view = await world.run(script, SUITE, MADE, flags={"rounds": "2"})

    shown, overview = status.status(view), lines.overview(view, agents=False)
    assert "Round 1 of 2: c1 failed.\n  c1: ValueError: no calc" in await printed(world, view)
    assert shown["last_good"] == view.run.branch.merges[0].commit
    for expected in ("broken by sub-2", "Proved: c2. Left: c1.", "to do: Mend calc", "--last-good"):
        assert expected in overview
    taken = await work.apply(view, work.require_last_good(view))
    assert [change.path for change in taken] == ["made"]
    assert [change.path for change in await work.apply(view)] == ["calc.py"]


@pytest.mark.parametrize("solo", [False, True])
async def test_a_flaky_check_blames_nobody_and_is_not_tried_until_it_passes(world, solo):
    statuses = itertools.chain([200, 500, 500], itertools.repeat(200))

    async def answer(_):
        return web.Response(status=next(statuses))

    world.settings("private_loopback = false")
    maker = [[write("made"), report()]]
    lead = [dispatch("maker"), dispatch("reader"), report()]
    script = play(lead=lead, maker=maker, reader=[report()], subagent=maker)
    async with RawTestServer(answer) as server:
        fetch = f"python3 -c 'import urllib.request as r; r.urlopen(\"{server.make_url('/')}\")'"
        view = await world.run(script, fetch, MADE, solo=solo)

    flaky, _ = status.status(view)["criteria"]
    assert (flaky["result"], flaky["flaky"]) == ("unverifiable", True)
    # Alone, an agent's first verdict sees two failures, and only its second sees the pass.
    assert view.run.dialogue.asks_about_verdict and len(view.run.failures("verdict")) == solo
    assert await world.events(view, v.Regressed) == []


async def test_a_check_that_hangs_is_cut_short_and_blames_its_piece(world, monkeypatch):
    monkeypatch.setattr(
        "judge.work.short_limit", lambda history: 1 if len(history.runs) == 1 else 60
    )
    monkeypatch.setattr(following, "FAILURES_TO_BLAME", 1)
    world.files({"check": "true\n"})
    script = play(
        lead=[dispatch("hang"), call("ask", question="Now what?")],
        hang=[[write("check", "sleep 600\n"), report()]],
    )

    await world.run(script, "sh check")

    told = world.requests("lead")[1].latest
    assert "c1 broke when sub-1" in told and "did not finish" in told


async def test_the_test_of_a_mended_hang_does_not_hold_up_the_verdict(world, monkeypatch):
    monkeypatch.setattr("judge.work.short_limit", lambda _: 1)
    world.files({"serve.sh": "sleep 600\n"})
    mend = [write("serve.sh", "true\n"), write("tests/test_serve.sh", "sh serve.sh\n"), report()]

    view = await world.run(play(subagent=[mend]), "sh tests/test_serve.sh", solo=True)

    assert view.run.state == "achieved"


async def test_with_the_setting_off_a_check_runs_only_at_the_start_and_in_the_verdict(world):
    world.settings("follow_head = false")
    script = play(lead=[dispatch("idler"), report()], idler=[[write("notes"), report()]])

    view = await world.run(script, MADE, flags={"rounds": "1"})

    assert len(await world.events(view, v.CheckRan)) == 2


async def test_a_pause_publishes_the_branch(world):
    script = play(
        lead=[dispatch("maker"), dispatch("slow")],
        maker=[[write("made"), report()]],
        slow=[call("bash", command="sleep 600")],
    )
    view = await world.start(script, MADE)
    await world.until(view, lambda run: "sub-2" in run.agents)

    await steering.pause(view)

    assert git(world.project, "show", f"{view.spec.branch}:made") == "made"
