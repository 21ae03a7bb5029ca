"""Many agents at once, each of which waits two seconds for every reply."""

import asyncio
import os
import time
from contextlib import asynccontextmanager

from benchmarks.harness import Stack
from benchmarks.speed.api import Lenient
from benchmarks.speed.processes import available_bytes
from benchmarks.speed.steps import file_text
from events.store.streams import members
from ops.testing import Reply, call
from tests.support.machine import eventually
from tests.support.scripts import dispatch

REPLY_SECONDS = 2.0
SLOTS = 16
DISPATCHES_A_REPLY = 100


class Crowd:
    """A lead that dispatches `size` subagents, which read for ever.

    Until `together` of them have their checkouts, those that do are kept waiting for a reply.
    """

    def __init__(self, size, together):
        self.size, self.dispatched = size, 0
        self.together, self.reading = together, 0
        self.assembled = asyncio.Event()
        self.requests = 0

    async def __call__(self, request):
        if request.role == "lead":
            numbers = range(self.dispatched, self.size)[:DISPATCHES_A_REPLY]
            self.dispatched += len(numbers)
            calls = [dispatch(f"{number} Read.", background=True) for number in numbers]
            return Reply(*calls or [call("wait")])
        self.requests += 1
        if request.turn == 1 and not self.assembled.is_set():
            await self._assemble()
        return Reply(call("read", path="file", limit=100 + request.turn), delay=REPLY_SECONDS)

    async def _assemble(self):
        place = self.reading = self.reading + 1
        if place == self.together:
            self.assembled.set()
        await self.assembled.wait()
        await asyncio.sleep(REPLY_SECONDS * place / self.together)  # Real agents are not in step.

    async def rate(self, seconds):
        while not self.assembled.is_set():  # It belongs to the stand-in's event loop.
            await asyncio.sleep(0.1)
        await asyncio.sleep(3 * REPLY_SECONDS)
        before, began = self.requests, time.perf_counter()
        await asyncio.sleep(seconds)
        return (self.requests - before) / (time.perf_counter() - began)


@asynccontextmanager
async def fleet(crowd, workers, slots):
    settings = f"""
        slots = {slots}
        parallel = {crowd.size}
        workflow = "crowd"
        workflows.crowd.steps = [{{ name = "work", role = "lead" }}]
        roles.lead.handoffs = false
        roles.subagent.handoffs = false
    """
    async with Stack(crowd, settings, files={"file": file_text(0)}, api=Lenient) as stack:
        for _ in range(workers - 1):
            stack.spawn("worker")
        await eventually(lambda: workers_up(stack))
        yield stack


async def workers_up(stack):
    present = await members(stack.session.log.redis)
    return sum(member.kind == "worker" for member in present) == len(stack.all("worker"))


async def _crowd(agents):
    script, workers = Crowd(agents, together=agents), os.cpu_count()
    async with fleet(script, workers, slots=agents // workers + 2) as stack:
        free = available_bytes()
        await stack.start("Have everything read")
        rate, each = await script.rate(10 * REPLY_SECONDS), (free - available_bytes()) / agents
    return (
        f"{agents} agents on {workers} workers: {rate:.0f} steps a second, "
        f"{rate * REPLY_SECONDS / agents:.1%} of the ideal; {each / 1e6:.1f} MB each"
    )


async def _rate_of(workers):
    script = Crowd(workers * SLOTS + 4, together=workers * SLOTS)  # Some always wait for a slot.
    async with fleet(script, workers, SLOTS) as stack:
        await stack.start("Have everything read")
        return await script.rate(6 * REPLY_SECONDS)


def crowd(_):
    for agents in (200, 500):
        yield asyncio.run(_crowd(agents))


def scaling(_):
    for workers in (1, 2, 4, 8):
        rate = asyncio.run(_rate_of(workers))
        share = rate * REPLY_SECONDS / (workers * SLOTS)
        yield f"{workers} x {SLOTS} slots: {rate:.1f} steps a second, {share:.1%} of the ideal"
