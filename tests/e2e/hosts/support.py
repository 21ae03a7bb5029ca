"""Losing machines and disks, and holding a model's reply until the test is ready for it."""

import asyncio
import os
import shutil
import threading

import psutil

from events import vocabulary as v
from subagent_worker.sandbox.supervisor import records
from subagent_worker.workspace.git.snapshots import Snapshots
from tests.support.machine import eventually, is_alive, wait_for

SHORT_LEASE = 0.5


class Gate:
    """A turn of a script, which the model gives only once the gate is open."""

    def __init__(self, turn):
        self._turn, self.is_open, self.requests = turn, False, []

    async def __call__(self, request):
        self.requests.append(request)
        await eventually(lambda: self.is_open)
        return self._turn(request) if callable(self._turn) else self._turn

    async def reached(self):
        await eventually(lambda: self.requests, "the model's turn")


async def saved(world, view, agent="subagent"):
    """Wait until a checkpoint holds all that the agent has done."""
    return await world.until(view, lambda run: not run.agents[agent].unsaved)


def hold_checkpoints(monkeypatch, after):
    """Let so many checkpoints pass, and keep the next from finishing until the event is set."""
    take, count, released = Snapshots.take, iter(range(1000)), threading.Event()

    def held(*arguments):
        if next(count) == after:
            wait_for(released.is_set)
            raise OSError("Its machine is gone.")
        return take(*arguments)

    monkeypatch.setattr(Snapshots, "take", held)
    return released


async def switch_off(world, home):
    """Kill every process that uses a home, sandboxes included, with no time to tidy up."""
    for process in [each for each in world.processes if each.home.root == home]:
        await process.kill()
        world.processes.remove(process)
    claims = (each.read_text().split("\n") for each in home.glob(f"**/sandbox/*/{records.CLAIM}"))
    for *_, pid, _ in (claim for claim in claims if len(claim) > 1):
        if is_alive(pid):
            os.kill(int(pid), 9)
            await eventually(lambda pid=pid: not psutil.pid_exists(int(pid)), "a sandbox to end")


async def destroy(world, host):
    await switch_off(world, world.folder / host)
    await asyncio.to_thread(shutil.rmtree, world.folder / host, ignore_errors=True)


async def switch_on(world):
    for kind in ("coordinator", "worker", "judge"):
        await world.spawn(kind)


def back_up(world):
    return shutil.copytree(world.redis.folder, world.folder / "backup")


def restore(world, backup):
    """Only Redis goes back, and the processes stay up."""
    world.redis.kill()
    shutil.rmtree(world.redis.folder)
    shutil.copytree(backup, world.redis.folder)
    world.redis.start()


async def losses(world, view):
    return [view.text(each.calls) for each in await world.events(view, v.FilesLost)]
