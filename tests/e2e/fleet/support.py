import asyncio
import socket

from aiohttp import web
from prometheus_client.parser import text_string_to_metric_families

from events import vocabulary as v
from events.commands import JOBS
from events.store.streams import outstanding
from ops.jobs.process import run_jobs
from ops.metrics.exporter import Exporter
from ops.runs import steering
from tests.support.machine import eventually
from tests.support.scripts import bash, play, report, write


class Inbox:
    def __init__(self):
        self.received, self.statuses, self.open = [], [], asyncio.Event()
        self.open.set()

    async def receive(self, request):
        self.received.append(await request.json())
        await self.open.wait()
        return web.Response(status=self.statuses.pop(0) if self.statuses else 200)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


async def finished_run(world, summary="Done.", **options):
    script = play(subagent=[write("a.txt"), report(summary)])
    return await world.run(script, "test -f a.txt", solo=True, **options)


async def cancelled_run(world, command):
    """Its subagent has run the command, and is cut off before it can report."""
    script = play(subagent=[bash(command), lambda _: asyncio.Event().wait()])
    view = await world.start(script, "false", solo=True)
    await eventually(lambda: len(world.requests("subagent")) == 2)
    await world.process("worker").kill()
    await steering.cancel(view)
    return view


async def do_jobs(world, **flags):
    process = await world.spawn("jobs", run_jobs, **flags)
    await jobs_done(world)
    return process


async def jobs_done(world):
    async def none_left():
        return all(each.stream != JOBS for each in await outstanding(world.session.log.redis))

    await eventually(none_left, "the jobs")


async def install_fork(world, view, name="f0f0f0f0"):
    """The whole log of a run again, as the past of another."""
    log = world.session.log
    entries = await log.read(view.run.id)
    forked = v.Entry(
        len(entries) + 1, entries[-1].at, None, v.Forked(view.run.id, view.run.documents.spec)
    )
    log.home.run(name).root.symlink_to(view.files.root)
    await log.install(name, [*entries, forked])
    return await world.session.views.current(name)


class Scrape:
    def __init__(self, text):
        self.text = text
        self.samples = [s for f in text_string_to_metric_families(text) for s in f.samples]

    @classmethod
    async def of(cls, world):
        """By a server that has just started."""
        return cls((await Exporter(world.session.log).scrape()).decode())

    def __call__(self, name, **labels):
        named = [each for each in self.samples if each.name == f"perennial_{name}"]
        return sum(each.value for each in named if labels.items() <= each.labels.items())

    @property
    def totals(self):
        return [each for each in self.samples if each.name.endswith(("_total", "_count", "_sum"))]
