"""Redis goes back to an earlier time while the disk and the processes go on."""

from contextlib import aclosing

from events import vocabulary as v
from events.store.consumer import Consumer
from ops.runs import following, steering
from ops.testing import call
from subagent_worker.workspace import files
from tests.e2e.hosts.support import SHORT_LEASE, Gate, back_up, losses, restore, saved
from tests.support.machine import eventually, git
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


async def test_an_edit_that_only_the_disk_remembers_is_not_made_on_top_of_itself(
    world, monkeypatch
):
    stage, backups, gate = files.stage, [], Gate(report())

    def back_up_first(*arguments):
        backups.extend([] if backups else [back_up(world)])
        return stage(*arguments)

    monkeypatch.setattr(files, "stage", back_up_first)
    edit = call("edit", path="a", old="good", new="very good")
    view = await start(world, bash("echo good > a"), edit, gate)
    await gate.reached()

    restore(world, *backups)
    gate.is_open = True
    view = await world.settle(await view.latest())

    assert world.result(view, "a") == "good\n"
    assert "has left nothing in your files" in gate.requests[-1].latest


async def test_a_check_that_was_stopped_in_the_undone_time_has_not_failed(world):
    world.setenv(PERENNIAL_LEASE_SECONDS=SHORT_LEASE)
    (go := world.folder / "go").touch()
    check = f"test -f a && echo waiting && until test -s {go}; do sleep 0.02; done"
    flags = {"review": "false", "rounds": 1, "allow_write": str(go)}
    view = await world.start(play(subagent=[[write("a"), report()]]), check, solo=True, flags=flags)
    find = view.files.commands_dir.glob
    await eventually(lambda: any("waiting" in each.read_text() for each in find("*/0/output")))
    backup = back_up(world)
    await steering.cancel(view)
    await world.settle(view)

    go.write_text("on")
    restore(world, backup)

    assert (await world.settle(await view.latest())).run.state == "achieved"


async def test_a_command_that_is_finished_across_a_restore_is_handled_again(world, monkeypatch):
    finish, backups = Consumer._finish, []
    gate = Gate([write("a", "good\n"), report()])

    async def restore_first(consumer, entry, key, *more):
        if key.endswith("|subagent") and backups:
            restore(world, backups.pop())
        await finish(consumer, entry, key, *more)

    monkeypatch.setattr(Consumer, "_finish", restore_first)
    view = await start(world, gate)
    await gate.reached()
    backups.append(back_up(world))
    gate.is_open = True

    await eventually(lambda: len(gate.requests) == 2, "the undone turn to be asked for again")
    assert (await world.settle(await view.latest())).run.state == "achieved"
