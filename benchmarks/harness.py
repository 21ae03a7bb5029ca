"""The stack as real processes, with a real Redis, against a scripted model."""

import asyncio
import multiprocessing
import os
import signal
import sys
import tempfile
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

from coordinator.requests.start import StartOptions
from ops import cli
from ops.runs.session import open_session
from ops.runs.starting import start
from ops.settings import load
from ops.testing import StandIn
from subagent_worker.sandbox import stop_commands
from subagent_worker.sandbox.supervisor import libc
from tests.support.machine import RedisServer, clean_environment, commit_files

# Processes are forked from a spare that has done the imports, which take seconds of CPU.
spare = multiprocessing.get_context("forkserver")
spare.set_forkserver_preload([__name__, "ops.stack.wiring", "subagent_worker.model.client"])

_PR_SET_PDEATHSIG = 1


class Stack:
    """`settings` is TOML. `prepare` runs in each process before `perennial KIND` does.

    The project holds `files`, unless `check_out` is given, which makes it in a folder.
    """

    def __init__(
        self, script, settings="", *, files=None, check_out=None, prepare=None, api=StandIn
    ):
        self.api = api(script, keep_requests=False)
        self.processes = []
        self._settings, self._prepare = f'budget = "none"\n{settings}', prepare
        files = files or {"README.md": "A project.\n"}
        self._check_out = check_out or partial(commit_files, files=files)
        self._exits = AsyncExitStack()

    async def __aenter__(self):
        enter = self._exits.enter_context
        self.folder = Path(enter(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        self.project, self.log_file = self.folder / "project", self.folder / "stack.log"
        self._check_out(self.project)
        self.redis = enter(RedisServer(self.folder / "redis"))
        enter(self.api)
        self._environment = clean_environment(self.folder) | {
            "PERENNIAL_REDIS_URL": self.redis.url,
            "ANTHROPIC_API_KEY": self.api.key,
            "ANTHROPIC_BASE_URL": self.api.url,
        }
        del self._environment["ANTHROPIC_CONFIG_DIR"]  # With it and a key, the SDK warns.
        settings = self.folder / "config" / "perennial" / "config.toml"
        settings.parent.mkdir(parents=True)
        settings.write_text(self._settings)
        config = load(self.project, environment=self._environment)
        self.session = await self._exits.enter_async_context(open_session(config, lambda _: None))
        for kind in ("coordinator", "worker", "judge"):
            self.spawn(kind)
        return self

    async def __aexit__(self, *_):
        for process in list(self.processes):
            self.kill(process)
        await stop_commands(self.session.config.home.root / "runs")
        await self._exits.aclose()

    def spawn(self, kind):
        arguments = (kind, self.project, self._environment, self.log_file, self._prepare)
        process = spare.Process(target=_become, args=arguments, name=kind, daemon=True)
        process.start()
        self.processes.append(process)
        return process

    def kill(self, process):
        process.kill()
        process.join()
        self.processes.remove(process)

    def replace(self, process):
        self.kill(process)
        return self.spawn(process.name)

    def all(self, kind):
        return [process for process in self.processes if process.name == kind]

    async def start(self, task, *checks, clarify=False, **order):
        return await start(self.session, StartOptions(task, checks, clarify=clarify, **order))

    async def finish(self, view):
        """Wait for the end of a run that must succeed."""
        while not (view.run.ended or view.run.paused or view.run.dialogue.open):
            await asyncio.sleep(0.5)
            await view.refresh()
        assert view.run.state == "achieved", view.run.paused or view.run.ended


def context_of(request):
    kinds = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    return sum(request.usage[kind] for kind in kinds)


def _become(kind, project, environment, log_file, prepare):
    _leave_process_group()
    os.chdir(project)
    os.environ.clear()
    os.environ.update(environment)
    log_to(log_file)
    serve_as(kind, prepare)


def _leave_process_group():
    """When the shell that started a benchmark exits, the kernel hangs up on its frozen processes.

    That is POSIX's rule for a group that becomes orphaned. One in a session of its own never does.
    """
    os.setsid()
    if sys.platform == "linux":  # A signal to the benchmark's group must still end this process.
        libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def log_to(log_file):
    os.dup2(os.open(log_file, os.O_WRONLY | os.O_APPEND | os.O_CREAT), 2)


def serve_as(kind, prepare):
    if prepare:
        prepare()
    sys.argv[1:] = [kind]
    cli.main()
