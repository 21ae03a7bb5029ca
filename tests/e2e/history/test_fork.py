"""A fork takes one turn afresh, on a past that is shared and paid for."""

import asyncio
import threading

import pytest

from events import vocabulary as v
from events.errors import InputError
from ops.gc import free
from ops.runs import steering, work
from ops.runs.forking import fork
from ops.testing import call
from tests.support.machine import PATIENCE, git
from tests.support.scripts import bash, dispatch, play, report, write


def unless_told(words, then, otherwise):
    return lambda request: then if words in request.latest else otherwise


def files(view):
    return set(work.repository(view).files(view.run.branch.head)) - {"README.md"}


async def test_a_fork_has_the_files_of_its_turn_and_pays_only_for_its_own(world):
    script = play(
        lead=[dispatch("one"), unless_told("Other", dispatch("other"), dispatch("two")), report()],
        one=[bash("touch one; echo kept > $PERENNIAL_WORKBENCH/tool"), report()],
        two=[write("two"), report()],
        other=[bash("mv $PERENNIAL_WORKBENCH/tool other"), report()],
    )
    world.serve(script, cache_minimum=1)
    parent = await world.run(None, "test -f one")
    past, earlier = await world.session.log.read(parent.run.id), len(world.api.requests)
    assert await world.session.log.archive(parent.run.id)

    child = await world.settle(await fork(world.session, parent, "Other way", turn=2))

    assert child.run.state == "achieved"
    assert (files(parent), files(child)) == ({"one", "two"}, {"one", "other"})
    own = world.api.requests[earlier:]
    assert own[0].text.startswith(world.requests("lead")[1].text)
    assert own[0].usage["cache_read_input_tokens"] > own[0].usage["cache_creation_input_tokens"]
    assert child.run.budget.tally.output == sum(each.usage["output_tokens"] for each in own)
    assert await world.session.log.read(parent.run.id) == past
    assert (parent.files.workbench / "tool").exists()
    assert (await world.session.find("last")).run.id == child.run.id

    await free(parent, force=True)
    assert git(world.project, "show", f"{child.spec.branch}:other") == "kept"
    assert world.result(child, "other") == "kept\n"
    with pytest.raises(InputError, match="freed by gc"):
        await fork(world.session, parent)


async def test_the_lead_of_a_fork_hears_of_subagents_that_asked_or_were_queued(world):
    asked = threading.Event()

    async def after_the_question(_):
        await asyncio.to_thread(asked.wait, PATIENCE)
        return call("note", text="Two are out.")

    wait_or_redo = unless_told("forked", dispatch("redo"), call("wait"))
    both = [dispatch("asker", background=True), dispatch("queued", background=True)]
    script = play(
        lead=[both, after_the_question, wait_or_redo, report()],
        asker=[write("lost"), call("ask", question="Which?")],
        redo=[write("done"), report()],
    )
    parent = await world.run(script, "test -f done", flags={"parallel": 1})
    asked.set()
    await world.until(parent, lambda run: run.agents["lead"].turns == 3)

    child = await world.settle(await fork(world.session, parent))

    assert (child.run.state, files(child)) == ("achieved", {"done"})
    heard = world.requests("lead")[3].latest
    assert "stopped sub-1, sub-2" in heard
    await parent.refresh()
    assert parent.run.state == "waiting"


async def test_a_fork_can_start_in_an_earlier_generation(world):
    def first(request):
        if "fresh conversation" in request.opening:
            return report()
        return dispatch("one")

    script = play(
        lead=[first, unless_told("Stop", report(), call("handoff", summary="One is done."))],
        one=[write("one"), report()],
    )
    parent = await world.run(script, "test -f one")

    child = await world.settle(await fork(world.session, parent, "Stop here", turn=2))

    assert child.run.state == "achieved"
    assert [view.run.agents["lead"].generations for view in (parent, child)] == [2, 1]


async def test_a_solo_run_is_forked_with_the_files_of_that_turn(world):
    script = play(subagent=[write("a"), write("b"), unless_told("More", write("c"), report())])
    world.serve(script)
    parent = await world.run(None, "test -f b", solo=True)

    latest = await world.settle(await fork(world.session, parent, "More"))
    middle = await world.settle(await fork(world.session, parent, turn=2))

    assert files(latest) == {"a", "b", "c"}
    assert files(middle) == {"a", "b"}
    assert "not in the files" not in world.requests("subagent")[-1].text


async def test_what_cannot_be_forked_is_refused_and_leaves_nothing(world):
    parent = await world.run(play(subagent=[write("a"), report()]), "test -f a", solo=True)
    in_place = await world.run(None, "test -f a", solo=True, in_place=True)
    unstarted = await world.run(None, "no-such-program", solo=True)
    await steering.cancel(unstarted)

    for view, options, complaint in [
        (parent, {"turn": 0}, "from 1 to 2"),
        (parent, {"turn": 3}, "from 1 to 2"),
        (parent, {"text": " "}, "empty"),
        (in_place, {}, "in place"),
        (unstarted, {}, "no turn yet"),
    ]:
        with pytest.raises(InputError, match=complaint):
            await fork(world.session, view, **options)

    assert len(list(parent.files.root.parent.iterdir())) == 3
    assert await world.events(parent, v.Forked) == []
