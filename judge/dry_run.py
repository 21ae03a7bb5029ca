"""`doctor --check`: runs checks as a judge would before the work, without a run or a model."""

import asyncio
import secrets
from collections.abc import Sequence
from typing import NamedTuple

from events.store.home import RunFiles
from events.text import abridge
from judge import diagnosis
from judge.check_runner import CheckRunner
from judge.rules import checks, environment
from judge.rules.counts import count_tests
from ops.runs.cleanup import remove_tree
from ops.runs.starting import confinement_of
from ops.settings import Config
from ops.settings.credentials import command_environment
from ops.stack import programs
from ops.stack.host import host_of
from subagent_worker.sandbox import stop_commands
from subagent_worker.workspace.git import capture
from subagent_worker.workspace.host import WorkspaceSpec

OUTPUT_CHARACTERS = 2000


class Tried(NamedTuple):
    is_sound: bool  # A check that merely fails is sound: it can prove new work.
    text: str
    setup: str | None = None


async def try_checks(config: Config, commands: Sequence[str]) -> list[Tried]:
    host, files = host_of(config), RunFiles(config.home.root / f"doctor-{secrets.token_hex(4)}")
    programs.put_git_on_path()
    try:
        origin = capture(config.directory, files.repository, [config.home.root])
        spec = WorkspaceSpec(
            files,
            origin,
            confinement_of(config),
            command_environment(config),
            config.settings.setup,
            tuple(commands),
        )
        runner = CheckRunner(spec, host, asyncio.Event())
        return [await _try(runner, f"c{n}", origin.base, each) for n, each in enumerate(commands)]
    finally:
        await stop_commands(files.commands_dir)
        remove_tree(files.root)


async def _try(runner: CheckRunner, name: str, base: str, check: str) -> Tried:
    command = await diagnosis.harnessed(runner, base, await runner.files(base), check)
    clean = await runner.run(name, base, command)
    output = abridge(f"{clean.output}\n{clean.install_failure}".strip(), OUTPUT_CHARACTERS)
    if not clean.setup_failed and (
        odd := await diagnosis.diagnose(runner, f"{name}-theirs", base, base, check, clean)
    ):
        return Tried(False, f"`{check}`: {odd.text}\n{output}", odd.setup)
    if why := environment.obstacle_at_start(clean):
        return Tried(False, f"`{check}`: {why}\n{output}")
    if missing := checks.missing_tools(clean.output):
        return Tried(False, f"`{check}`: Not found: {', '.join(missing)}.\n{output}")
    ending = "does not finish" if clean.status is None else f"exits {clean.status}"
    if skipped := count_tests(clean.output).skipped:
        ending += f", with {skipped} tests skipped,"
    text = f"`{check}` {ending} on a clean copy. No build output of yours changes that."
    return Tried(True, text if clean.status == 0 else f"{text}\n{output}")
