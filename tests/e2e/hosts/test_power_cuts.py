"""A disk is trusted only while it can have lost nothing. After that, checkpoints decide."""

import os
import subprocess

from events import vocabulary as v
from ops.gc import free
from ops.runs import forking, steering, work
from ops.testing import call
from subagent_worker.workspace.git import limits
from subagent_worker.workspace.git.process import Git
from tests.e2e.hosts.support import (
    SHORT_LEASE,
    Gate,
    hold_checkpoints,
    losses,
    saved,
    switch_off,
    switch_on,
)
from tests.support.machine import eventually, git, wait_for
from tests.support.scripts import bash, play, report, write
from tests.support.tally import blocked, ran, unblock

CHECK = "test -f a"


async def start(world, *turns, **files):
    world.setenv(PERENNIAL_LEASE_SECONDS=SHORT_LEASE)
    world.files({".gitignore": "built\n", **files})
    return await world.start(play(subagent=turns), CHECK, solo=True, flags={"review": "false"})


def blank(file):
    """As a power cut can leave a file: its size and time are there, and its data is not."""
    status = file.stat()
    file.write_bytes(b"\0" * status.st_size)
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


async def test_files_that_a_power_cut_emptied_are_rebuilt(world):
    gate = Gate(report())
    notes = 'echo kept > "$PERENNIAL_WORKBENCH/notes"'
    view = await start(world, bash(f"echo made > a; {notes}"), gate, untouched="precious\n")
    await gate.reached()
    await saved(world, view)

    await switch_off(world, world.folder / "home")
    for name in ("seats/1/files/a", "seats/1/files/untouched", "workbench/notes"):
        blank(view.files.root / name)
    await switch_on(world)
    gate.is_open = True

    assert (await world.settle(view)).run.state == "achieved"
    assert [(each.path, each.status) for each in await work.apply(view)] == [("a", "added")]
    assert (world.project / "a").read_text() == "made\n"
    assert (view.files.workbench / "notes").read_text() == "kept\n"
    assert "It has the effects of all your calls" in gate.requests[-1].latest


async def test_intact_files_are_kept_after_a_restart_with_what_git_ignores(world):
    gate = Gate(bash("cat built"))
    view = await start(world, bash("touch a; echo dear > built"), gate, report())
    await gate.reached()
    await saved(world, view)

    await switch_off(world, world.folder / "home")
    await switch_on(world)
    gate.is_open = True

    assert (await world.settle(view)).run.state == "achieved"
    assert (world.api.requests[-1].latest, await losses(world, view)) == ("dear", [])


async def test_the_model_is_told_exactly_which_calls_are_gone(world, monkeypatch):
    released, gate = hold_checkpoints(monkeypatch, after=1), Gate(bash("ls"))
    second_step = [write("b"), call("read", path="a"), bash("touch c")]
    view = await start(world, write("a"), second_step, gate, report())
    await gate.reached()

    await switch_off(world, world.folder / "home")
    released.set()
    await switch_on(world)
    gate.is_open = True

    assert (await world.settle(view)).run.state == "achieved"
    assert "are there:\nwrite b\nbash touch c\nWhat they did" in gate.requests[-1].latest
    assert world.api.requests[-1].latest == "README.md\na"


async def test_the_rest_of_a_reply_does_not_run_on_files_that_it_did_not_expect(world):
    view = await start(
        world, [write("a"), blocked("x"), write("b"), report()], [write("a"), report()]
    )
    await eventually(lambda: ran(view))

    await switch_off(world, world.folder / "home")
    await switch_on(world)

    assert (await world.settle(view)).run.state == "achieved"
    assert [each.is_error for each in world.api.requests[1].results] == [False, True, True, True]
    # Unmarked, this could as well mean an earlier call with the same words, whose effect is there.
    assert "freed (the call that was cut off)\nWhat they did" in world.api.requests[1].latest
    assert work.repository(view).files(view.run.branch.head) == [".gitignore", "README.md", "a"]


async def test_a_command_that_ends_while_no_worker_is_up_keeps_its_effects(world):
    command = blocked("x")
    command["input"]["command"] += " > a"
    view = await start(world, command, report())
    await eventually(lambda: ran(view))

    for process in [world.processes.pop() for _ in list(world.processes)]:
        await process.kill()
    unblock(view)
    await eventually(lambda: list(view.files.commands_dir.glob("subagent/*/outcome.json")))
    (sandbox,) = view.files.commands_dir.glob("subagent/sandbox/*")
    (sandbox / "stop").touch()  # As when it has been idle for long.
    (epoch,) = (world.folder / "home").glob("epoch-*")
    await eventually(lambda: "synced" in epoch.read_text(), "the last to leave")
    await switch_on(world)

    assert world.result(await world.settle(view), "a") == "freed\n"
    assert await losses(world, view) == []


async def test_a_git_that_was_frozen_in_a_checkout_cannot_undo_a_later_edit(world, monkeypatch):
    run, frozen = Git.run, []

    def freeze_the_first_checkout(git, *arguments, **options):
        if arguments[0] == "checkout-index" and not frozen and git.cwd.match("seats/1/files"):
            late = ["sh", "-c", f"read _; echo old > a; echo old > '{git.cwd}/a'"]
            frozen.append(subprocess.Popen(late, cwd=git.cwd, stdin=subprocess.PIPE))
            wait_for(lambda: frozen[0].returncode is not None)
        return run(git, *arguments, **options)

    monkeypatch.setattr(Git, "run", freeze_the_first_checkout)
    view = await start(world, write("a", "new\n"), blocked("x"), report(), a="old\n")
    await eventually(lambda: frozen)
    await world.process("worker").kill()
    await world.spawn("worker")
    await eventually(lambda: ran(view))

    frozen[0].communicate(b"thawed\n")
    unblock(view)

    assert world.result(await world.settle(view), "a") == "new\n"


async def test_a_fork_and_a_cancelled_run_have_the_files_of_any_turn(world):
    gate = Gate(bash("cat a"))
    view = await start(world, write("a", "one\n"), write("a", "two\n"), gate, report())
    await gate.reached()
    await saved(world, view)
    await steering.cancel(view)
    await switch_off(world, world.folder / "home")
    blank(view.files.workspaces / "1/files/a")

    await switch_on(world)
    fork = await forking.fork(world.session, view, turn=2)
    (checkout,) = [
        each for each in await world.events(fork, v.CheckedOut) if each.commit != each.base
    ]

    assert work.repository(fork).read(checkout.commit, "a") == b"one\n"
    assert not any("not recorded" in line for line in world.told)
    await free(view, force=False)
    git(world.project, "apply", view.files.patches / "subagent.patch")
    assert (world.project / "a").read_text() == "two\n"


async def test_a_file_beyond_the_limit_is_refused_and_the_agent_goes_on(world, monkeypatch):
    monkeypatch.setattr(limits, "MOST_FILE_BYTES", 2**20)
    turns = [bash("touch a; truncate -s 3M dump"), report(), [bash("rm dump"), report()]]

    view = await world.settle(await start(world, *turns))

    assert view.run.state == "achieved"
    assert (
        "Not merged. 'dump' has 3 MiB, and a file of a run can have 1."
        in world.api.requests[2].latest
    )
