"""The time of a step when every request to the object store takes 80 ms longer."""

import asyncio
import statistics
import tempfile
from pathlib import Path

from benchmarks.harness import Stack
from benchmarks.speed.api import Lenient
from benchmarks.speed.steps import file_text
from ops.testing import Reply, call
from tests.support.scripts import bash, report, write
from tests.support.seaweed import SeaweedServer
from tests.support.slow_proxy import SlowProxy

DELAY, STEPS, WARM_UP = 0.08, 40, 3
THINKING = 0.3
KINDS = {
    "read": lambda n: [call("read", path="file", limit=100 + n)],
    "a command that changes nothing": lambda n: [bash(f"cat file; echo {n}")],
    "write": lambda n: [write(f"{n}.txt", file_text(n))],
    "three writes and a command": lambda n: [
        *(write(f"{n}{part}.txt", file_text(n) + part) for part in "abc"),
        bash(f"cp {n}a.txt {n}d.txt"),
    ],
}


class Stepper:
    def __init__(self, calls, thinking):
        self.calls, self.thinking, self.gaps, self.last = calls, thinking, [], None

    def __call__(self, request):
        if self.last:
            self.gaps.append(1000 * (request.received_at - self.last.replied_at))
        self.last, step = request, len(self.gaps)
        return Reply(*self.calls(step) if step < STEPS else [report()], delay=self.thinking)


async def _measure(server, proxy):
    login = f"{server.access_key}:{server.secret_key}"
    settings = f"""
        store_url = "s3://{login}@{server.bucket}?endpoint={proxy.endpoint}&region={server.region}"
        workflow = "steps"
        workflows.steps.steps = [{{ name = "work", role = "subagent" }}]
        roles.subagent.handoffs = false
    """
    async with Stack(None, settings, files={"file": file_text(0)}, api=Lenient) as stack:
        for kind, calls in KINDS.items():
            figures = []
            for proxy.delay, thinking in ((0, 0), (DELAY, 0), (DELAY, THINKING)):
                stack.api.script = script = Stepper(calls, thinking)
                await stack.finish(await stack.start("Take the steps"))
                gaps = script.gaps[WARM_UP:]
                figures.append(f"{statistics.median(gaps):.0f} ms (at most {max(gaps):.0f})")
            yield f"{kind}: near {figures[0]}; far {figures[1]}; far, replies of 0.3 s {figures[2]}"


def store(_):
    async def lines(server, proxy):
        return [line async for line in _measure(server, proxy)]

    with (
        tempfile.TemporaryDirectory() as folder,
        SeaweedServer(Path(folder)) as server,
        SlowProxy(server, 0) as proxy,
    ):
        yield from asyncio.run(lines(server, proxy))
