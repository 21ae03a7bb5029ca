"""Real things on this machine: a project under git, a Redis server, conditions to wait for."""

import asyncio
import os
import socket
import subprocess
import tempfile
import time
import zipfile
from pathlib import Path

from ops.stack import programs

PATIENCE = 60


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    done = subprocess.run(
        ["git", *identity, *arguments], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit_files(project, files, message="Add files"):
    if not (project / ".git").exists():
        project.mkdir(parents=True, exist_ok=True)
        git(project, "init", "-qb", "main")
    for name, text in files.items():
        path = project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        if text.startswith("#!"):
            path.chmod(0o755)
    git(project, "add", "-A")
    git(project, "commit", "-qm", message, "--allow-empty")


def make_wheel(folder, name, code):
    folder.mkdir(exist_ok=True)
    path, info = folder / f"{name}-1.0-py3-none-any.whl", f"{name}-1.0.dist-info"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{name}.py", code)
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")
    return path


def clean_environment(folder):
    """This process's, without any setting or key of the person who runs the tests."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("ANTHROPIC_", "PERENNIAL_"))}
    return kept | {
        "PERENNIAL_HOME": str(folder / "home"),
        "XDG_CONFIG_HOME": str(folder / "config"),
        "ANTHROPIC_CONFIG_DIR": str(folder / "profiles"),
    }


def wait_for(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}"
        time.sleep(0.02)
    return found


async def eventually(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE
    while True:
        found = condition()
        if found := (await found if hasattr(found, "__await__") else found):
            return found
        assert time.monotonic() < deadline, f"Gave up waiting for {what}"
        await asyncio.sleep(0.03)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return bool(state.stdout.strip()) and not state.stdout.strip().startswith("Z")


class RedisServer:
    """A durable server on a Unix socket, which can be killed and started again."""

    def __init__(self, folder, *options):
        self.folder, self.options = folder, options
        self._short = tempfile.TemporaryDirectory(prefix="redis-", dir="/tmp")
        self.socket = Path(self._short.name) / "sock"
        self.url = f"unix://:redis-password@{self.socket}"

    def start(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        self.process = subprocess.Popen(
            [
                programs.find(programs.REDIS),
                *("--port", "0", "--unixsocket", self.socket, "--requirepass", "redis-password"),
                *("--appendonly", "yes", "--appendfsync", "always", "--save", "", *self.options),
            ],
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
        )
        wait_for(self._listens, "Redis")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _listens(self):
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self.socket)) == 0

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self._short.cleanup()
