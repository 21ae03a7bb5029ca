"""Runs a finished run's checks again, here, on files that differ from those it was judged on."""

import asyncio
import time
from dataclasses import replace
from typing import NamedTuple

from events import vocabulary as v
from events.commands import JUDGE
from events.documents import Machine
from events.state.steps import Exam
from events.state.view import RunView
from events.store.home import RunFiles
from judge.check_runner import CheckRunner
from judge.check_runs import run_once
from judge.work import ExaminedWork
from subagent_worker.sandbox import stop_commands
from subagent_worker.workspace.host import Host, WorkspaceSpec
from subagent_worker.workspace.placement import Placement


class Rechecked(NamedTuple):
    result: v.Result
    evidence: str


async def recheck(
    view: RunView, commit: str, host: Host, machine: Machine, scratch: RunFiles
) -> dict[str, Rechecked]:
    """Each criterion's result. Copies go in `scratch`, as a finished run's own are deleted."""
    scratch.repository = view.files.repository
    spec = replace(WorkspaceSpec.of(view, host), files=scratch)
    runner = CheckRunner(spec, host, Placement(), asyncio.Event())
    exam = Exam(v.ExamOpened("again", "verdict", commit, JUDGE, ()), 0, 0, time.time())
    work = await ExaminedWork.of(view, exam, runner, view.run.branch.base)
    results = {}
    try:
        for criterion in (each for each in view.criteria if each.command):
            if lacking := criterion.fixed_needs - machine.offers:
                why = f"This machine does not offer {', '.join(sorted(lacking))}."
                results[criterion.id] = Rechecked("unverifiable", why)
            else:
                ran = await run_once(work, criterion, 0)
                results[criterion.id] = Rechecked(ran.result, view.text(ran.evidence))
    finally:
        await stop_commands(scratch.commands_dir)
    return results
