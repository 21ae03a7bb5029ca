"""`doctor --check`: runs checks as a judge would before the work, without a run or a model."""

import asyncio
from typing import NamedTuple

from events.text import abridge
from judge import diagnosis
from judge.check_runner import CheckRunner
from judge.rules import checks, environment
from judge.rules.counts import count_tests
from subagent_worker.sandbox import stop_commands
from subagent_worker.workspace.host import Host, WorkspaceSpec
from subagent_worker.workspace.placement import Placement

OUTPUT_CHARACTERS = 2000


class Tried(NamedTuple):
    is_sound: bool  # A check that merely fails is sound: it can prove new work.
    text: str
    setup: str | None = None


async def try_checks(spec: WorkspaceSpec, host: Host) -> list[Tried]:
    runner, base = CheckRunner(spec, host, Placement(), asyncio.Event()), spec.origin.base
    try:
        return [await _try(runner, f"c{n}", base, each) for n, each in enumerate(spec.checks)]
    finally:
        await stop_commands(spec.files.commands_dir)


async def _try(runner: CheckRunner, name: str, base: str, check: str) -> Tried:
    command = await diagnosis.wrap_check(runner, base, await runner.files(base), check)
    clean = await runner.run(name, base, command)
    output = abridge(f"{clean.output}\n{clean.install_failure}".strip(), OUTPUT_CHARACTERS)
    if not clean.setup_failed:
        cause = await diagnosis.diagnose(runner, f"{name}-theirs", base, base, check, clean)
        if cause:
            return Tried(False, f"`{check}`: {cause.text}\n{output}", cause.setup)
    if why := environment.baseline_problem(clean):
        return Tried(False, f"`{check}`: {why}\n{output}")
    if missing := checks.missing_tools(clean.output):
        return Tried(False, f"`{check}`: Not found: {', '.join(missing)}.\n{output}")
    ending = "does not finish" if clean.status is None else f"exits {clean.status}"
    if skipped := count_tests(clean.output).skipped:
        ending += f", with {skipped} tests skipped,"
    text = f"`{check}` {ending} on a clean copy. No build output of yours changes that."
    return Tried(True, text if clean.status == 0 else f"{text}\n{output}")
