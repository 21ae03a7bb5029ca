"""A small world for commands: a person's home, perennial's home and a checkout inside it."""

import asyncio
import os
import sys
import tempfile
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest
from msgspec import structs

from ops.stack.host import PROGRAMS
from subagent_worker.sandbox import (
    AccessPolicy,
    Limits,
    Programs,
    Shell,
    private,
    probe,
    stop_commands,
)


class SandboxWorld:
    secret = "sk-test-0123456789"

    def __init__(self, root):
        self.root = root
        self.person = root / "person"
        self.home = root / "perennial"
        self.checkout = self.home / "run/checkout"
        self.cache = self.home / "run/cache"
        self.commands_dir = self.home / "run/jobs"
        for folder in (self.person, self.checkout, self.cache):
            folder.mkdir(parents=True)
        self.policy = AccessPolicy((self.checkout, self.cache), (), (self.home,), network=True)
        self.env = {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": str(self.person),
            "TMPDIR": str(self.cache),
        }
        self._numbers = count()

    def shell(self, sandbox, name=None, **changes):
        """Shells of one `name` share a sandbox."""
        folder = self.commands_dir / (name or sandbox.kind)
        shell = Shell(
            sandbox, self.policy, self.checkout, self.env, folder, self.home, (self.secret,)
        )
        shell = replace(shell, **changes)
        mounts = private.copy_on_write(self.person, folder.with_suffix(".home"), None)
        policy = structs.replace(shell.policy, mounts=tuple(mounts) if sandbox.overlays else ())
        return replace(shell, policy=policy.resolved())

    async def start(self, shell, command, **limits):
        directory = self.commands_dir / str(next(self._numbers))
        return await shell.start(directory, command, structs.replace(Limits(120), **limits))

    async def run(self, shell, command, **limits):
        started = await self.start(shell, command, **limits)
        outcome = await started.wait(150)
        assert outcome is not None
        return outcome, started.output()

    async def output(self, shell, command):
        """Of a command that must succeed."""
        outcome, output = await self.run(shell, command)
        assert (outcome.ending, outcome.status) == ("exited", 0), output
        return output

    @staticmethod
    async def until(condition):
        async with asyncio.timeout(30):
            while not condition():
                await asyncio.sleep(0.005)


@pytest.fixture
async def world():
    # Not `tmp_path`, which is too long for a Unix socket.
    with tempfile.TemporaryDirectory() as root:
        world = SandboxWorld(Path(root).resolve())
        yield world
        await stop_commands(world.commands_dir)


@pytest.fixture(scope="session")
def sandboxes(tmp_path_factory):
    storage = tmp_path_factory.mktemp("probes")
    found = {
        "overlays": probe("bubblewrap", PROGRAMS, storage),
        "bubblewrap": probe("bubblewrap", Programs(PROGRAMS.bubblewrap), storage),
        "landlock": probe("landlock", PROGRAMS, storage),
        "none": probe("none", PROGRAMS, storage),
    }
    assert found["overlays"].overlays, "These tests need bubblewrap 0.11, and overlays."
    assert found["overlays"].pasta, "These tests need pasta, and access to /dev/net/tun."
    return found


@pytest.fixture(params=["overlays", "bubblewrap", "landlock"])
def sandbox(request, sandboxes):
    return sandboxes[request.param]


@pytest.fixture(params=["overlays", "landlock", "none"])
def shell(request, world, sandboxes):
    return world.shell(sandboxes[request.param])


@pytest.fixture
def bare_shell(world, sandboxes):
    return world.shell(sandboxes["none"])
