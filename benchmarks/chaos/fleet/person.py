"""The person's machine: it has the project and no API key, starts runs and fetches branches."""

import asyncio
import subprocess
import time
from contextlib import asynccontextmanager, suppress

from benchmarks.chaos.fleet import workload
from coordinator.requests.start import StartOptions
from events.errors import ReportableError
from events.store.connection import OUTAGE
from ops.runs import work
from ops.runs.session import open_session
from ops.runs.starting import start
from ops.settings import load
from tests.support.machine import clean_environment, commit_files, git

ORDER = StartOptions("Fill the list", workload.CHECKS, clarify=False)


class Person:
    """It remembers no run, since a restore may take one away or reopen it."""

    def __init__(self, session, project):
        self._session, self._project = session, project

    async def keep_busy(self, runs, raging):
        while not raging.done():
            with suppress(ReportableError, *OUTAGE):  # A person would try again.
                if len(await self._look()) < runs:
                    await start(self._session, ORDER)
            await asyncio.sleep(0.5)

    async def settle(self, patience):
        """Nobody resumes anything: a run that needs that is stuck."""
        deadline = time.monotonic() + patience
        while await self._look() and time.monotonic() < deadline:
            await asyncio.sleep(0.5)

    async def views(self):
        return [await self._session.views.current(run) for run in await self._session.log.runs()]

    def branch_of(self, view):
        """The files on the run's branch, as the person's own git shows them."""
        branch = view.spec.branch
        if not git(self._project, "branch", "--list", branch):
            return None
        paths = git(self._project, "ls-tree", "-r", "--name-only", branch).splitlines()
        show = ("git", "-C", self._project, "show")
        return {p: subprocess.check_output([*show, f"{branch}:{p}"], text=True) for p in paths}

    async def _look(self):
        """Fetch the branches that are due, and return the runs that are still at work."""
        views = await self.views()
        at_work = [view for view in views if not (view.run.ended or view.run.paused)]
        for view in views:
            await work.fetch_branch(self._session, view)
        return at_work


@asynccontextmanager
async def person_at(cluster):
    folder = cluster.folder / "person"
    commit_files(project := folder / "project", workload.FILES)
    settings = folder / "config" / "perennial" / "config.toml"
    settings.parent.mkdir(parents=True)
    settings.write_text(cluster.settings)
    shared = {k: value for k, value in cluster.environment.items() if k.startswith("PERENNIAL_")}
    config = load(project, environment=clean_environment(folder) | shared)
    async with open_session(config, lambda _: None) as session:
        yield Person(session, project)
