"""How fast a subagent starts in a large repository, and whether parallel edits merge.

    uv run python -m benchmarks.workspace [--files 50000]

Prints JSON, and exits with 1 if a target is missed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from subagent_worker.workspace.git import Checkout, Repository, capture

ROUNDS = 5
SUBAGENTS = 16
TARGET_SPEEDUP = 5
FILES_PER_FOLDER = 50
EDITS_PER_ROUND = 20


class Stopwatch:
    def __init__(self) -> None:
        self._seconds: dict[str, list[float]] = defaultdict(list)

    @contextmanager
    def timing(self, name: str) -> Iterator[None]:
        os.sync()  # So that one step does not pay for the writes of the last.
        started = time.perf_counter()
        yield
        self._seconds[name].append(time.perf_counter() - started)

    def medians(self) -> dict[str, float]:
        return {name: round(statistics.median(all), 3) for name, all in self._seconds.items()}


def git(directory: Path, *arguments: str, feed: bytes = b"") -> None:
    env = {"PATH": os.environ["PATH"]}
    subprocess.run(["git", *arguments], cwd=directory, env=env, input=feed, check=True)


def file_name(number: int) -> str:
    folder = number // FILES_PER_FOLDER
    return f"package{folder // 30}/module{folder}/file{number}.py"


def make_project(directory: Path, files: int) -> Path:
    """A packed repository of distinct files of about 1 KB."""
    stream = ["commit refs/heads/main\ncommitter A <a@example.com> 0 +0000\ndata 0\n"]
    for number in range(files):
        content = "".join(f"value_{number}_{line} = {line}\n" for line in range(4 * SUBAGENTS))
        stream.append(f"M 644 inline {file_name(number)}\ndata {len(content)}\n{content}\n")
    directory.mkdir()
    git(directory, "init", "--quiet", "--initial-branch=main")
    git(directory, "fast-import", "--quiet", feed="".join(stream).encode())
    git(directory, "reset", "--quiet", "--hard")
    return directory


def new_checkout(repository: Repository, path: Path) -> Checkout:
    fence = path.with_suffix(".desk")
    fence.mkdir()
    return Checkout(repository, path, fence)


def time_starts(scratch: Path, files: int) -> dict[str, float]:
    """Each round, a subagent leaves edits and litter, and the next starts from another commit."""
    watch = Stopwatch()
    project = make_project(scratch / "large", files)
    with watch.timing("capture"):
        origin = capture(project, scratch / "large.git")
    repository = Repository(scratch / "large.git", origin)
    checkout = new_checkout(repository, scratch / "reused")
    with watch.timing("first_start"):
        checkout.reset(origin.base)

    head = start = origin.base
    for turn in range(ROUNDS):
        with watch.timing("fresh_clone"):
            git(scratch, "clone", "--quiet", "--shared", str(project), f"clone{turn}")
        for number in range(turn, files, files // EDITS_PER_ROUND):
            edited = checkout.path / file_name(number)
            edited.write_text(f"edited = {turn}\n")
            edited.with_suffix(".pyc").touch()
        with watch.timing("snapshot"):
            work = checkout.snapshot(start, "Work")
        with watch.timing("merge"):
            merged = repository.merge(head, start, work, "Work")
        assert isinstance(merged, str)
        start, head = head, merged
        with watch.timing("later_start"):
            checkout.reset(start)
    return watch.medians()


def edits_that_survive(scratch: Path) -> int:
    """Every subagent edits its own line of one shared file, and adds a file, at the same time."""
    project = make_project(scratch / "small", 1000)
    origin = capture(project, scratch / "small.git")
    repository = Repository(scratch / "small.git", origin)

    def work(number: int) -> str:
        checkout = new_checkout(repository, scratch / f"subagent{number}")
        checkout.reset(origin.base)
        shared = checkout.path / file_name(0)
        shared.write_text(shared.read_text().replace(f"value_0_{4 * number} ", f"by_{number} "))
        (checkout.path / f"new{number}").touch()
        return checkout.snapshot(origin.base, "Work")

    head = origin.base
    with ThreadPoolExecutor(SUBAGENTS) as pool:
        for commit in pool.map(work, range(SUBAGENTS)):
            merged = repository.merge(head, origin.base, commit, "Work")
            head = merged if isinstance(merged, str) else head
    repository.apply(head)
    shared = (project / file_name(0)).read_text()
    return sum(f"by_{n} " in shared and (project / f"new{n}").exists() for n in range(SUBAGENTS))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=50_000)
    files = parser.parse_args().files
    with tempfile.TemporaryDirectory(prefix="perennial-benchmark-") as scratch:
        seconds = time_starts(Path(scratch), files)
        merged = edits_that_survive(Path(scratch))
    speedup = round(seconds["fresh_clone"] / seconds["later_start"], 1)
    print(json.dumps({"files": files, "seconds": seconds, "speedup": speedup, "merged": merged}))
    return 0 if speedup >= TARGET_SPEEDUP and merged == SUBAGENTS else 1


if __name__ == "__main__":
    sys.exit(main())
