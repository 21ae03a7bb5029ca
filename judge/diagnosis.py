"""Finds a broken environment before the work, by running a check as the person has it too."""

from msgspec import Struct

from judge.bench import Bench, CheckResult
from judge.rules import checks, environment, tampering
from judge.rules.environment import Difference


class EnvironmentDiagnosis(Struct, frozen=True):
    text: str
    difference: Difference
    setup: str | None  # One that would probably mend it.


async def harnessed(runner: Bench, base: str, files: list[str], check: str) -> str:
    """The command that runs a check, and shows any tool that it misses."""
    scripts = {name: await runner.read(base, name) for name in tampering.scripts_of(check, files)}
    return checks.harnessed(check, (text for n, text in scripts.items() if _is_shell(n, text)))


async def diagnose(
    runner: Bench, name: str, base: str, commit: str, check: str, clean: CheckResult
) -> EnvironmentDiagnosis | None:
    """`clean` is how the check went on the judge's copy of `commit`."""
    if not runner.outputs:
        return None  # The two would be the same.
    files = await runner.files(base)
    command = await harnessed(runner, base, files, check)
    local = await runner.run(name, commit, command, clean=False)
    found = environment.difference(local, clean)
    # The copy may well fare better: `setup` is meant to see to that, and build output often
    # works only at the path where it was made.
    if found is None or ((runner.setup or local.elsewhere) and not found.harms_copy):
        return None
    causes = environment.likely_causes(runner.outputs, check, clean.output)
    package = await runner.read(base, "package.json") if "package.json" in files else "{}"
    setup = environment.proposed_setup(causes, {*files, *runner.lent}, package)
    if not found.harms_copy or (setup and runner.setup and setup in runner.setup):
        setup = None
    elif setup and runner.setup:
        setup = f"{runner.setup} && {setup}"
    return EnvironmentDiagnosis(environment.explanation(found, causes, setup), found, setup)


def _is_shell(name: str, text: str) -> bool:
    return name.endswith(".sh") or text.partition("\n")[0].endswith(("/sh", " sh", "dash"))
