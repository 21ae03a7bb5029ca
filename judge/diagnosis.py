"""Finds a broken environment before the work, by running a check as the person has it too."""

from msgspec import Struct

from judge.bench import Bench, Trial
from judge.rules import checks, environment, tampering
from judge.rules.environment import Difference


class Diagnosis(Struct, frozen=True):
    text: str
    difference: Difference
    setup: str | None  # One that would probably mend it.


async def harnessed(bench: Bench, base: str, files: list[str], check: str) -> str:
    """The command that runs a check, and shows any tool that it misses."""
    scripts = {name: await bench.read(base, name) for name in tampering.scripts_of(check, files)}
    return checks.harnessed(check, (text for n, text in scripts.items() if _is_shell(n, text)))


async def diagnose(
    bench: Bench, name: str, base: str, commit: str, check: str, clean: Trial
) -> Diagnosis | None:
    """`clean` is how the check went on the judge's copy of `commit`."""
    if not bench.outputs:
        return None  # The two would be the same.
    files = await bench.files(base)
    theirs = await bench.trial(
        name, commit, await harnessed(bench, base, files, check), clean=False
    )
    found = environment.difference(theirs, clean)
    # The copy may well fare better: `setup` is meant to see to that, and build output often
    # works only at the path where it was made.
    if found is None or ((bench.setup or theirs.elsewhere) and not found.harms_copy):
        return None
    causes = environment.likely_causes(bench.outputs, check, clean.output)
    package = await bench.read(base, "package.json") if "package.json" in files else "{}"
    setup = environment.proposed_setup(causes, {*files, *bench.lent}, package)
    if not found.harms_copy or (setup and bench.setup and setup in bench.setup):
        setup = None
    elif setup and bench.setup:
        setup = f"{bench.setup} && {setup}"
    return Diagnosis(environment.explanation(found, causes, setup), found, setup)


def _is_shell(name: str, text: str) -> bool:
    return name.endswith(".sh") or text.partition("\n")[0].endswith(("/sh", " sh", "dash"))
