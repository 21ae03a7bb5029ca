"""Detects a broken environment by comparing a check with and without the person's build output."""

from collections.abc import Sequence

from msgspec import Struct

from events.documents import HiddenFile
from judge.check_runner import CheckRunner
from judge.rules import checks, environment, tampering
from judge.rules.check_result import CheckResult
from judge.rules.environment import Difference


class EnvironmentDiagnosis(Struct, frozen=True):
    text: str
    difference: Difference
    setup: str | None  # A `setup` command that would probably fix the difference.


async def wrap_check(runner: CheckRunner, base: str, files: list[str], check: str) -> str:
    """Wrap a check in a shell script that also reports any missing tools."""
    scripts = {name: await runner.read(base, name) for name in tampering.scripts_of(check, files)}
    return checks.wrap_check(check, (text for n, text in scripts.items() if _is_shell(n, text)))


async def diagnose(
    runner: CheckRunner,
    name: str,
    base: str,
    commit: str,
    check: str,
    clean: CheckResult,
    hidden: Sequence[HiddenFile] = (),
) -> EnvironmentDiagnosis | None:
    """Rerun a check with the person's build output, and explain any difference from `clean`."""
    if not runner.outputs:
        return None  # Without build output, both runs would be the same.
    files = await runner.files(base)
    command = await wrap_check(runner, base, files, check)
    local = await runner.run(name, commit, command, clean=False, hidden=hidden)
    found = environment.difference(local, clean)
    # A better result on the clean copy is expected if there is a `setup`, or if the check ran
    # at another path: build output often works only where it was made.
    if found is None or ((runner.setup or local.elsewhere) and not found.harms_copy):
        return None
    causes = environment.likely_causes(runner.outputs, check, clean.output)
    package = await runner.read(base, "package.json") if "package.json" in files else "{}"
    setup = environment.proposed_setup(causes, {*files, *runner.shared}, package)
    if not found.harms_copy or (setup and runner.setup and setup in runner.setup):
        setup = None
    elif setup and runner.setup:
        setup = f"{runner.setup} && {setup}"
    return EnvironmentDiagnosis(environment.explanation(found, causes, setup), found, setup)


def _is_shell(name: str, text: str) -> bool:
    return name.endswith(".sh") or text.partition("\n")[0].endswith(("/sh", " sh", "dash"))
