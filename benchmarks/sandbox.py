"""What each kind of sandbox costs: a command, and a subagent's start among many dependencies.

    uv run python -m benchmarks.sandbox [--megabytes 500] [--files 25000]

The model is scripted. Exits with 1 if a subagent takes a second to start where overlays work.
"""

import argparse
import asyncio
import os
import statistics
import sys

from benchmarks.harness import Stack
from tests.support.scripts import bash, dispatch, play, report, write

SETTINGS = {
    "overlays": "",
    "no overlays": "overlays = false",
    "Landlock": 'sandbox = "landlock"',
    "no sandbox": 'sandbox = "none"',
}
SUBAGENTS, COMMANDS = 3, 40
FILES_PER_PACKAGE = 25
TARGET_SECONDS = 1.0


def make_dependencies(project, megabytes, files):
    for number in range(files):
        file = project / f"node_modules/package{number // FILES_PER_PACKAGE}/{number}.js"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(os.urandom(megabytes * 2**20 // files))
    os.sync()


async def measure(settings, megabytes, files):
    """Each subagent's first command reads a dependency, and then writes to it."""
    last, starts, commands = {}, [], []

    def subagent(request):
        if earlier := last.get(request.opening):
            assert not request.results[0].is_error, request.latest
            gap = request.received_at - earlier.replied_at
            (starts if request.turn == 1 else commands).append(gap)
        last[request.opening] = request
        if request.turn == 0:
            return bash("test -s node_modules/package0/0.js && echo >> node_modules/package0/0.js")
        if request.turn <= COMMANDS:
            return bash(f"echo {request.turn}")
        return [write("done"), report()]

    turns = [dispatch(f"worker {number}") for number in range(SUBAGENTS)]
    script = play(lead=[*turns, report()], worker=subagent)
    async with Stack(script, settings, files={".gitignore": "node_modules/\n"}) as stack:
        make_dependencies(stack.project, megabytes, files)
        await stack.finish(await stack.start("Work", "test -f done"))
    return starts, statistics.median(commands)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=500)
    parser.add_argument("--files", type=int, default=25_000)
    options, slowest = parser.parse_args(), {}
    for name, settings in SETTINGS.items():
        (first, *later), step = asyncio.run(measure(settings, options.megabytes, options.files))
        slowest[name] = max(first, *later)
        print(
            f"{name}: the first subagent starts in {first:.2f} s, a later one in "
            f"{statistics.median(later):.2f} s; a shell step takes {1000 * step:.1f} ms",
            flush=True,
        )
    return int(slowest["overlays"] >= TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
