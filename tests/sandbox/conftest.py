"""A small world for commands: a person's home, perennial's home and a checkout inside it."""

import asyncio
import os
import shutil
import sys
import tempfile
from collections.abc import AsyncIterator, Callable
from itertools import count
from pathlib import Path

import pytest
from msgspec import structs

from subagent_worker.sandbox import Job, Limits, Outcome, Sandbox, Shell, Walls, probe, stop_jobs


class World:
    secret = "sk-test-0123456789"

    def __init__(self, root: Path) -> None:
        self.root = root
        self.person = root / "person"
        self.home = root / "perennial"
        self.checkout = self.home / "run/checkout"
        self.cache = self.home / "run/cache"
        self.jobs = self.home / "run/jobs"
        for folder in (self.person, self.checkout):
            folder.mkdir(parents=True)
        self.walls = Walls((self.checkout, self.cache), (), (self.home,), network=True)
        self.env = {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": str(self.person),
        }
        self._numbers = count()

    def shell(self, sandbox: Sandbox, **changes: object) -> Shell:
        scratch = self.home / "run/scratch"
        shell = Shell(
            sandbox, self.walls, self.checkout, scratch, self.cache, self.env, (self.secret,)
        )
        return structs.replace(shell, **changes)

    async def start(
        self, shell: Shell, command: str, *, keep_children: bool = False, **limits: float
    ) -> Job:
        directory = self.jobs / str(next(self._numbers))
        bounds = structs.replace(Limits(seconds=120), **limits)
        return await shell.start(directory, command, bounds, keep_children=keep_children)

    async def run(self, shell: Shell, command: str, **limits: float) -> tuple[Outcome, str]:
        job = await self.start(shell, command, **limits)
        outcome = await job.wait(150)
        assert outcome is not None
        return outcome, job.output()

    async def output(self, shell: Shell, command: str) -> str:
        """Of a command that must succeed."""
        outcome, output = await self.run(shell, command)
        assert (outcome.ending, outcome.status) == ("exited", 0), output
        return output

    @staticmethod
    async def until(condition: Callable[[], object]) -> None:
        async with asyncio.timeout(30):
            while not condition():
                await asyncio.sleep(0.005)


@pytest.fixture
async def world() -> AsyncIterator[World]:
    # Not `tmp_path`, which is too long for a Unix socket.
    with tempfile.TemporaryDirectory() as root:
        world = World(Path(root).resolve())
        yield world
        await stop_jobs(world.jobs)


@pytest.fixture(scope="session")
def bwrap() -> str:
    program = shutil.which("bwrap")
    assert program, "These tests need bubblewrap."
    return program


@pytest.fixture(scope="session", params=["bubblewrap", "landlock"])
def sandbox(request: pytest.FixtureRequest, bwrap: str) -> Sandbox:
    return probe(request.param, lambda: bwrap)


@pytest.fixture(scope="session", params=["bubblewrap", "landlock", "none"])
def shell_kind(request: pytest.FixtureRequest, bwrap: str) -> Sandbox:
    return probe(request.param, lambda: bwrap)


@pytest.fixture
def shell(world: World, shell_kind: Sandbox) -> Shell:
    return world.shell(shell_kind)


@pytest.fixture
def bare_shell(world: World) -> Shell:
    return world.shell(Sandbox("none"))
