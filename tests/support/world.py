"""The whole stack inside the test's own event loop, which spares each test the SDK's import."""

import asyncio
import os
import time
from contextlib import AsyncExitStack

from coordinator.requests.start import StartOptions
from events.commands import COORDINATOR, JUDGE, WORK
from events.state.view import RunViews
from events.store.connection import connect
from events.store.home import Home
from events.store.streams import GROUP, members, stream_key
from ops.runs import status, work
from ops.runs.cache import keeping_cache
from ops.runs.session import open_session
from ops.runs.starting import start
from ops.settings import load
from ops.stack.connecting import log_of
from ops.stack.service import Service, run_coordinator
from ops.stack.wiring import run_judge, run_worker
from ops.testing import StandIn
from subagent_worker.context.situation import Situation
from subagent_worker.sandbox import stop_commands
from tests.support.machine import RedisServer, clean_environment, commit_files, eventually

MAINS = {"coordinator": run_coordinator, "worker": run_worker, "judge": run_judge}
STREAMS = {"coordinator": COORDINATOR, "worker": WORK, "judge": JUDGE}


class Process:
    """One process of the stack, as a task with connections and caches of its own."""

    def __init__(self, kind, config, main=None):
        self.kind, self.home = kind, config.home
        self.redis = connect(config.settings.redis_url, retries=-1)
        self.service = Service(kind, config, RunViews(log_of(config, self.redis)), asyncio.Event())
        self.task = asyncio.create_task(keeping_cache(main or MAINS[kind])(self.service))

    async def drain(self):
        """As on SIGTERM."""
        self.service.stopping.set()
        await self.task

    async def kill(self):
        """As on SIGKILL: it hands nothing back."""
        self.task.cancel()
        await asyncio.wait([self.task])
        await self.redis.aclose()


class World:
    """With a `store_url`, each process has a home of its own, unless it is given a `host`."""

    def __init__(self, folder, monkeypatch, store_url=None):
        self.folder, self.project, self.store_url = folder, folder / "project", store_url
        self.processes, self.told = [], []
        self.api = None
        self._monkeypatch, self._exits = monkeypatch, AsyncExitStack()

    async def __aenter__(self):
        self.redis = self._exits.enter_context(RedisServer(self.folder / "redis"))
        environment = clean_environment(self.folder)
        for name in os.environ.keys() - environment.keys():
            self._monkeypatch.delenv(name)
        self.setenv(
            PERENNIAL_HOME=environment["PERENNIAL_HOME"],
            XDG_CONFIG_HOME=environment["XDG_CONFIG_HOME"],
            ANTHROPIC_CONFIG_DIR=environment["ANTHROPIC_CONFIG_DIR"],
            PERENNIAL_REDIS_URL=self.redis.url,
        )
        if self.store_url:
            self.setenv(PERENNIAL_STORE_URL=self.store_url)
        # Agents are told when the date changes, which no test expects at midnight.
        self.today = time.strftime("%Y-%m-%d", time.gmtime())
        self._monkeypatch.setattr(Situation, "_date", self.today)
        self.files({"README.md": "A project.\n"})
        self.session = await self._exits.enter_async_context(
            open_session(load(self.project), self.told.append)
        )
        return self

    async def __aexit__(self, *error):
        for process in self.processes:
            await process.kill()
        for home in {self.session.config.home.runs, *(each.home.runs for each in self.processes)}:
            await stop_commands(home)
        await self._exits.aclose()

    def setenv(self, **variables):
        for name, value in variables.items():
            self._monkeypatch.setenv(name, str(value))

    def files(self, files):
        commit_files(self.project, files)

    def settings(self, toml):
        """The person's own settings file, which needs no approval."""
        path = self.folder / "config" / "perennial" / "config.toml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(toml)

    def configure(self, **flags):
        self.session.config = load(self.project, flags)

    def serve(self, script, **options):
        self.api = self._exits.enter_context(StandIn(script, **options))
        self.setenv(ANTHROPIC_API_KEY=self.api.key, ANTHROPIC_BASE_URL=self.api.url)

    async def spawn(self, kind, main=None, host=None, **flags):
        before = {member.name for member in await members(self.session.log.redis)}
        environment = dict(os.environ)
        if self.store_url:
            host = host or f"host-{len(self.processes)}"
            environment["PERENNIAL_HOME"] = str(self.folder / host)
            Home(self.folder / host).identify()
        process = Process(kind, load(self.project, flags, environment), main)
        self.processes.append(process)

        async def joined():
            if process.task.done():
                process.task.result()
            return {member.name for member in await members(self.session.log.redis)} - before

        await eventually(joined, f"the {kind} to join")
        return process

    async def expire_claims(self, kind):
        """As if the leases of all such processes had run out."""
        redis, stream = self.session.log.redis, stream_key(STREAMS[kind])
        for claim in await redis.xpending_range(stream, GROUP, "-", "+", 100):
            entry, holder = claim["message_id"], claim["consumer"]
            await redis.xclaim(stream, GROUP, holder, 0, [entry], idle=3_600_000, justid=True)

    def process(self, kind):
        return next(each for each in self.processes if each.kind == kind and not each.task.done())

    async def start(self, script=None, *checks, task="Make it so", flags=None, **order):
        """Start a run with --no-clarify, and whichever of the stack's processes are missing."""
        if script:
            self.serve(script)
        for kind in MAINS.keys() - {process.kind for process in self.processes}:
            await self.spawn(kind)
        self.configure(**flags or {})
        return await start(self.session, StartOptions(task, checks, **{"clarify": False} | order))

    async def run(self, *arguments, **options):
        return await self.settle(await self.start(*arguments, **options))

    async def until(self, view, condition):
        async def holds():
            await view.refresh()
            return condition(view.run)

        try:
            await eventually(holds)
        except AssertionError:
            raise AssertionError(f"The run never got there: {status.status(view)}") from None
        return view

    async def settle(self, view):
        """Wait until the run ends, pauses or asks. Then look at it, as the person would."""
        await self.until(view, lambda run: run.ended or run.paused or run.dialogue.open)
        await work.fetch_branch(self.session, view)
        return view

    async def events(self, view, kind):
        entries = await self.session.log.read(view.run.id)
        return [entry.event for entry in entries if isinstance(entry.event, kind)]

    def requests(self, part):
        """Those of a role, or of the subagent whose brief starts with this word."""
        return [each for each in self.api.requests if part in (each.role, each.opening.split()[0])]

    def result(self, view, path):
        return work.repository(view).read(view.run.branch.head, path).decode()
