"""`perennial migrate` moves a home into a store, and its runs go on from other hosts."""

import shutil

import pytest

from events.errors import InputError
from events.store.pairing import pair
from events.store.streams import PRESENT
from ops.archive.exporting import export
from ops.archive.importing import import_run
from ops.migration import migrate
from ops.runs import status, steering, work
from ops.runs.session import open_session
from ops.settings import load
from ops.testing import call
from tests.e2e.fleet.support import finished_run
from tests.e2e.hosts.support import switch_on
from tests.support.scripts import bash, play, report
from tests.support.world import World


def with_store(world, name="store", **flags):
    return load(world.project, {"store_url": f"file://{world.folder}/{name}", **flags})


async def stop_all(world):
    while world.processes:
        await world.processes.pop().drain()
    assert not await world.session.log.redis.zcard(PRESENT)


async def test_finished_and_waiting_runs_move_and_the_old_home_is_not_needed(world):
    finished = await finished_run(world)
    await world.session.log.archive(finished.run.id)
    work_so_far = bash('echo early > b; echo noted > "$PERENNIAL_WORKBENCH/notes"')
    look = bash('cat b "$PERENNIAL_WORKBENCH/notes"')
    world.api.script = play(subagent=[work_so_far, call("ask", question="So?"), look, report()])
    waiting = await world.run(None, "test -f b", solo=True, flags={"review": "false"})
    with pytest.raises(InputError, match="Run `perennial migrate`"):
        await pair(world.session.log.redis, with_store(world).home)
    with pytest.raises(InputError, match="Stop every process"):
        await migrate(with_store(world), print)
    await stop_all(world)

    assert await migrate(with_store(world), print) == [finished.run.id, waiting.run.id]
    assert await migrate(with_store(world), print) == []

    with pytest.raises(InputError, match="Set PERENNIAL_STORE_URL"):
        await pair(world.session.log.redis, world.session.config.home)
    with pytest.raises(InputError, match="is another"):
        await pair(world.session.log.redis, with_store(world, "wrong").home)
    assert (waiting.files.workbench / "notes").exists() and not waiting.files.repository.exists()
    shutil.rmtree(world.folder / "home")
    world.store_url = with_store(world).settings.store_url
    world.setenv(PERENNIAL_STORE_URL=world.store_url)
    async with open_session(load(world.project), print) as world.session:
        finished, waiting = [await world.session.find(v.run.id) for v in (finished, waiting)]
        assert status.status(finished)["result"] == "Done." and b"+made" in await work.diff(
            finished
        )
        await switch_on(world)
        await steering.answer(world.session, waiting, "Go on")
        assert (await world.settle(waiting)).run.state == "achieved"
    assert world.api.requests[-1].latest == "early\nnoted"


async def test_a_run_that_holds_a_secret_is_not_moved_unless_a_setting_names_it(world, monkeypatch):
    world.files({".env.local": "KEY=example\n"})
    (world.project / ".env.local").write_text("KEY=real\n")
    view = await finished_run(world, flags={"review": "false"})
    await stop_all(world)

    with pytest.raises(InputError, match=r"holds '\.env\.local'.*perennial gc"):
        await migrate(with_store(world), print)

    await export(view, world.folder / "run.zip")
    async with World(world.folder / "team", monkeypatch, f"file://{world.folder}/theirs") as team:
        with pytest.raises(InputError, match=r"holds '\.env\.local'"):
            await import_run(team.session, world.folder / "run.zip")
    world.setenv(PERENNIAL_HOME=world.folder / "home", PERENNIAL_REDIS_URL=world.redis.url)
    assert view.files.repository.exists() and not (world.folder / "store" / "runs").exists()
    assert await migrate(with_store(world, upload=".env.local"), print) == [view.run.id]
