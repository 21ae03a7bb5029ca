"""What 200 finished runs cost `list` and Redis's start: `python -m benchmarks.many_runs`."""

import asyncio
import resource
import statistics
import subprocess
import tempfile
import time
from itertools import islice
from pathlib import Path

from benchmarks.web import history
from events import vocabulary as v
from events.store.log import Writer
from ops.runs.session import open_session
from ops.settings import Config, load
from ops.stack import embedded
from ops.stack.supervisor import PERENNIAL
from tests.support.machine import clean_environment

RUNS, EVENTS, AT_ONCE, ROUNDS = 200, 3000, 5, 5


async def fill(config: Config, runs: int) -> None:
    """Append as agents do: a few events at a time, each to the run's log and to the agent's."""
    async with open_session(config, print) as session:
        await session.log.redis.config_set("appendfsync", "no")  # Only to save time here.
        for run in (f"{number:08x}" for number in range(runs)):
            config.home.run(run).create()
            events = list(islice(history(config.home.run(run).blobs, 20), EVENTS - 1))
            events.append(v.RunEnded("cancelled", "It is only here to be listed.", False))
            for seen in range(0, EVENTS, AT_ONCE):
                batch, writer = events[seen : seen + AT_ONCE], Writer("lead", seen)
                await session.log.append(run, batch, seen=seen, writer=writer)
        await asyncio.sleep(5)  # Less than the stack stays up after its last client.


def start_seconds(config: Config) -> float:
    embedded.stop(config)
    began = time.perf_counter()
    asyncio.run(_connect(config))
    return time.perf_counter() - began


async def _connect(config: Config) -> None:
    async with open_session(config, lambda _: None):
        pass


def list_cpu_seconds(config: Config) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([*PERENNIAL, "list"], env=config.environment, capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(folder: Path, runs: int) -> str:
    config = load(folder, environment=clean_environment(folder))
    try:
        asyncio.run(fill(config, runs))
        first = list_cpu_seconds(config)
        later = statistics.median(list_cpu_seconds(config) for _ in range(ROUNDS))
        start = statistics.median(start_seconds(config) for _ in range(ROUNDS))
    finally:
        embedded.stop(config)
    stored = sum(each.stat().st_size for each in config.home.root.glob("redis/appendonlydir/*"))
    return (
        f"{runs} runs of {EVENTS:,} events: `list` takes {later:.2f} s of CPU ({first:.2f} s the "
        f"first time); Redis answers after {start:.2f} s, with {stored / 1e6:.0f} MB on disk"
    )


if __name__ == "__main__":
    for count in (1, RUNS):
        with tempfile.TemporaryDirectory() as scratch:
            print(measure(Path(scratch), count), flush=True)
