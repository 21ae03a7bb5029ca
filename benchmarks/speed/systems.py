"""Each system as a person would start it: one command, in a project, with a home of its own."""

import os
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.speed.api import MODEL
from ops.stack.supervisor import PERENNIAL
from ops.testing import Reply, call
from tests.support.machine import commit_files
from tests.support.scripts import report

TASK = "Read the files."
PATIENCE = 300
ENVIRONMENTS = Path(os.environ.get("PEERS", Path(tempfile.gettempdir()) / "perennial-peers"))

# No telemetry, update check or download.
QUIET = {
    "DO_NOT_TRACK": "1",
    "OTEL_SDK_DISABLED": "true",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_ERROR_REPORTING": "1",
    "DISABLE_TELEMETRY": "1",
}

# One agent that never hands off, and no judge.
SETTINGS = f"""
model = "{MODEL}"
budget = "none"
workflow = "alone"
roles.subagent.handoffs = false
workflows.alone.steps = [{{ name = "work", role = "subagent" }}]
"""


@dataclass(frozen=True)
class Place:
    project: Path
    store: Path
    environment: dict

    def run(self, *command):
        done = subprocess.run(
            command,
            cwd=self.project,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


@contextmanager
def new_place(api, files):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        project, store, home = (Path(name) / part for part in ("project", "store", "home"))
        commit_files(project, files)
        store.mkdir()
        home.mkdir()
        environment = QUIET | {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "ANTHROPIC_API_KEY": api.key,
            "ANTHROPIC_BASE_URL": api.url,
        }
        yield Place(project, store, environment)


class Perennial:
    name = "perennial"

    def __init__(self):
        self._finished = threading.Event()

    def install(self):
        return f"perennial {_version(sys.executable, 'perennial-agent')}"

    @contextmanager
    def place(self, api, files):
        with new_place(api, files) as place:
            settings = Path(place.environment["HOME"]) / ".config/perennial/config.toml"
            settings.parent.mkdir(parents=True)
            settings.write_text(SETTINGS)
            place.environment["PERENNIAL_HOME"] = str(place.store)
            # Where Redis and bubblewrap are, if they had to be fetched.
            cache = os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")
            place.environment["XDG_CACHE_HOME"] = str(cache)
            try:
                yield place
            finally:
                place.run(*PERENNIAL, "down")

    def work(self, place):
        """Nothing is displayed while the agent works, as with the peers."""
        self._finished.clear()
        place.run(*PERENNIAL, "run", TASK, "--yes", "--detach")
        assert self._finished.wait(PATIENCE), "perennial's agent never came to its last step"
        place.run(*PERENNIAL, "watch", "last")

    def read(self, path):
        return Reply(call("read", path=path))

    def cat(self, path):
        return Reply(call("bash", command=f"cat {path}"))

    def finish(self):
        self._finished.set()
        return Reply(report())

    def records(self, place):
        """Redis's data and the blobs, but not its reserve of disk, a checkout or the repository."""
        return [place.store / "redis" / "appendonlydir", *place.store.glob("runs/*/blobs")]


@dataclass(frozen=True)
class Peer:
    name: str
    script: str
    packages: tuple = ()
    python: str = sys.executable
    tool: tuple = ("read", "path")
    shell: str = "bash"

    @property
    def interpreter(self):
        own = ENVIRONMENTS / self.packages[0] / "bin/python" if self.packages else None
        return own or self.python

    def install(self):
        """Into an environment of its own, with bytecode. Returns what it now has."""
        if self.packages:
            folder = ENVIRONMENTS / self.packages[0]
            if not folder.exists():
                subprocess.run(["uv", "venv", "-q", "-p", self.python, folder], check=True)
            install = ["uv", "pip", "install", "-q", "--compile-bytecode", "-p", folder]
            subprocess.run([*install, *self.packages], check=True)
        packages = self.packages or ("anthropic",)
        return ", ".join(f"{each} {_version(self.interpreter, each)}" for each in packages)

    def place(self, api, files):
        return new_place(api, files)

    def work(self, place):
        script = Path(__file__).with_name("peers") / self.script
        place.run(self.interpreter, script, MODEL, TASK, place.store)

    def read(self, path):
        name, argument = self.tool
        return Reply(call(name, **{argument: path}))

    def cat(self, path):
        return Reply(call(self.shell, command=f"cat {path}"))

    def finish(self):
        return Reply("Done.")

    def records(self, place):
        return [place.store]


def _version(python, package):
    code = f"from importlib.metadata import version; print(version({package!r}))"
    return subprocess.check_output([python, "-c", code], text=True).strip()


SYSTEMS = {
    "perennial": Perennial(),
    "bare": Peer("bare SDK loop", "bare.py"),
    "langgraph": Peer(
        "LangGraph",
        "on_langgraph.py",
        ("langgraph", "langgraph-checkpoint-sqlite", "langchain-anthropic"),
    ),
    "claude": Peer(
        "Claude Agent SDK",
        "on_claude.py",
        ("claude-agent-sdk",),
        tool=("Read", "file_path"),
        shell="Bash",
    ),
    "openhands": Peer(
        "OpenHands SDK",
        "on_openhands.py",
        ("openhands-sdk",),
        python=os.environ.get("OPENHANDS_PYTHON", "3.12"),
    ),
}
