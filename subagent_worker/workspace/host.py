"""What a workspace is built from: this machine, and the run's settings."""

import os
import sys
import threading
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import structs

from events.errors import ReportableError
from events.spec import Confinement
from events.state.view import RunView
from events.store.home import RunFiles
from events.text import name_of
from subagent_worker.sandbox import Programs, Sandbox, choose_sandbox, credential_paths
from subagent_worker.sandbox.bubblewrap import can_overlay
from subagent_worker.sandbox.private import TMP, home_of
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
    environment: dict[str, str] = field(default_factory=dict)  # For runs from other machines.
    epoch: str = ""  # Only a worker or a judge has one.

    @cached_property
    def name(self) -> str:
        return host_name(self.home)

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
        persons = [spec.root / ".env", spec.root / spec.origin.subdirectory / ".env"]
        directory = Path(spec.origin.root)
        if spec.is_remote and not home_of(spec.environment).is_relative_to(directory):
            persons.append(directory)  # So that no result depends on which host had the work.
        named = [Path(path) for path in spec.confinement.hide]
        inside = [spec.root / p.relative_to(directory) for p in named if directory in p.parents]
        return [*persons, *self.hidden, *credentials, *dict.fromkeys(named + inside)]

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
    def of(cls, view: RunView, host: Host | None = None) -> "WorkspaceSpec":
        """The settings of a run. Give the `host` if commands are to run."""
        spec, environment = view.spec, view.spec.environment
        if spec.platform != sys.platform:
            names = ("PATH", "HOME", "LANG")
            environment = {name: os.environ[name] for name in names if name in os.environ}
        checks = (*spec.checks, *(each.check for each in view.criteria if each.check))
        origin = msgspec.convert(spec.origin, Origin)
        made = cls(view.files, origin, spec.confinement, environment, view.setup, checks)
        return made.on(host, spec.passed_variables) if made.is_remote else made

    def on(self, host: Host | None, variables: dict[str, str]) -> "WorkspaceSpec":
        """These settings for a remote host, which has its own tools and no ignored files."""
        origin = structs.replace(self.origin, shared=(), outputs=(), excluded=())
        environment = _remote_environment(host, origin) | variables if host else {}
        return replace(self, origin=origin, environment=environment)

    @cached_property
    def repository(self) -> Repository:
        return Repository(self.files.repository, self.origin)

    @property
    def is_remote(self) -> bool:
        """Whether hosts work without the person's directory, and so install what it needs."""
        return self.files.store is not None

    @cached_property
    def root(self) -> Path:
        """Where a sandbox shows the project: at the top of the person's directory, if it can."""
        return _remote_root(self.origin) if self.is_remote else Path(self.origin.root)


def host_name(home: Path) -> str:
    """A name that is equal for the processes that share this home on one machine."""
    return name_of(f"{host_identity()[0]} {home}".encode(errors="replace"))[:12]


def epoch_file_of(home: Path) -> Path:
    return home / f"epoch-{host_name(home)}"


def repository_of(view: RunView) -> Repository:
    return WorkspaceSpec.of(view).repository


def _remote_root(origin: Origin) -> Path:
    """Where every remote host shows the project: in /tmp, where a sandbox can mount it."""
    return TMP / "perennial-project" / (Path(origin.root).name or "project")


def _remote_environment(host: Host, origin: Origin) -> dict[str, str]:
    """The host's variables, as if the project's `.venv` were activated."""
    top = _remote_root(origin)
    venvs = dict.fromkeys(f"{each}/.venv/bin" for each in (top / origin.subdirectory, top))
    own = {name: value for name, value in host.environment.items() if name != "VIRTUAL_ENV"}
    return own | {"PATH": os.pathsep.join([*venvs, own.get("PATH", os.defpath)])}
