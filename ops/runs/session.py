"""A client's connection to a home, and to the stack that serves it."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from redis.exceptions import BusyLoadingError, RedisError

from events.commands import COORDINATOR, JOBS
from events.errors import InputError, ReportableError
from events.spec import McpServer
from events.state.view import RunView, RunViews
from events.store import places
from events.store.connection import OUTAGE, address_of, connect
from events.store.log import Log
from events.store.streams import members, outstanding
from ops.runs.last_run import LastRun, last_run
from ops.runs.location import Location
from ops.runs.summaries import Summaries
from ops.settings import Config
from ops.settings.credentials import fingerprint
from ops.stack import embedded, redis_server
from ops.stack.connecting import log_of
from ops.stack.locks import ProcessLocks
from ops.stack.wait_for_redis import wait_for_redis
from subagent_worker.tools.mcp.names import has_variables

START_SECONDS = 30.0
RETRIES = 20  # About ten seconds: enough for a restart.


class StackBusyError(InputError):
    """The stack that is up holds another key or base URL, and cannot be replaced now."""


class NoKeyError(InputError):
    def __init__(self) -> None:
        super().__init__(
            "There is no API key. Set ANTHROPIC_API_KEY to one from https://console.anthropic.com, "
            "or try `perennial demo`, which needs none."
        )


def has_embedded_stack(config: Config) -> bool:
    """Whether commands start the stack themselves. Any other stack may have a key of its own."""
    return not (config.settings.redis_url or ProcessLocks(config.home).run_by_person)


def is_last(name: str) -> bool:
    return name.strip().lower() == "last"


@dataclass
class Session:
    config: Config
    views: RunViews
    tell: Callable[[str], None]  # Shows the person a notice.

    @property
    def log(self) -> Log:
        return self.views.log

    @property
    def is_embedded(self) -> bool:
        return has_embedded_stack(self.config)

    @property
    def location(self) -> Location:
        return Location(self.config.directory)

    async def find(self, name: str) -> RunView:
        return await self.views.current(await self.id_of(name))

    async def find_to_change(self, name: str, *, only_in_place: bool = False) -> RunView:
        """For a command that writes in the run's repository, or does so if it works in place."""
        if not is_last(name):
            return await self.find(name)
        last = await self.last()
        view = await self.views.current(last.id)
        root, writes = view.spec.origin["root"], view.spec.in_place or not only_in_place
        if writes and not self.location.may_change(root):
            raise InputError(
                f"`last` is a run of {root}, which is not the repository that you are in. To "
                f"change that one, go there, or write {last.id} in place of `last`."
            )
        self._explain(last)
        return view

    async def last(self) -> LastRun:
        summaries = Summaries(self.log, self.views.current)
        return await last_run(summaries, await self._runs(), self.location)

    async def id_of(self, name: str) -> str:
        """Of a run that is named by its id, a unique prefix of one, or "last"."""
        if is_last(name):
            self._explain(last := await self.last())
            return last.id
        wanted = name.strip().lower()
        found = [run for run in await self._runs() if wanted and run.startswith(wanted)]
        if not found:
            raise InputError(f"There is no run {name!r}. `perennial list` shows them all.")
        if len(found) > 1:
            raise InputError(f"{name!r} could be {', '.join(found[:5])}. Give more of the id.")
        return found[0]

    async def ensure_stack(self, *, taking_over: str | None = None) -> str | None:
        """See that a stack with this shell's credentials is up, and return their fingerprint."""
        ours = fingerprint(self.config)
        if not self.is_embedded:
            await self._check_others(ours)
        elif ours is None:
            raise NoKeyError
        elif await asyncio.to_thread(embedded.ensure_services, self.config) != ours:
            if busy := await self._busy_runs(taking_over):
                raise StackBusyError(
                    f"Run {busy[0]} is at work here with another API key or base URL. Let it "
                    "finish, pause it, or use another PERENNIAL_HOME."
                )
            await asyncio.to_thread(ProcessLocks(self.config.home).services.stop_holder)
            return await self.ensure_stack(taking_over=taking_over)
        return ours

    async def drop_old_variables(self, servers: Iterable[McpServer]) -> None:
        """Stop idle embedded services, which would give these servers an earlier shell's values."""
        if not (self.is_embedded and any(map(has_variables, servers))):
            return
        if busy := await self._busy_runs(None):
            self.tell(f"Run {busy[0]} is at work, so MCP servers keep their variables' old values.")
        else:
            await asyncio.to_thread(ProcessLocks(self.config.home).services.stop_holder)

    async def wake_stack(self, view: RunView) -> None:
        """Start the embedded services again, if they exited while the run was waiting."""
        if not (self.is_embedded and (view.run.active or view.run.closing)):
            return
        locks = ProcessLocks(self.config.home)
        with locks.startup_lock(entering=True):
            services = locks.services.holder()
        if services and view.spec.may_run_with(services[1]):
            return
        try:
            if not view.spec.may_run_with(fingerprint(self.config)):
                raise InputError("The API key and base URL that it runs with are not set here.")
            await self.ensure_stack()
        except InputError as error:
            self.tell(f"The run cannot go on yet. {error} Then: perennial resume {view.run.id}")

    async def wake_queue(self) -> None:
        """Queued runs hold no command, so the embedded services may have exited while they wait."""
        for run in (await places.waiting(self.log.redis))[:1]:
            await self.wake_stack(await self.views.current(run))

    async def require_stack_for(self, view: RunView) -> None:
        if self.is_embedded and not view.spec.may_run_with(fingerprint(self.config)):
            raise InputError(f"Run {view.run.id} needs the API key and base URL that it ran with.")
        await self.ensure_stack()

    def _explain(self, last: LastRun) -> None:
        if last.unreadable:
            self.tell(f"`last` passes over what cannot be read: {', '.join(last.unreadable[:5])}.")
        if last.elsewhere:
            self.tell(f"No run was started here, so `last` is {last.id}, of {last.elsewhere}.")

    async def _runs(self) -> list[str]:
        if runs := await self.log.runs():
            return runs
        raise InputError("There is no run yet. `perennial run TASK` starts one.")

    async def _check_others(self, ours: str | None) -> None:
        present = await members(self.log.redis)
        # A judge with no key only runs checks.
        askers = (m for m in present if m.kind == "worker" or (m.kind == "judge" and m.credentials))
        theirs = {member.credentials for member in askers}
        if ours and theirs - {ours}:
            raise StackBusyError(
                "The stack that is up has another API key or base URL than this shell. Restart it "
                "with yours, or unset ANTHROPIC_API_KEY here to run on the stack's."
            )
        if theirs == {None}:
            raise InputError("The stack that is up has no key. Restart it with ANTHROPIC_API_KEY.")
        if missing := {"coordinator", "worker", "judge"} - {member.kind for member in present}:
            self.tell(f"No {' or '.join(sorted(missing))} is up yet; the run waits for that.")

    async def _busy_runs(self, ignored: str | None) -> list[str]:
        commands = await outstanding(self.log.redis)
        runs = {each.run for each in commands if each.stream not in (COORDINATOR, JOBS)} - {ignored}
        busy = []
        for run in sorted(map(str, runs)):
            with suppress(ReportableError):  # A damaged run is not at work.
                if (await self.views.current(run)).run.active:
                    busy.append(run)
        return busy


@asynccontextmanager
async def open_session(config: Config, tell: Callable[[str], None]) -> AsyncIterator[Session]:
    url, external = redis_server.url_of(config), bool(config.settings.redis_url)
    if not external:
        embedded.ensure_store(config, tell)
    is_due = not external or "+sentinel:" in url  # It is starting, or may be failing over.
    deadline = time.monotonic() + (START_SECONDS if is_due else 0)
    failures: list[Exception] = []

    def keep_trying(error: Exception) -> bool:
        failures[:] = [error]
        return isinstance(error, BusyLoadingError) or time.monotonic() < deadline

    log = config.home.root / "stack.log"
    fix = "Start it, or check PERENNIAL_REDIS_URL." if external else f"See {log}."
    if not await wait_for_redis(url, config.home, keep_trying, tell):
        raise InputError(f"Cannot reach Redis at {address_of(url)}: {failures[0]} {fix}")
    async with connect(url, retries=RETRIES) as redis:
        try:
            await redis.ping()  # Connect now: an embedded Redis exits when it has no client.
            yield Session(config, RunViews(log_of(config, redis)), tell)
        except OUTAGE as error:
            raise ReportableError(f"Lost Redis at {address_of(url)}: {error} {fix}") from error
        except RedisError as error:
            raise ReportableError(f"Redis refused a command: {error}") from error
