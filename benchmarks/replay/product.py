"""Runs the real `perennial` command in a person's directory, each time with a new home."""

import json
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.replay.project import Project
from benchmarks.replay.script import TASK, PatchScript
from benchmarks.replay.shell import COMMAND_SECONDS, ReplayError, Shell
from ops.testing import StandIn

SANDBOXES = {
    "full": {},
    "no-overlays": {"PERENNIAL_OVERLAYS": "false"},
    "landlock": {"PERENNIAL_SANDBOX": "landlock"},
}
_COMMAND = Path(sys.executable).with_name("perennial")


@dataclass(frozen=True)
class Diagnosis:
    """What `doctor` says of the check."""

    problem: str = ""
    setup: str | None = None

    @property
    def settings(self):
        return {"PERENNIAL_SETUP": self.setup} if self.setup else {}


@dataclass(frozen=True)
class Played:
    status: dict  # As `run --json` prints it.
    applied: bool


@dataclass(frozen=True)
class Perennial:
    shell: Shell
    project: Project

    def json(self, *arguments, **options):
        folder = self.project.folder
        done = self.shell.run(folder, _COMMAND, *arguments, "--json", **options)
        self.shell.note(done.stdout.decode())
        if not done.stdout:
            raise ReplayError(f"`perennial {arguments[0]}` exited {done.returncode} with no result")
        return json.loads(done.stdout)

    def run(self, task, *options, timeout=COMMAND_SECONDS):
        fixed = ("--no-clarify", "--yes", "--check", self.project.case.check)
        return self.json("run", "-", *fixed, *options, feed=task.encode(), timeout=timeout)


@contextmanager
def started(shell, cache, project):
    project.forget_runs()
    with tempfile.TemporaryDirectory(dir=cache.homes, ignore_cleanup_errors=True) as home:
        shell = shell.setting(PERENNIAL_HOME=home)
        try:
            yield Perennial(shell, project)
        finally:
            shell.run(project.folder, _COMMAND, "down", capture=False)
            if (log := Path(home) / "stack.log").exists():
                shell.note(f"# stack.log\n{log.read_text(errors='replace')}")


@contextmanager
def upstream_tests_hidden(cache, project):
    """The options that make upstream's tests a hidden check."""
    with tempfile.TemporaryDirectory(dir=cache.homes) as folder:
        has_any = project.history.write_tests(Path(folder), project.case.may_change)
        yield ["--hidden-check", project.case.check, "--hidden", folder] if has_any else []


def diagnose(shell, cache, project):
    with scripted(shell, cache, project, PatchScript(b"")) as perennial:
        findings = perennial.json("doctor", "--check", project.case.check)
    about_check = [each for each in findings if each["subject"] == "check"]
    return Diagnosis(
        " ".join(each["text"] for each in about_check if each["level"] == "problem"),
        next((each["setup"] for each in about_check if each.get("setup")), None),
    )


def play(shell, cache, project, tree, *options):
    """One run whose subagent turns the parent into this tree."""
    script = PatchScript(project.history.patch(tree))
    with scripted(shell, cache, project, script) as perennial:
        status = perennial.run(TASK, "--solo", "--rounds", "1", "--budget", "none", *options)
    shell.note("\n".join(["# What the subagent saw", *script.outputs]))
    return Played(status, script.applied)


@contextmanager
def scripted(shell, cache, project, script, settings=""):
    """A perennial whose model is `script`, with `settings` in place of the person's config.toml."""
    with StandIn(script, keep_requests=False) as api, _without_settings(shell, cache) as config:
        (Path(config) / "perennial").mkdir()
        (Path(config) / "perennial" / "config.toml").write_text(settings)
        shell = shell.setting(
            ANTHROPIC_API_KEY=api.key, ANTHROPIC_BASE_URL=api.url, XDG_CONFIG_HOME=config
        )
        with started(shell, cache, project) as perennial:
            yield perennial


@contextmanager
def _without_settings(shell, cache):
    """The person's configuration folder less perennial's. Their mirrors are set in there."""
    own = Path(shell.environment.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    with tempfile.TemporaryDirectory(dir=cache.homes) as folder:
        for entry in own.glob("*"):
            if entry.name != "perennial":
                (Path(folder) / entry.name).symlink_to(entry.absolute())
        yield folder
