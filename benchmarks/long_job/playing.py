"""One run of the job through the real stack, and what it leaves to be read."""

import asyncio
import os
import random
import statistics
from dataclasses import dataclass

from benchmarks.harness import Stack
from benchmarks.long_job.flaky import flaky_test
from benchmarks.long_job.model import Heard, Model
from benchmarks.replay.script import TASK
from benchmarks.replay.shell import ReplayError
from events.state.run import RunState
from events.vocabulary import CheckRan


@dataclass(frozen=True)
class Played:
    run: RunState
    entries: list
    heard: list[Heard]
    checks: dict[str, str]  # Each criterion's command.
    outputs: dict[str, str]  # Those of the checks that failed, by blob.
    tree: str | None  # That of the published branch.
    load: float

    def events(self, kind):
        return [entry.event for entry in self.of(kind)]

    def of(self, kind):
        return [entry for entry in self.entries if isinstance(entry.event, kind)]


async def play(upstream, plan, seeds, *, follow, flaky, eager, random_seed):
    async with flaky_test(upstream, plan, random.Random(random_seed), flaky) as test:
        model = Model(upstream, plan, seeds, test, eager)
        settings = f"follow_head = {str(follow).lower()}"
        async with Stack(model, settings, check_out=upstream.check_out_start) as stack:
            view = await stack.start(TASK, plan.suite, clarify=True, unattended=True)
            load = await _until_it_stops(stack, view)
            entries = await view.log.read(view.run.id)
            _note_log(upstream.shell, stack, entries)
            runs = (entry.event for entry in entries if isinstance(entry.event, CheckRan))
            failed = (each.output for each in runs if each.result == "fail")
            outputs = {name: view.blobs.get(name).decode() for name in failed}
            is_published = view.run.ended.published if view.run.ended else view.run.branch.published
            tree = upstream.take(stack.project, view.spec.branch) if is_published else None
            checks = {each.id: each.check for each in view.criteria}
            return Played(view.run, entries, model.heard, checks, outputs, tree, load)


async def _until_it_stops(stack, view):
    """Gives the machine's mean load meanwhile."""
    loads = [os.getloadavg()[0]]
    while not (view.run.ended or view.run.paused or view.run.dialogue.open):
        if not all(process.is_alive() for process in stack.processes):
            raise ReplayError(f"a process of the stack died:\n{stack.log_file.read_text()}")
        await asyncio.sleep(0.5)
        await view.refresh()
        loads.append(os.getloadavg()[0])
    return statistics.mean(loads)


def _note_log(shell, stack, entries):
    shell.note(f"# stack.log\n{stack.log_file.read_text(errors='replace')}\n# The run's events")
    for entry in entries:
        shell.note(f"{entry.at - entries[0].at:8.2f} {entry.event}")
