"""What the supervisor and each sandbox add to a command: `python benchmarks/sandbox.py`."""

import asyncio
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from subagent_worker.sandbox import Limits, Sandbox, Shell, Walls, credential_paths, probe

ROUNDS = 200


def make_shell(sandbox: Sandbox, home: Path) -> Shell:
    checkout, cache = home / "checkout", home / "cache"
    checkout.mkdir(exist_ok=True)
    walls = Walls((checkout, cache), (), (home, *credential_paths(Path.home())), network=True)
    env = {"PATH": os.defpath, "HOME": str(Path.home())}
    return Shell(sandbox, walls, checkout, home / "scratch", cache, env)


async def time_command(shell: Shell, directory: Path) -> float:
    began = time.perf_counter()
    job = await shell.start(directory, "true", Limits(seconds=60))
    outcome = await job.wait(60)
    if outcome is None or outcome.status != 0:
        raise SystemExit(f"{shell.sandbox.kind}: {outcome} {job.output()}")
    return time.perf_counter() - began


def time_bare_bash() -> float:
    began = time.perf_counter()
    subprocess.run(["bash", "-c", "true"], check=True)
    return time.perf_counter() - began


async def measure(home: Path) -> dict[str, list[float]]:
    """The kinds take turns, so that a busy moment weighs on all alike."""
    shells = [
        make_shell(probe(kind, lambda: shutil.which("bwrap") or "bwrap"), home)
        for kind in ("none", "bubblewrap", "landlock")
    ]
    seconds: dict[str, list[float]] = defaultdict(list)
    for number in range(ROUNDS):
        seconds["bash"].append(time_bare_bash())
        for shell in shells:
            kind = shell.sandbox.kind
            seconds[kind].append(await time_command(shell, home / f"{kind}-{number}"))
    return seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        seconds = asyncio.run(measure(Path(home)))
    ms = {name: statistics.median(times) * 1000 for name, times in seconds.items()}
    print(f"Medians of {ROUNDS} runs of `true`. Bare bash takes {ms['bash']:.1f} ms.")
    for name, kind, baseline in (
        ("the supervisor", "none", "bash"),
        ("bubblewrap", "bubblewrap", "none"),
        ("Landlock", "landlock", "none"),
    ):
        print(f"{name} adds {ms[kind] - ms[baseline]:.1f} ms ({ms[kind]:.1f} ms in all)")


if __name__ == "__main__":
    main()
