"""Hosts that share only Redis and an object store."""

import asyncio
import os
from pathlib import Path

import pytest

from coordinator.requests.start import StartOptions
from events import vocabulary as v
from events.errors import InputError
from events.store.streams import FREE, STOPPING
from ops import gc
from ops.archive.exporting import export
from ops.archive.importing import import_run
from ops.runs import cache, forking, status, steering, work
from ops.runs.starting import start
from ops.settings import load
from ops.testing import call
from tests.e2e.fleet.support import do_jobs, finished_run
from tests.e2e.hosts.support import SHORT_LEASE, Gate, destroy, losses, saved
from tests.support.machine import eventually, git, make_wheel
from tests.support.scripts import bash, dispatch, play, report, write

WAITS = (
    'touch "$PERENNIAL_WORKBENCH/up"; until [ -e "$PERENNIAL_WORKBENCH/go" ]; do sleep 0.02; done'
)


def on(fleet, host, view):
    return fleet.folder / host / view.files.root.relative_to(fleet.folder / "home")


def holding(top, text):
    return [path for path in top.rglob("*") if path.is_file() and text in path.read_bytes()]


async def test_a_run_outlives_a_host_and_its_disk_while_the_persons_machine_is_off(fleet):
    fleet.setenv(PERENNIAL_LEASE_SECONDS=SHORT_LEASE)
    fleet.files({"list": "end\n"})
    gate = Gate(bash('cat list; "$PERENNIAL_WORKBENCH/tool"; git log --format=%s'))
    tool = 'cd "$PERENNIAL_WORKBENCH"; echo "echo shared" > tool; chmod +x tool'
    fleet.serve(
        play(
            lead=[[dispatch("A"), dispatch("B")], report()],
            A=[[write("list", "a end\n"), report()]],
            B=[
                write("list", "b end\n"),
                bash(tool),
                report(),
                write("list", "a b\n"),
                gate,
                report(),
            ],
        )
    )
    await fleet.spawn("worker", host="first")
    view = await fleet.start(None, "grep 'a b' list", flags={"parallel": 1})
    away = fleet.project.rename(fleet.folder / "switched-off")
    await gate.reached()
    await saved(fleet, view, "sub-2")

    await destroy(fleet, "first")
    await fleet.spawn("worker", host="second")
    gate.is_open = True
    await fleet.until(view, lambda run: run.ended)

    assert (view.run.state, view.run.is_published) == ("achieved", False)
    assert fleet.requests("B")[-1].latest.startswith("a b\nshared\n")
    assert fleet.requests("B")[-1].latest.endswith("Add files\nAdd files")
    assert await losses(fleet, view) == [""]
    with pytest.raises(InputError, match="which is not here"):
        await work.apply(view)
    away.rename(fleet.project)
    await work.fetch_branch(fleet.session, view)
    assert status.status(view)["published"] and "@" in status.status(view)["started_by"]
    assert git(fleet.project, "show", f"{view.spec.branch}:list") == "a b"
    assert [each.path for each in await work.apply(view)] == ["list"]


async def test_an_agent_stays_on_the_host_that_has_its_files(fleet):
    turns = [bash("touch a"), *(call("ask", question=f"{n}?") for n in range(4)), report()]
    fleet.serve(play(subagent=turns))
    for _ in range(3):
        await fleet.spawn("worker")
    view = await fleet.start(None, "test -f a", solo=True, flags={"review": "false"})

    for _ in range(4):
        await fleet.until(view, lambda run: run.dialogue.open and run.agents["subagent"].parked)
        await steering.answer(fleet.session, view, "Yes")

    assert (await fleet.settle(view)).run.state == "achieved"
    claims = await fleet.events(view, v.Claimed)
    assert len(claims) >= 5 and len({each.worker for each in claims}) == 1


@pytest.mark.parametrize("heir", ["elsewhere", "first"])
async def test_a_draining_worker_finishes_a_command_or_leaves_it_to_its_host(fleet, heir):
    fleet.serve(play(subagent=[bash(f"{WAITS}; echo done > a"), bash("cat a"), report()]))
    first = await fleet.spawn("worker", host="first")
    view = await fleet.start(None, "test -f a", solo=True, flags={"review": "false"})
    workbench = on(fleet, "first", view) / "workbench"
    await eventually((workbench / "up").exists)
    await fleet.spawn("worker", host=heir)

    draining = asyncio.create_task(first.drain())
    if heir == "first":
        await draining  # While the command still runs.
    else:

        async def is_stopping():
            return str(STOPPING) in await fleet.session.log.redis.hvals(FREE)

        await eventually(is_stopping)
    (workbench / "go").touch()
    await draining

    assert (await fleet.settle(view)).run.state == "achieved"
    assert await losses(fleet, view) == [""] * (heir == "elsewhere")
    assert fleet.api.requests[-1].latest == "done"


async def test_a_cancel_stops_a_command_on_another_host(fleet):
    fleet.serve(play(subagent=[bash(f"echo half > a; {WAITS}")]))
    await fleet.spawn("worker", host="first")
    view = await fleet.start(None, "test -f a", solo=True)
    there = on(fleet, "first", view)
    await eventually((there / "workbench/up").exists)

    await steering.cancel(view)

    await eventually(lambda: not list(there.glob("seats/*")), "the host to tidy up")
    (outcome,) = there.glob("jobs/subagent/*/outcome.json")
    assert "stopped" in outcome.read_text()
    # A checkpoint that crosses with the cancel saves the same work a second time.
    patches = (await gc.free(view, force=False)).saved
    assert len({Path(each).read_bytes() for each in patches}) == 1
    git(fleet.project, "apply", patches[0])
    assert (fleet.project / "a").read_text() == "half\n"


async def test_a_judge_with_no_key_decides_the_check_that_needs_its_machine(fleet):
    keyless = fleet.session.config
    criterion = {"text": "It works there", "check": "test -f a", "needs": ["permission:gpu"]}
    await fleet.spawn("judge", host="gpu", judge_offers="permission:gpu")
    script = play(
        clarifier=[call("submit_brief", goal="A", acceptance=[], boundaries=[], assumptions=[])],
        planner=[call("submit_goal", criteria=[criterion])],
        subagent=[[write("a"), report()]],
    )
    fleet.serve(script)
    for kind in ("coordinator", "worker", "judge"):
        await fleet.spawn(kind)
    fleet.session.config = keyless  # Nor does the person need one.

    view = await fleet.settle(
        await start(fleet.session, StartOptions("A", solo=True, unattended=True))
    )

    assert view.run.state == "achieved"
    there, review = view.run.verdict.exams
    assert there.opened.stream.endswith("-checks") and there.findings["c1"].by == "check"
    assert review.reviewed and on(fleet, "gpu", view).exists()


async def test_a_host_builds_the_environment_that_the_person_did_not_send(fleet):
    wheel = make_wheel(fleet.project / "wheels", "greeting", "WORD = 'hello'")
    fleet.files({"requirements.txt": f"./wheels/{wheel.name}\n", ".gitignore": ".venv/\n"})
    (fleet.project / ".venv").mkdir()
    (fleet.project / ".venv" / "pyvenv.cfg").write_text("only on this machine")
    use = bash("python -c 'import greeting; print(greeting.WORD)' | tee a")
    check = "grep hello a && python -c 'import greeting'"

    view = await fleet.run(play(subagent=[use, report()]), check, solo=True)

    assert view.run.state == "achieved"


async def test_no_command_can_reach_the_store_the_persons_directory_or_a_hidden_path(fleet):
    fleet.files({"private/key": "committed-but-hidden"})
    fleet.setenv(MINE="kept")
    look = bash(f"env; ls {fleet.folder}/store {fleet.project}; cat private/key; touch a")
    flags = {"pass_env": "MINE", "hide": "private", "review": "false"}

    view = await fleet.run(play(subagent=[look, report()]), "test -f a", solo=True, flags=flags)

    seen = fleet.api.requests[1].latest
    assert "MINE=kept" in seen and "PERENNIAL_STORE_URL" not in seen
    assert "runs" not in seen.splitlines() and "README.md" not in seen
    assert "committed-but-hidden" not in seen and view.spec.environment == {}


async def test_gc_and_a_purge_reach_the_store_and_every_cache(fleet):
    view, store = await finished_run(fleet, "The password is hunter2."), fleet.folder / "store"
    await do_jobs(fleet, archive_after_hours=0)
    await eventually(lambda: list(store.glob("runs/*/log.jsonl")), "the archive")
    assert len(list(fleet.folder.glob("*/cached/*/*/repository.git"))) >= 3

    assert (await gc.free(view, force=False)).freed_bytes > 0

    await eventually(lambda: not list(fleet.folder.glob("*/cached/*/*/repository.git")))
    assert not list(store.glob("runs/*/packs/*")) and holding(store, b"hunter2")
    fleet.session.views.forget(view.run.id)
    assert status.status(await fleet.session.find("last"))["result"] == "The password is hunter2."
    with pytest.raises(InputError, match="freed by gc"):
        await steering.resume(fleet.session, view, "More")

    await gc.purge(fleet.session, view, force=False)

    await eventually(lambda: not list(fleet.folder.glob(f"*/cached/*/{view.run.id}")))
    assert not holding(store, b"hunter2")
    assert await fleet.session.log.redis.keys(f"*{view.run.id}*") == []


async def test_a_cache_drops_what_is_not_at_work_and_forks_and_exports_still_work(
    fleet, monkeypatch
):
    view, zipped = await finished_run(fleet), fleet.folder / "run.zip"
    monkeypatch.setattr(cache, "IN_USE_SECONDS", 0)
    roomy, small = (
        cache.CacheKeeper.of(load(fleet.project, {"cache_gb": size}), fleet.session.views)
        for size in (1, 1e-9)
    )

    await roomy.shrink()
    assert view.files.repository.exists()
    await small.shrink()
    assert not view.files.root.exists()

    fork = await fleet.settle(await forking.fork(fleet.session, view, turn=2))
    assert (fork.run.state, fleet.result(fork, "a.txt")) == ("achieved", "made\n")
    await export(view, zipped)
    await gc.purge(fleet.session, view, force=True)
    imported = await import_run(fleet.session, zipped)
    await small.shrink()
    assert b"+made" in await work.diff(imported)
    assert os.listdir(fleet.folder / "store" / "runs" / view.run.id / "blobs")  # noqa: PTH208
