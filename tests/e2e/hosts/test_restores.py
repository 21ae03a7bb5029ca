"""Redis goes back to an earlier time while the disk and the processes go on."""

from contextlib import aclosing

from events import vocabulary as v
from ops.runs import following
from tests.e2e.hosts.support import SHORT_LEASE, Gate, back_up, losses, restore, saved
from tests.support.machine import git
from tests.support.scripts import bash, in_turn, play, report, write


async def start(world, *turns):
    world.setenv(PERENNIAL_LEASE_SECONDS=SHORT_LEASE)
    flags = {"review": "false", "rounds": 1}
    return await world.start(play(subagent=turns), "grep good a", solo=True, flags=flags)


async def test_other_work_after_a_restore_is_checked_and_replaces_the_branch(world):
    gate = Gate(in_turn([write("a", "good\n"), report()], [write("a", "bad\n"), report()]))
    view = await start(world, gate)
    await gate.reached()
    backup, gate.is_open = back_up(world), True
    assert (await world.settle(view)).run.state == "achieved"

    restore(world, backup)
    async with aclosing(following.entries(world.session, view, view.run.position)) as batches:
        async for _ in batches:
            if view.run.ended:
                break

    assert view.run.state == "not_achieved"
    assert git(world.project, "show", f"{view.spec.branch}:a") == "bad"
    assert "went back to an earlier time" in world.told[-1]


async def test_an_agent_in_mid_work_goes_on_from_the_files_that_the_log_knows(world):
    early = Gate(in_turn(bash("echo lost >> a; touch stray"), bash("echo again >> a; ls")))
    late = Gate(report())
    view = await start(world, write("a", "good\n"), early, late)
    await early.reached()
    await saved(world, view)
    backup, early.is_open = back_up(world), True
    await late.reached()
    await saved(world, view)

    restore(world, backup)
    late.is_open = True
    view = await world.settle(await view.latest())

    assert (view.run.state, world.result(view, "a")) == ("achieved", "good\nagain\n")
    assert late.requests[-1].latest == "README.md\na"
    assert await losses(world, view) == [""]
    assert len(await world.events(view, v.Claimed)) == 2
