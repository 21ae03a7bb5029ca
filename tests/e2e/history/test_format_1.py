"""What the first format wrote still opens."""

import tarfile
from pathlib import Path

from events import vocabulary as v
from ops.archive.importing import import_run
from ops.runs import status, steering, work
from tests.support.scripts import play, report, write
from tests.support.world import World

FIXTURES = Path(__file__).parents[2] / "fixtures" / "format-1"


async def assert_is_the_finished_run(world, view):
    shown = status.status(view)
    assert (shown["state"], shown["result"]) == ("achieved", "It greets.")
    assert [each["result"] for each in shown["criteria"]] == ["pass"]
    assert [each.title for each in await world.events(view, v.Merged)] == ["greet"]
    assert b"+hello" in await work.diff(view)
    assert (view.files.workbench / "notes").read_text() == "kept\n"


async def test_an_exported_run_opens(world):
    await assert_is_the_finished_run(world, await import_run(world.session, FIXTURES / "run.zip"))


async def test_a_home_opens_and_its_waiting_run_finishes(tmp_path, monkeypatch):
    with tarfile.open(FIXTURES / "home.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    # A server with an append-only file reads a snapshot only as the start of that file.
    (tmp_path / "redis" / "dump.rdb").rename(tmp_path / "redis" / "appendonly.aof")

    async with World(tmp_path, monkeypatch) as world:
        finished, waiting = [
            await world.session.find(run) for run in await world.session.log.runs()
        ]
        await assert_is_the_finished_run(world, finished)
        assert status.status(waiting)["question"]["options"] == ["red", "blue"]

        world.serve(play(subagent=[None, lambda r: write("colour.txt", r.latest), report()]))
        for kind in ("coordinator", "worker", "judge"):
            await world.spawn(kind)
        await steering.answer(world.session, waiting, "2")

        assert (await world.settle(waiting)).run.state == "achieved"
        assert world.result(waiting, "colour.txt") == "The person answers: blue"
        assert world.api.rejections == []
