"""`analyze` and the metrics are two folds of one log, and agree."""

import asyncio

import pytest

from events import vocabulary as v
from ops.metrics import checkpoint
from ops.metrics.counting import TOKEN_KINDS
from ops.reports.analysis.figures import analyze
from ops.reports.analysis.text import as_text
from ops.reports.analysis.workbench import script_use
from ops.runs import steering
from ops.testing import HttpError, Reply, call
from tests.e2e.fleet.support import Scrape, finished_run, install_fork
from tests.support.machine import eventually
from tests.support.scripts import bash, dispatch, in_turn, play, report, write


async def busy_run(world):
    script = play(
        lead=[[dispatch("one"), dispatch("two")], write("forbidden"), report()],
        one=[
            write("$PERENNIAL_WORKBENCH/count.sh", "seq 9000\n"),
            bash(f"true {'x' * 300}; sh $PERENNIAL_WORKBENCH/count.sh"),
            bash('sh "$PERENNIAL_WORKBENCH/count.sh" | tail -1 > a'),
            report(),
        ],
        two=[in_turn(HttpError(529, retry_after=0), Reply(report(), output_tokens=7))],
    )
    return await world.run(script, "test -f a")


async def test_the_figures_are_those_that_the_api_saw(world):
    shown = await analyze(await busy_run(world))

    def context(request):
        return sum(n for name, n in request.usage.items() if name.endswith("input_tokens"))

    curve = [context(request) for request in world.requests("lead")]
    assert shown["main_thread"]["context_curve"] == curve
    assert shown["main_thread"]["growth_per_turn"] == (curve[2] - curve[0]) / 2
    assert (shown["subagents"]["count"], shown["subagents"]["output_tokens"]["least"]) == (2, 7)
    assert shown["tool_calls"] == {
        "subagents": {"count": 5, "refused": 0, "by_tool": {"bash": 2, "report": 2, "write": 1}},
        "main_thread": {
            "count": 4,
            "refused": 1,
            "by_tool": {"dispatch": 2, "write": 1, "report": 1},
        },
    }
    assert shown["spills"]["count"] == 1 and shown["spills"]["characters"] > 40_000
    assert list(shown["workbench"].values()) == [1, 1, 2, 1.0, 0]
    assert {step["step"]: step["turns"] for step in shown["steps"]}["work"] == 8
    total = pytest.approx(shown["usage"]["cost_usd"], abs=1e-7)
    assert sum(shown["cost_by_kind"].values()) == total
    for part in ("steps", "roles", "agents"):
        assert sum(row["usage"]["cost_usd"] for row in shown[part]) == total
    assert "1 scripts, written 1 times, run 2 times" in as_text(shown)


async def test_an_unknown_cost_is_null_and_never_zero(world):
    script = play(subagent=[Reply(write("a"), usage=None), report()])

    shown = await analyze(await world.run(script, "test -f a", solo=True))

    assert {shown["usage"]["cost_usd"], *shown["cost_by_kind"].values()} == {None}
    assert "cost unknown" in as_text(shown).splitlines()[0]
    assert (await Scrape.of(world))("unpriced_requests_total") == 1


@pytest.mark.parametrize(
    ("command", "writes", "runs"),
    [
        ("cat > $PERENNIAL_WORKBENCH/a.sh <<E\nls\nE\nbash $PERENNIAL_WORKBENCH/a.sh", 1, 1),
        ("cd src && N=1 .venv/bin/python -u ${PERENNIAL_WORKBENCH}/a.py", 0, 1),
        ("/state/runs/1f/workbench/check > $PERENNIAL_WORKBENCH/out.log", 0, 1),
        ("cat $PERENNIAL_WORKBENCH/a.sh; chmod +x $PERENNIAL_WORKBENCH/a.sh", 0, 0),
    ],
)
def test_a_script_is_run_only_where_a_command_stands(command, writes, runs):
    use = script_use([("bash", {"command": command})])

    assert (use["writes"], use["runs"]) == (writes, runs)


async def test_totals_equal_analyze_across_servers_forks_archives_and_a_rebuild(world):
    running = asyncio.create_task(busy_run(world))
    while not running.done():
        await asyncio.gather(
            Scrape.of(world), Scrape.of(world), asyncio.wait([running], timeout=0.1)
        )
    view, log = running.result(), world.session.log
    shown, scrape = await analyze(view), await Scrape.of(world)

    for row in shown["roles"]:
        for kind in TOKEN_KINDS:
            counted = scrape("tokens_total", role=row["role"], kind=kind)
            assert counted == row["usage"][f"{kind}_tokens"]
        assert scrape("cost_usd_total", role=row["role"]) == row["usage"]["cost_usd"]
    assert scrape("context_tokens_bucket", role="lead", le="+Inf") == 3
    assert scrape("spills_total") == scrape("api_errors_total", kind="overloaded") == 1
    assert scrape("verdicts_total") == scrape("runs") == scrape("runs", state="achieved") == 1
    assert view.run.id not in scrape.text and "sub-1" not in scrape.text

    fork = await install_fork(world, view)
    await log.archive(view.run.id)
    assert (await Scrape.of(world)).totals == scrape.totals
    await log.redis.delete(checkpoint.KEY)
    assert (await Scrape.of(world)).totals == scrape.totals
    inherited = await analyze(fork)
    assert (inherited["usage"]["cost_usd"], inherited["agents"], inherited["steps"]) == (0, [], [])
    assert as_text(inherited).startswith("Run f0f0f0f0")


async def test_a_new_server_reads_no_finished_run_until_it_grows(world, monkeypatch):
    view, log, read = await finished_run(world), world.session.log, []
    for process in world.processes:
        await process.drain()
    before = await Scrape.of(world)
    original = log.read

    async def spy(*arguments):
        read.extend(entries := await original(*arguments))
        return entries

    monkeypatch.setattr(log, "read", spy)
    await Scrape.of(world)
    assert read == []

    await view.append(v.Applied(view.run.branch.head))
    scrape = await Scrape.of(world)
    assert scrape("replies_total") == before("replies_total") > 0
    assert (scrape("runs", state="achieved"), scrape("workers")) == (1, 0)


async def test_gauges_follow_a_run_through_a_crash_a_question_and_a_pause(world):
    world.setenv(PERENNIAL_LEASE_SECONDS=1)
    stuck = asyncio.Event()
    turns = [lambda request: stuck.wait() if len(world.api.requests) == 1 else ask]
    ask = call("ask", question="Which?")
    view = await world.start(play(subagent=turns), "false", solo=True)
    await eventually(lambda: world.api.requests)
    at_work = await Scrape.of(world)
    await world.process("worker").kill()
    await world.spawn("worker")
    await world.settle(view)
    asking = await Scrape.of(world)
    await steering.pause(view)
    paused = await Scrape.of(world)
    await steering.cancel(view)

    assert at_work("runs", state="running") == at_work("commands_held", stream="work") == 1
    assert at_work("seconds_since_progress") > 0 == asking("seconds_since_progress")
    assert asking("runs", state="waiting") == 1 <= asking("recoveries_total")
    assert asking("oldest_question_seconds") > 0 == paused("oldest_question_seconds")
    assert 0 < asking("context_window_ratio") < 0.01


async def test_a_gauge_of_the_worst_run_does_not_add_runs_up(world):
    world.serve(play(subagent=[call("ask", question="Which?")]))
    await world.run(None, "false", solo=True)
    one = await Scrape.of(world)

    await world.run(None, "false", solo=True)

    assert (await Scrape.of(world))("context_window_ratio") < 1.5 * one("context_window_ratio")


async def test_a_regression_and_its_mending_are_paid_for_and_are_no_progress(world):
    scrapes = []

    async def once_scraped(request):
        await eventually(lambda: len(scrapes) > request.turn)
        return turns[request.turn]

    turns = [dispatch("maker"), dispatch("breaker"), dispatch("maker"), call("ask", question="?")]
    script = play(
        lead=once_scraped, maker=[[write("a"), report()]], breaker=[[bash("rm a"), report()]]
    )

    await world.start(script, "test -f a", "test -f b")
    for _ in turns:
        await eventually(lambda: len(world.requests("lead")) > len(scrapes))
        scrapes.append(await Scrape.of(world))

    kinds = ("holding", "regressed", "open")
    standings = [[each("criteria", standing=kind) for kind in kinds] for each in scrapes]
    assert standings == [[0, 0, 2], [1, 0, 1], [0, 1, 1], [1, 0, 1]]
    assert [each("regressions_total") for each in scrapes] == [0, 0, 1, 1]
    spent = [each("cost_usd_total") - scrapes[1]("cost_usd_total") for each in scrapes[1:]]
    assert [each("usd_since_progress") for each in scrapes[1:]] == pytest.approx(spent, abs=1e-6)
    assert spent[-1] > 0
