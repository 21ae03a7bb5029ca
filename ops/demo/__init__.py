"""Sets up `perennial demo`: a real run on a sample project, with a scripted model."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import pathsep
from pathlib import Path

import psutil

from coordinator.requests.start import StartOptions
from ops.demo.narrator import Narrator
from ops.demo.script import TASK
from ops.runs.location import DEMO_PREFIX
from ops.settings import Config, load
from ops.settings.credentials import fingerprint
from ops.stack import programs
from ops.stack.locks import ProcessLocks
from ops.testing import StandIn

_KEPT = ("PERENNIAL_SANDBOX", "PERENNIAL_IDLE_SECONDS")
LEASE_SECONDS = 1.5  # How long the killed worker's agents wait for the next.


@contextmanager
def staged(tell: Callable[[str], None]) -> Iterator[tuple[Config, StartOptions, Narrator]]:
    """Copy the sample project, and yield settings that point at a scripted local API."""
    usual = load()
    folder = Path(tempfile.mkdtemp(prefix=DEMO_PREFIX))
    project = _copy_sample(folder / "textkit")
    locks = ProcessLocks(usual.home)
    # If services are already up for real runs, use a separate home so as not to disturb them.
    shared = not (usual.settings.redis_url or locks.run_by_person or locks.services.holder())
    environment = {
        name: value
        for name, value in usual.inherited.items()
        if not name.startswith(("ANTHROPIC_", "PERENNIAL_")) or name in _KEPT
    }
    narrator = Narrator(lambda: _kill_worker(config), tell)
    with StandIn(narrator.reply, key="no-key-is-needed") as api:
        environment |= {
            "ANTHROPIC_API_KEY": api.key,
            "ANTHROPIC_BASE_URL": api.url,
            "PERENNIAL_HOME": str(usual.home.root if shared else folder / "home"),
            "PERENNIAL_LEASE_SECONDS": str(LEASE_SECONDS),
            "PERENNIAL_NETWORK": "false",  # The sample needs none, and sandboxes start sooner.
            "XDG_CONFIG_HOME": str(folder),
            "PATH": pathsep.join([str(Path(sys.executable).parent), environment.get("PATH", "")]),
        }
        config = load(project, environment=environment)
        if not shared:
            tell(f"A stack is up, so the demo has a home of its own: {config.home.root}")
        try:
            yield config, StartOptions(TASK, unattended=True), narrator
        finally:
            ProcessLocks(config.home).services.stop_holder()  # The scripted API is about to stop.


def _kill_worker(config: Config) -> int | None:
    """Only services that the demo started have the address of its scripted API."""
    pid, credentials = ProcessLocks(config.home).services.holder() or (0, None)
    if pid and credentials == fingerprint(config):
        for child in psutil.Process(pid).children():
            if child.cmdline()[-1:] == ["worker"]:
                child.kill()
                return child.pid
    return None


def _copy_sample(project: Path) -> Path:
    sample = Path(__file__).with_name("sample")
    shutil.copytree(sample, project, ignore=shutil.ignore_patterns("__pycache__"))
    git = programs.find(programs.GIT)
    identity = ["-c", "user.name=perennial", "-c", "user.email=perennial@localhost"]
    plain = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_SYSTEM": "/dev/null"}
    for arguments in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "Start textkit"]):
        subprocess.run([git, *identity, *arguments], cwd=project, env=plain, check=True)
    return project
