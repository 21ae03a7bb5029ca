"""A person's requests hold when the client dies halfway, and when they race."""

import asyncio
import threading
from itertools import count

import pytest

from events import vocabulary as v
from events.state.view import RunView
from events.store.log import Log
from ops.archive.exporting import export
from ops.archive.importing import import_run
from ops.gc import purge
from ops.runs import outcome, status, steering, work
from ops.runs.forking import fork
from ops.testing import call
from tests.e2e.fleet.support import Scrape
from tests.support.machine import eventually
from tests.support.scripts import play, report, verdict, write

CHECK = "test -f made"
SCRIPT = play(
    subagent=[call("ask", question="Which?"), write("made"), report()],
    judge=[call("read", path="made"), verdict("pass", "`made` is there", "c3")],
)


class Died(BaseException):
    pass


async def asking(world, check=CHECK):
    view = await world.run(None, check, solo=True, flags={"rounds": 1})
    return await world.until(view, lambda run: run.agents["subagent"].parked)


async def paused(world):
    await steering.pause(view := await asking(world))
    return view


async def finished(world, check=CHECK):
    await steering.answer(world.session, view := await asking(world, check), "This")
    return await world.until(view, lambda run: run.ended)


def state_is(state):
    return lambda view: view.run.state == state


# For each request: the run that it is made to, the request, and what must then come true.
REQUESTS = {
    "pause": (asking, lambda _, view: steering.pause(view), state_is("paused")),
    "resume": (paused, steering.resume, state_is("waiting")),
    "cancel": (asking, lambda _, view: steering.cancel(view), state_is("cancelled")),
    "accept": (
        lambda world: finished(world, "false"),
        steering.accept,
        state_is("accepted"),
    ),
    "say": (
        asking,
        lambda session, view: steering.say(session, view, "Be brief"),
        lambda view: [each.text.head for each in view.run.dialogue.words] == ["Be brief"],
    ),
    "answer": (
        asking,
        lambda session, view: steering.answer(session, view, "This"),
        state_is("achieved"),
    ),
    "amend": (
        asking,
        lambda session, view: steering.amend(session, view, checks=("true",)),
        lambda view: [each.check for each in view.criteria] == [CHECK, "true"],
    ),
    "follow up": (
        finished,
        lambda session, view: steering.resume(session, view, "Keep `made`"),
        lambda view: view.run.state == "achieved" and len(view.run.findings) == 2,
    ),
    "apply": (
        finished,
        lambda _, view: work.apply(view),
        lambda view: view.run.branch.applied == view.run.branch.head,
    ),
}


@pytest.fixture
def dying(world, monkeypatch):
    """Runs a request, and kills the client at the nth moment before or after one of its writes."""
    moments_left = None

    def pass_moment(log):
        nonlocal moments_left
        if log is world.session.log and moments_left is not None:
            moments_left -= 1
            if moments_left < 0:
                raise Died

    def mortal(write):
        async def wrapped(log, *arguments, **options):
            pass_moment(log)
            result = await write(log, *arguments, **options)
            pass_moment(log)
            return result

        return wrapped

    async def dies(moment, request):
        nonlocal moments_left
        moments_left = moment
        try:
            await request
        except Died:
            return True
        finally:
            moments_left = None
        return False

    for name in ("append", "install"):
        monkeypatch.setattr(Log, name, mortal(getattr(Log, name)))
    world.serve(SCRIPT)
    return dies


@pytest.mark.parametrize("name", REQUESTS)
async def test_a_request_that_dies_did_nothing_or_is_finished_by_the_stack(world, dying, name):
    prepare, request, holds = REQUESTS[name]
    for moment in count():
        view = await prepare(world)
        before = view.run.position
        died = await dying(moment, request(world.session, view))
        if moment == 0:
            await view.refresh()
            assert died and view.run.position == before
            await request(world.session, view)
        await world.until(view, lambda _, view=view: holds(view))
        if not died:
            break
        (world.project / "made").unlink(missing_ok=True)


async def test_a_start_that_dies_leaves_no_run_or_a_whole_one(world, dying):
    assert await dying(0, world.start(None, CHECK, solo=True))
    assert await world.session.log.runs() == []

    assert await dying(1, world.start(None, CHECK, solo=True))
    assert (await world.settle(await world.session.find("last"))).run.state == "waiting"


async def test_a_fork_that_dies_leaves_no_run_or_one_that_can_be_resumed(world, dying):
    parent = await asking(world)
    assert await dying(0, fork(world.session, parent))
    assert await world.session.log.runs() == [parent.run.id]

    for moment in (1, 2, 3):
        assert await dying(moment, fork(world.session, parent))
        view = await world.session.find("last")
        assert (view.run.parent, bool(view.run.paused)) == (parent.run.id, moment < 3)
        await steering.resume(world.session, view)
        assert (await world.settle(view)).run.state == "waiting"


async def test_amendments_at_the_same_moment_all_count(world):
    world.serve(SCRIPT)
    view, checks = await asking(world), [f"test {n}" for n in range(4)]
    clients = [await RunView(world.session.log, view.run.id).latest() for _ in checks]

    await asyncio.gather(
        *(
            steering.amend(world.session, client, checks=(check,))
            for client, check in zip(clients, checks, strict=True)
        )
    )

    await view.refresh()
    assert sorted(each.check for each in view.criteria[1:]) == checks
    assert len({each.id for each in view.criteria}) == 5


async def test_a_follow_up_after_a_cancelled_verdict_gets_a_new_exam(world):
    may_go_on = threading.Event()

    async def held(_):
        await eventually(may_go_on.is_set)
        return write("go")

    script = play(
        subagent=[write("made"), report(), held, report()],
        judge=[call("read", path="made"), verdict("pass", "`made` is there", "c3")],
    )
    view = await world.start(script, "test -f made && { test -f go || sleep 600; }", solo=True)
    await eventually(lambda: list(view.files.commands_dir.glob("exam-2-*/0")))
    await steering.cancel(view)
    await steering.resume(world.session, view, "Keep `made`")
    await eventually(lambda: len(world.requests("subagent")) == 3)

    await view.refresh()
    assert {each["result"] for each in outcome.criteria(view)} == {"pending"}
    may_go_on.set()
    assert (await world.settle(view)).run.state == "achieved"
    assert {found.exam for found in view.run.findings.values()} == {"exam-3"}
    assert v.Woken("exam-2") not in await world.events(view, v.Woken)


async def test_after_a_say_at_the_verdicts_question_status_and_metrics_agree(world):
    script = play(
        subagent=[write("made"), report()], judge=[verdict("unverifiable", "Cannot tell")]
    )
    view = await world.run(script, solo=True)
    assert (await Scrape.of(world))("runs", state=view.run.state) == 1
    await world.process("coordinator").drain()

    await steering.say(world.session, view, "Look again")

    scrape = await Scrape.of(world)
    assert status.status(view)["state"] == "running"
    assert (scrape("runs", state="running"), scrape("runs", state="waiting")) == (1, 0)


async def test_a_purged_run_goes_on_from_its_earlier_export(world):
    world.serve(SCRIPT)
    view, archive = await asking(world), world.folder / "run.zip"
    await export(view, archive)
    await steering.answer(world.session, view, "This")
    await purge(world.session, await world.until(view, lambda run: run.ended), force=True)

    view = await import_run(world.session, archive)
    assert view.run.state == "paused"
    await steering.resume(world.session, view)
    await steering.answer(world.session, view, "That")

    assert (await world.until(view, lambda run: run.ended)).run.state == "achieved"
    assert "That" in world.requests("subagent")[-2].latest
