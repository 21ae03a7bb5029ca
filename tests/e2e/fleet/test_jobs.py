"""Notifications, reports, clean-up and archiving."""

import asyncio
import json
import os
import signal
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import psutil
import pytest
from redis import Redis
from rq import Queue, Retry

from events import vocabulary as v
from events.state.view import RunView
from events.store.streams import outstanding
from ops.gc import purge
from ops.jobs import process as jobs_process
from ops.jobs import queues
from ops.jobs.kinds import RunJob, events_to_announce
from ops.jobs.process import run_jobs
from ops.reports.analysis.figures import analyze
from ops.runs import outcome, status, steering
from ops.stack.supervisor import PERENNIAL
from ops.testing import call
from tests.e2e.fleet.support import Scrape, do_jobs, finished_run, install_fork, jobs_done
from tests.support.machine import eventually, is_alive
from tests.support.scripts import play, report, verdict, write

RQ = Path(sys.executable).with_name("rq")


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(queues, "RETRY_SECONDS", (1, 0))


@pytest.fixture
def redis(world):
    with Redis.from_url(world.redis.url, protocol=2) as client:
        yield client


@pytest.fixture
def notifications(redis):
    return Queue(queues.NOTIFICATIONS, redis, serializer="json")


@pytest.fixture
def no_workers(monkeypatch):
    monkeypatch.setattr(jobs_process, "_workers_needed", lambda _: 0)


def rq_processes(queue=None):
    """The RQ workers that this test started, each followed by its scheduler and its job."""
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            words = process.cmdline()
            if "ops.jobs.worker" in words and queue in (None, words[-1]):
                found.append(process)
    return found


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


async def test_a_typo_in_the_settings_file_stops_no_job_of_a_running_stack(world, inbox):
    await world.spawn("jobs", run_jobs, notify_webhook=inbox.url)
    view = await world.run(play(subagent=[call("ask", question="Which?")]), "true", solo=True)
    world.settings("budgt = 3")

    await steering.cancel(view)
    await jobs_done(world)

    assert inbox.received[-1]["report"] == str(view.files.html_report)


async def test_a_notification_that_never_gets_through_holds_up_nothing(world, notifications, capfd):
    view = await finished_run(world, flags={"notify_command": "echo no such chat; exit 7"})

    await do_jobs(world)

    assert capfd.readouterr().err.count("exited 7: no such chat") == 3
    assert await world.events(view, v.RunPaused) == []
    assert list(view.files.workspaces.iterdir()) == []
    (failed,) = notifications.failed_job_registry.get_job_ids()
    job = notifications.fetch_job(failed)
    assert "no such chat" not in f"{job.args} {job.latest_result().exc_string}"


@pytest.mark.parametrize("ending", ["kill", "terminate"])
async def test_a_job_whose_process_ends_is_done_by_the_next(world, inbox, ending):
    await finished_run(world, flags={"notify_webhook": inbox.url})
    inbox.open.clear()
    world.setenv(PERENNIAL_LEASE_SECONDS=0.5)
    process = await asyncio.create_subprocess_exec(*PERENNIAL, "jobs", cwd=world.folder)
    try:
        await eventually(lambda: inbox.received)
        children = rq_processes()
    finally:
        getattr(process, ending)()
        exit_status = await process.wait()
    await eventually(lambda: not any(is_alive(child.pid) for child in children), "RQ to stop")
    inbox.open.set()

    await do_jobs(world)

    assert exit_status == {"kill": -9, "terminate": 0}[ending]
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
    assert fresh.run.state == "achieved", outcome.criteria(fresh)
    assert world.result(fresh, "b.txt") == "made\n"


async def test_a_question_from_before_a_fork_is_not_news(world):
    view = await world.run(play(subagent=[call("ask", question="Which?")]), "false", solo=True)

    fork = await install_fork(world, view)

    assert [event for event, _ in events_to_announce(view.run)] == ["asked"]
    assert fork.run.dialogue.open and events_to_announce(fork.run) == []


async def test_a_job_whose_worker_is_killed_is_done_by_a_new_one(world, inbox, notifications):
    inbox.open.clear()
    await finished_run(world, flags={"notify_webhook": inbox.url})
    await world.spawn("jobs", run_jobs)
    await eventually(lambda: inbox.received)
    worker = rq_processes(queues.NOTIFICATIONS)[0]
    (job,) = (child for child in worker.children() if child.net_connections("tcp"))

    worker.kill()
    job.kill()
    inbox.open.set()
    started = notifications.started_job_registry.key  # RQ gives up on the job at this time.
    redis = notifications.connection
    redis.zadd(started, dict.fromkeys(redis.zrange(started, 0, -1), 1))
    await jobs_done(world)

    first, second = inbox.received
    assert first == second


async def test_a_job_that_a_worker_took_and_never_started_is_queued_again(
    world, inbox, notifications, monkeypatch
):
    run = (await finished_run(world, flags={"notify_webhook": inbox.url})).run
    job = RunJob(run.id, "webhook", "ended", run.resumed)
    queues.submit(notifications.connection, f"perennial-{run.id}-news", [job])
    assert notifications.pop_job_id()
    monkeypatch.setattr(queues, "LOST_AFTER_SECONDS", 0)

    await do_jobs(world)

    assert len(inbox.received) == 1


async def test_a_webhook_that_hangs_delays_neither_clean_up_nor_another_run(world, inbox):
    inbox.open.clear()
    heard = world.folder / "heard"
    stuck = await finished_run(world, flags={"notify_webhook": inbox.url})
    await world.spawn("jobs", run_jobs)
    await eventually(lambda: inbox.received)

    await world.run(None, "test -f a.txt", solo=True, flags={"notify_command": f"cat > {heard}"})
    await eventually(lambda: heard.exists() and not any(stuck.files.workspaces.iterdir()))

    inbox.open.set()
    await jobs_done(world)
    assert len(inbox.received) == 1  # So it had not timed out.


async def test_a_report_that_keeps_failing_does_not_keep_back_the_notification(
    world, inbox, monkeypatch
):
    monkeypatch.setattr(queues, "RETRY_SECONDS", (0, 600))
    view = await finished_run(world, flags={"notify_webhook": inbox.url})
    (view.files.root / "report.md").mkdir()

    await world.spawn("jobs", run_jobs)

    (sent,) = await eventually(lambda: inbox.received)
    assert (sent["event"], sent["report"]) == ("ended", None)


async def test_rq_info_shows_the_queues_and_a_plain_rq_worker_does_the_jobs(
    world, inbox, no_workers, redis
):
    async def rq(*arguments, **options):
        command = [RQ, *arguments, "--url", world.redis.url]
        return await asyncio.create_subprocess_exec(*command, cwd=world.folder, **options)

    async def info():
        output, _ = await (await rq("info", "--raw", stdout=asyncio.subprocess.PIPE)).communicate()
        return output.decode()

    inbox.statuses = [500]
    view = await finished_run(world, flags={"notify_webhook": inbox.url})
    await world.spawn("jobs", run_jobs)
    await eventually(lambda: Queue(queues.FILES, redis).count)
    assert "queue perennial-files 1" in await info()

    names = (queues.FILES, queues.NOTIFICATIONS)
    worker = await rq("worker", "--serializer", "json", "--with-scheduler", *names, process_group=0)
    try:
        await jobs_done(world)
    finally:
        os.killpg(worker.pid, signal.SIGKILL)  # With its scheduler.
        await worker.wait()

    assert [each["report"] for each in inbox.received] == [str(view.files.html_report)] * 2
    assert list(view.files.workspaces.iterdir()) == []
    assert "queue perennial-notifications 0" in await info()


def queue_as_the_release_did(redis, run, kind, position, lane="news"):
    queue = Queue(f"perennial-{run}-{lane}", redis, serializer="json")
    job = queue.enqueue_call(
        "ops.jobs.tasks.perform",
        (run, kind, "ended", position),
        job_id=f"{queue.name}-ended-{position}-{kind}",
        timeout=-1,
        retry=Retry(5, (1, 5, 30, 120, 600)),
        result_ttl=0,
    )
    redis.sadd(f"perennial:handed:{queue.name}", job.id)
    return queue, job


async def test_jobs_that_the_release_queued_run_once(world, inbox, redis):
    heard = world.folder / "heard"
    flags = {"notify_webhook": inbox.url, "notify_command": f"cat >> {heard}"}
    view = await finished_run(world, flags=flags)
    run = view.run
    jobs = {}
    for kind in ("report", "webhook", "command", "tidy"):
        queue, jobs[kind] = queue_as_the_release_did(redis, run.id, kind, run.resumed)
    queue_as_the_release_did(redis, run.id, "archive", run.position, "archive")
    jobs["command"].delete()  # It was done.
    queue.remove(jobs["report"])  # Its process was killed.
    jobs["report"].set_status("started")
    queue.remove(jobs["webhook"])  # It waits for a retry.
    queue.schedule_job(jobs["webhook"], datetime.fromtimestamp(time.time() + 3, UTC))

    await do_jobs(world, archive_after_hours="0")
    await eventually(lambda: redis.xlen(f"perennial:log:{run.id}") == 1, "the archive")
    await jobs_done(world)

    assert [each["report"] for each in inbox.received] == [str(view.files.html_report)]
    assert not heard.exists() and list(view.files.workspaces.iterdir()) == []
    assert {each.name for each in Queue.all(redis)} == {queues.FILES, queues.NOTIFICATIONS}
    # RQ may leave a mark of when it first saw a job, which expires.
    assert [key for key in redis.keys(f"rq:*{run.id}*") if b":first_seen:" not in key] == []


async def test_a_purge_removes_the_runs_jobs_and_no_others(world, notifications, redis):
    view = await finished_run(world)
    run = view.run.id
    for each in (run, "other"):
        queues.submit(redis, f"perennial-{each}-news", [RunJob(each, "webhook", "ended", 1)])
    queue_as_the_release_did(redis, run, "archive", 1, "archive")

    await purge(world.session, view, force=True)

    assert notifications.job_ids == ["perennial-other-news-ended-1-webhook"]
    assert redis.keys(f"*{run}*") == [] and Queue.all(redis) == [notifications]


async def test_no_rq_worker_starts_until_there_is_a_job(world):
    await world.run(play(subagent=[call("ask", question="Which?")]), "false", solo=True)

    await do_jobs(world)

    assert rq_processes() == []


async def test_jobs_go_on_after_redis_restarts(world, inbox):
    inbox.open.clear()
    await finished_run(world, flags={"notify_webhook": inbox.url})
    await world.spawn("jobs", run_jobs)
    await eventually(lambda: inbox.received)

    world.redis.kill()
    world.redis.start()
    inbox.statuses = [500]
    inbox.open.set()
    await jobs_done(world)

    assert len(inbox.received) == 2
