"""How long the page takes to open a run of 100,000 events: `python -m benchmarks.web`."""

import asyncio
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from playwright.async_api import Browser, Page

from events import vocabulary as v
from events.money import Cost, TokenUsage
from events.spec import Spec, Step, Workflow
from events.store.blobs import Blobs
from events.store.connection import connect
from events.store.home import Home
from events.store.log import Log
from events.text import Text
from ops.stack.supervisor import PERENNIAL
from tests.e2e.web.support import chromium
from tests.support.machine import RedisServer, clean_environment

RUN, EVENTS, ROUNDS = "b16b16b1", 100_000, 5
SHAPES = {"10,000 agents": 1, "100 agents": 199}  # Turns that each agent takes.

# Resolves to the milliseconds from the start of navigation to a frame with lanes and transcript.
UNTIL_DRAWN = """() => new Promise(function look(resolve) {
  const drawn = document.querySelector(".lane") && document.querySelector(".item");
  requestAnimationFrame(() => (drawn ? resolve(performance.now()) : look(resolve)));
})"""


def history(blobs: Blobs, turns: int) -> Iterator[v.Event]:
    spec = Spec(
        task="A big run",
        directory="/project",
        branch="perennial/big",
        origin={"root": "/project"},
        workflow=Workflow("default", (Step(name="work"),)),
        roles={},
        models={},
    )
    text = blobs.put(b"Do your part.")
    reply = blobs.save({"content": [{"type": "text", "text": "Working on it."}]})
    yield v.RunStarted(v.FORMAT, spec.task, blobs.save(spec), "0" * 40)
    yield v.StepBegan("work")
    yield v.AgentStarted("lead", "lead", "Lead", "lead", "work")
    yield v.GenerationBegan("lead", 1, text, text, "start", "5m", 13)
    for number in range(EVENTS // (5 + 5 * turns)):
        agent, title = f"s{number}", f"Port module {number}"
        yield v.Dispatched("lead", f"{number}-1", agent, title, Text(title))
        yield v.AgentStarted(agent, "subagent", title, "seat", "work", parent="lead")
        yield v.Claimed(agent, "worker")
        yield v.GenerationBegan(agent, 1, text, text, "start", "5m", 13)
        for turn in range(turns):
            yield v.Requested(agent, 32_000, 40_000, 0.9)
            yield v.Billed(
                agent, "model", 2.0, TokenUsage(5, 200, 8000, 400), Cost(0.01, 0.01, 0.01)
            )
            yield v.Replied(agent, reply, "tool_use", 8405, 200, 800, 8400)
            yield v.ToolStarted(agent, f"{turn}-1", "bash", "pytest -q")
            yield v.ToolFinished(agent, f"{turn}-1", "bash", text, "0" * 12, 13)
        yield v.AgentEnded(agent, "reported", Text("Ported it; its tests pass."))


async def time_to_open(page: Page, url: str) -> float:
    await page.goto(f"{url}#/runs/{RUN}/agents", wait_until="commit")
    milliseconds = await page.evaluate(UNTIL_DRAWN)
    await page.close()
    return float(milliseconds)


async def open_twice(browser: Browser, environment: dict[str, str]) -> tuple[float, float]:
    """The first time is the instant a new server listens, so it has read nothing ahead."""
    first, second = await browser.new_page(), await browser.new_page()
    server = await asyncio.create_subprocess_exec(
        *PERENNIAL, "serve", "--port", "0", env=environment, stdout=asyncio.subprocess.PIPE
    )
    try:
        assert server.stdout
        url = (await server.stdout.readline()).decode().split()[-1]
        return await time_to_open(first, url), await time_to_open(second, url)
    finally:
        server.terminate()
        await server.wait()


async def measure(browser: Browser, folder: Path, turns: int) -> list[tuple[float, float]]:
    home = Home(folder / "home")
    home.run(RUN).create()
    began, events = time.time() - EVENTS, history(home.run(RUN).blobs, turns)
    entries = [v.Entry(n, began + n, None, event) for n, event in enumerate(events, 1)]
    with RedisServer(folder / "redis") as server:
        async with connect(server.url, retries=0) as redis:
            await Log(redis, home).install(RUN, entries)
        environment = clean_environment(folder) | {"PERENNIAL_REDIS_URL": server.url}
        return [await open_twice(browser, environment) for _ in range(ROUNDS)]


async def main() -> None:
    async with chromium() as browser:
        for shape, turns in SHAPES.items():
            with tempfile.TemporaryDirectory() as folder:
                times = await measure(browser, Path(folder), turns)
            for name, each in zip(("cold", "warm"), zip(*times, strict=True), strict=True):
                median = statistics.median(each)
                print(f"{shape}, {name}: {median:.0f} ms ({min(each):.0f} to {max(each):.0f})")


if __name__ == "__main__":
    asyncio.run(main())
