"""Compares a check's result on a clean copy and in the person's directory, and explains any gap."""

import json
import posixpath
import shlex
from collections.abc import Collection, Sequence
from contextlib import suppress

from msgspec import Struct

from events.vocabulary import Found
from judge.rules.check_result import CheckResult
from judge.rules.checks import mentions
from judge.rules.counts import count_tests

_MOST_NAMED = 5
_EXTENSION_MODULES = (".so", ".pyd")
_NODE_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn"}
_BUILDS = {
    "Cargo.toml": "cargo build",
    "pom.xml": "mvn -q -DskipTests package",
    "gradlew": "./gradlew assemble",
    "Makefile": "make",
    "configure": "./configure && make",
    "go.mod": "go build ./...",
}


class Difference(Struct, frozen=True):
    what: str
    fails_alone: bool = False
    usual_skips: int | None = None

    @property
    def harms_copy(self) -> bool:
        return self.fails_alone or self.usual_skips is not None


def difference(local: CheckResult, clean: CheckResult) -> Difference | None:
    """How the results differ, if at all. `local` is from a copy with the person's build output."""
    copy, usual = count_tests(clean.output), count_tests(local.output)
    # If the local run stopped early, its count of skipped tests is too low to compare.
    is_comparable = local.status == 0 or sum(usual) >= sum(copy)
    skips = usual.skipped if is_comparable and copy.skipped > usual.skipped else None
    if local.status == 0 and clean.status != 0:
        return Difference("It passes in your directory, but fails on a clean copy.", True, skips)
    if clean.status != 0 and sum(copy) < sum(usual):
        what = f"{usual.passed} tests pass in your directory, but {copy.passed} on a clean copy."
        return Difference(what, True, skips)
    if is_comparable and copy.skipped != usual.skipped:
        what = f"A clean copy has {copy.skipped} tests skipped; your directory has {usual.skipped}."
        return Difference(what, False, skips)
    if local.status != 0 and clean.status == 0:
        return Difference("It fails in your directory, but passes on a clean copy.")
    return None


def baseline_problem(checked: CheckResult) -> str | None:
    """The environment problem, if any, that affected a check before the work began."""
    if checked.setup_failed:
        return "A clean copy could not be set up."
    if checked.install_failure:
        what = "The check ran without the dependencies that it should have."
        return f"{what} {checked.denial}".strip()
    return checked.denial or None


def obstacle(checked: CheckResult, before: Found | None) -> str | None:
    """The environment problem, if any, that may explain a result. `before` is the baseline."""
    was_sound = before is not None and before.result != "unverifiable"
    if checked.setup_failed:
        return None if was_sound and not checked.denial else baseline_problem(checked)
    if checked.install_failure and (checked.status == 0 or checked.denial):
        return baseline_problem(checked)
    if checked.denial and before and not was_sound:
        return checked.denial
    if before is None or before.mismatch is None:
        return None
    skips, usual = count_tests(checked.output).skipped, before.usual_skips
    is_partial = checked.status == 0 and usual is not None and skips > usual
    if is_partial or (checked.status != 0 and before.fails_alone):
        return f"This was wrong before the work too. {before.mismatch.head}"
    return None


def likely_causes(outputs: Sequence[str], check: str, output: str) -> list[str]:
    """The build outputs most likely needed: extension modules, then those the check names."""

    def rank(path: str) -> tuple[bool, bool, bool]:
        name = posixpath.basename(path)
        is_named = mentions(f"{check}\n{output}", name)
        return not name.endswith(_EXTENSION_MODULES), not is_named, name.startswith(".")

    return sorted(outputs, key=rank)[:_MOST_NAMED]


def proposed_setup(causes: Sequence[str], files: Collection[str], package: str) -> str | None:
    """The command most likely to build `causes`. `package` is the text of package.json."""
    is_python = "setup.py" in files or "pyproject.toml" in files
    if is_python and causes[0].endswith(_EXTENSION_MODULES):
        return _python_build(files)
    tool = next((tool for lock, tool in _NODE_LOCKS.items() if lock in files), "npm")
    with suppress(json.JSONDecodeError):
        match json.loads(package):
            case {"scripts": {"build": _}}:
                return f"{tool} run build"
            case dict() if "pnpm-workspace.yaml" in files:
                return "pnpm --recursive run build"
    folder = shlex.quote(causes[0])
    if "CMakeLists.txt" in files and "build" in causes[0]:
        return f"cmake -S . -B {folder} && cmake --build {folder}"
    if "meson.build" in files:
        return f"meson setup {folder} && meson compile -C {folder}"
    return next((command for name, command in _BUILDS.items() if name in files), None)


def explanation(found: Difference, causes: Sequence[str], setup: str | None) -> str:
    named = ", ".join(causes)
    if not found.harms_copy:
        return f"{found.what} Your own build output may be stale: {named}."
    remedy = f"setup = {json.dumps(setup)}" if setup else "a `setup` that builds it"
    return f"{found.what} A clean copy lacks your build output: {named}. Try {remedy}."


def _python_build(files: Collection[str]) -> str:
    if "uv.lock" in files:
        return "uv sync --inexact && uv pip install --reinstall --no-deps -e ."
    if "poetry.lock" in files:
        return "poetry install"
    python = next((f"{v}/bin/python" for v in (".venv", "venv") if v in files), "python3")
    return f"{python} -m pip install --no-deps -e . || uv pip install --no-deps -e ."
