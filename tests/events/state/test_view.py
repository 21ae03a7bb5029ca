"""A view follows its log in a real Redis, and notices when that log is replaced."""

import pytest
from msgspec import structs

from events import vocabulary as v
from events.decision import NOTHING, record
from events.state.view import RunView, RunViews
from events.store.log import LogReplacedError


@pytest.fixture
async def view(log):
    view = await RunView(log, "r").latest()
    await view.append(v.RunPaused("Old"))
    return view


async def test_a_log_that_has_only_grown_keeps_its_view(log, view):
    assert await view.latest() is view and view.run.paused == "Old"

    await log.append("r", [v.RunResumed()], seen=2)

    assert await view.latest() is view and view.run.state == "running"


async def replace(log, *events):
    """As when a run is purged, imported from an earlier export, and goes on another way."""
    started, old = await log.read("r")
    later = [
        structs.replace(old, position=position, at=old.at + 1, event=event)
        for position, event in enumerate(events, 2)
    ]
    await log.purge("r")
    await log.install("r", [started, *later])


@pytest.mark.parametrize(
    ("events", "paused"),
    [([], None), ([v.RunPaused("New")], "New"), ([v.LimitsSet(), v.RunPaused("New")], "New")],
    ids=["shorter", "as long", "longer"],
)
async def test_a_replaced_log_gets_a_new_view(log, view, events, paused):
    await replace(log, *events)

    with pytest.raises(LogReplacedError, match="purged or restored"):
        await view.refresh()
    latest = await view.latest()

    assert (latest.run.position, latest.run.paused) == (1 + len(events), paused)
    assert view.run.paused == "Old"


async def test_a_purged_log_gets_an_empty_view(log, view):
    await log.purge("r")

    assert (await view.latest()).run.position == 0


@pytest.mark.usefixtures("view")
async def test_a_process_keeps_the_new_view(log):
    views = RunViews(log)
    old = await views.current("r")

    await replace(log, v.RunPaused("New"))
    new = await views.current("r")

    assert new is not old and new is await views.current("r")


async def test_a_change_is_decided_again_if_another_writer_was_first(log, view, monkeypatch):
    refresh, seen = view.refresh, []

    async def refresh_and_be_overtaken():
        await refresh()
        if not seen:
            await log.append("r", [v.RunResumed()], seen=2)

    def resume(run):
        seen.append(run.paused)
        return record(v.RunResumed()) if run.paused else NOTHING

    monkeypatch.setattr(view, "refresh", refresh_and_be_overtaken)
    await view.change(resume)

    assert seen == ["Old", None] and len(await log.read("r")) == 3
