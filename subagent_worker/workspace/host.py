"""What a workspace is built from: this machine, and the run's settings."""

import os
import sys
import threading
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec

from events.errors import ReportableError
from events.spec import Confinement
from events.state.view import RunView
from events.store.home import RunFiles
from events.text import name_of
from subagent_worker.sandbox import Programs, Sandbox, choose_sandbox, credential_paths
from subagent_worker.sandbox.bubblewrap import can_overlay
from subagent_worker.sandbox.private import home_of
from subagent_worker.sandbox.supervisor.processes import host_identity
from subagent_worker.workspace.git import Origin, Repository

# Cached probe results, by preferred sandbox, helper programs and the home's device.
_sandboxes: dict[tuple[str, Programs, int], tuple[Sandbox, list[str]]] = {}
_probing = threading.Lock()


@dataclass(frozen=True)
class Host:
    """This machine's paths and secrets to hide from commands, and its sandbox programs."""

    home: Path
    hidden: tuple[Path, ...]
    secrets: tuple[str, ...]
    programs: Programs
    epoch: str = ""  # Only a worker or a judge has one.

    @cached_property
    def name(self) -> str:
        """Equal for processes that share a home on one machine."""
        return name_of(f"{host_identity()[0]} {self.home}".encode(errors="replace"))[:12]

    @property
    def epoch_file(self) -> Path:
        return self.home / f"epoch-{self.name}"

    def probe(self, rules: Confinement) -> tuple[Sandbox, list[str]]:
        """The best sandbox that is allowed, and why others failed. The first call blocks."""
        programs = Programs(
            self.programs.bubblewrap,
            self.programs.bubblewrap_with_overlays if rules.overlays else None,
            self.programs.pasta if rules.private_loopback else None,
        )
        key = (rules.sandbox, programs, self.home.stat().st_dev)
        with _probing:
            found = _sandboxes.get(key) or choose_sandbox(programs, self.home, rules.sandbox)
            if found[0].kind != "none":  # A failure is not cached: it may get fixed.
                _sandboxes[key] = found
        return found

    def sandbox(self, rules: Confinement) -> Sandbox:
        sandbox, reasons = self.probe(rules)
        if sandbox.kind == "none" and rules.sandbox != "none":
            raise ReportableError(f"This worker has no sandbox: {'; '.join(reasons)}.")
        return sandbox

    def secret_paths(self, spec: "WorkspaceSpec") -> list[Path]:
        credentials = credential_paths(home_of(spec.environment))
        dotenvs = (spec.root / ".env", spec.root / spec.origin.subdirectory / ".env")
        return [*dotenvs, *self.hidden, *credentials, *map(Path, spec.confinement.hide)]

    def can_overlay(self, rules: Confinement, folder: Path) -> bool:
        sandbox = self.sandbox(rules)
        return sandbox.overlays and can_overlay(sandbox.program, folder, self.home)


@dataclass(frozen=True)
class WorkspaceSpec:
    """The settings that bear on a run's files. `doctor` builds one without a run."""

    files: RunFiles
    origin: Origin
    confinement: Confinement
    environment: dict[str, str]
    setup: str | None
    checks: tuple[str, ...]

    @classmethod
    def of(cls, view: RunView) -> "WorkspaceSpec":
        spec, environment = view.spec, view.spec.environment
        if spec.platform != sys.platform:
            names = ("PATH", "HOME", "LANG")
            environment = {name: os.environ[name] for name in names if name in os.environ}
        checks = (*spec.checks, *(each.check for each in view.criteria if each.check))
        origin = msgspec.convert(spec.origin, Origin)
        return cls(view.files, origin, spec.confinement, environment, view.setup, checks)

    @cached_property
    def repository(self) -> Repository:
        return Repository(self.files.repository, self.origin)

    @cached_property
    def root(self) -> Path:
        """The top of the person's directory."""
        return Path(self.origin.root)


def repository_of(view: RunView) -> Repository:
    return WorkspaceSpec.of(view).repository
