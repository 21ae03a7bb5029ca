"""Notifications, reports, clean-up and archiving."""

import asyncio
import json

import pytest

from events import vocabulary as v
from events.state.view import RunView
from events.store.connection import OUTAGE
from events.store.streams import outstanding
from ops.jobs import queues
from ops.jobs.chores import Chore, Occasion, occasions
from ops.jobs.process import run_jobs
from ops.reports.analysis import analyze
from ops.runs import status, steering
from ops.stack.supervisor import PERENNIAL
from ops.testing import call
from tests.e2e.fleet.support import Scrape, do_jobs, finished_run, install_fork, jobs_done
from tests.support.machine import eventually
from tests.support.scripts import play, report, verdict, write


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(queues, "RETRY_SECONDS", (1, 0))


async def test_a_question_a_pause_and_an_end_are_each_announced_once(world, inbox):
    hostile = "$(touch owned) `touch owned` <!channel>?"
    heard = world.folder / "heard"
    flags = {"notify_webhook": inbox.url, "notify_command": f"(cat; echo; env) >> {heard}"}
    await world.spawn("jobs", run_jobs)
    script = play(subagent=[call("ask", question=hostile), write("a"), report()])

    view = await world.run(script, "test -f a", solo=True, flags=flags)
    await jobs_done(world)
    await steering.pause(view)
    await jobs_done(world)
    await steering.resume(world.session, view)
    await steering.answer(world.session, view, "No.")
    await world.until(view, lambda run: run.ended)
    await jobs_done(world)

    assert [each["event"] for each in inbox.received] == ["asked", "paused", "ended"]
    asked, _, ended = inbox.received
    assert asked["question"]["text"] == hostile and "channel" not in asked["text"]
    assert (ended["state"], ended["report"]) == ("achieved", f"{view.files.root}/report.html")
    lines = heard.read_text().splitlines()
    piped = [json.loads(line) for line in lines if line.startswith("{")]
    assert [each["question"] for each in piped] == [asked["question"], None, None]
    assert f"PERENNIAL_RUN={view.run.id}" in lines and world.api.key not in heard.read_text()


async def test_a_run_ends_with_no_jobs_process_and_a_late_one_retries_its_webhook(world, inbox):
    inbox.statuses = [500]
    view = await finished_run(world)

    await do_jobs(world, notify_webhook=inbox.url)

    first, second = inbox.received
    assert first == second and first["id"] == view.run.id


async def test_a_notification_that_never_gets_through_holds_up_nothing(world, caplog):
    view = await finished_run(world, flags={"notify_command": "echo no such chat; exit 7"})

    await do_jobs(world)

    assert caplog.text.count("exited 7: no such chat") == 3
    assert await world.events(view, v.RunPaused) == []
    assert list(view.files.workspaces.iterdir()) == []
    redis = world.session.log.redis
    assert await redis.zcard(f"rq:failed:perennial-{view.run.id}-news") == 1


@pytest.mark.parametrize("signal", ["kill", "terminate"])
async def test_a_job_whose_process_ends_is_done_by_the_next(world, inbox, signal):
    await finished_run(world, flags={"notify_webhook": inbox.url})
    inbox.open.clear()
    world.setenv(PERENNIAL_LEASE_SECONDS=0.5)
    process = await asyncio.create_subprocess_exec(*PERENNIAL, "jobs", cwd=world.folder)
    try:
        await eventually(lambda: inbox.received)
    finally:
        getattr(process, signal)()
        exit_status = await process.wait()
    inbox.open.set()

    await do_jobs(world)

    assert exit_status == {"kill": -9, "terminate": 0}[signal]
    first, second = inbox.received
    assert first["notification"] == second["notification"]


async def test_the_reports_keep_a_models_markup_as_text(world):
    view = await finished_run(world, "<script>alert(1)</script>")

    await do_jobs(world)

    page = (view.files.root / "report.html").read_text()
    assert "&lt;script&gt;" in page and "<script" not in page
    assert "<ins>+made</ins>" in page and "c1: pass" in page
    assert "**achieved**" in (view.files.root / "report.md").read_text()
    assert await outstanding(world.session.log.redis) == []  # So an embedded stack can go away.


async def test_an_archived_and_tidied_run_reads_the_same_and_takes_a_follow_up(world):
    script = play(
        subagent=[write("a"), report(), write("b.txt"), report()],
        judge=[call("read", path="b.txt"), verdict("pass", "`b.txt` says made", "c3")],
    )
    view = await world.run(script, "test -f a", solo=True)
    log, before = world.session.log, (status.status(view), await analyze(view))

    await do_jobs(world, archive_after_hours="0")

    async def archived():
        return await log.redis.xlen(f"perennial:log:{view.run.id}") == 1

    await eventually(archived)
    fresh = RunView(log, view.run.id)
    await fresh.refresh()
    assert (status.status(fresh), await analyze(fresh)) == before
    assert (await Scrape.of(world))("tokens_total") == view.run.budget.tally.tokens

    await steering.resume(world.session, fresh, "Now add b")
    await world.settle(fresh)
    assert fresh.run.state == "achieved", status.criteria(fresh)
    assert world.result(fresh, "b.txt") == "made\n"


async def test_a_question_from_before_a_fork_is_not_news(world):
    view = await world.run(play(subagent=[call("ask", question="Which?")]), "false", solo=True)

    fork = await install_fork(world, view)

    assert [each.event for each in occasions(view.run)] == ["asked"]
    assert fork.run.dialogue.open and occasions(fork.run) == []


async def test_the_job_worker_does_not_wait_for_a_redis_that_is_gone(world, monkeypatch):
    dequeue = queues.Queue.dequeue_any

    def without_redis(*arguments, **options):
        world.redis.kill()
        return dequeue(*arguments, **options)

    monkeypatch.setattr(queues.Queue, "dequeue_any", without_redis)

    with pytest.raises(OUTAGE):
        queues.work_off(world.redis.url, "r", "news", [Chore("report", Occasion("ended", 1))])
