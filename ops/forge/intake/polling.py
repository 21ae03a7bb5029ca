"""One poll of one repository: start runs, steer them, and list what the forge should be told."""

import asyncio
import logging
import unicodedata
from collections.abc import Awaitable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from coordinator.facts import Facts
from coordinator.requests.start import StartOptions
from events.decision import Decision
from events.errors import InputError, ReportableError
from events.state.run import RunState
from events.state.view import RunView
from events.text import name_of
from ops.forge import issues
from ops.forge.api.errors import ForgeUnusableError
from ops.forge.api.types import Issue, Labelling
from ops.forge.intake import comments, reading, rules
from ops.forge.intake.comments import Post
from ops.forge.intake.jobs import ForgeJob
from ops.forge.intake.reading import Thread
from ops.forge.intake.shared import SharedState, Watched
from ops.forge.remote import Remote
from ops.runs import lag, starting, syncing
from ops.runs.cleanup import remove_tree
from ops.runs.session import Session
from ops.settings import load
from subagent_worker.workspace.git.on_disk import temporary_checkout
from subagent_worker.workspace.git.process import Git

logger = logging.getLogger(__name__)

EDITED = "The issue may have been edited since it was labelled, and its author cannot write here."


@dataclass
class Poll:
    session: Session
    directory: Path
    remote: Remote
    shared: SharedState

    def __post_init__(self) -> None:
        self._forge, self._settings = self.remote.forge, self.session.config.settings
        self._label = unicodedata.normalize("NFC", self._settings.intake_label)  # As typed there.
        self._jobs: list[ForgeJob] = []
        self._base: str | None = None

    async def run(self) -> list[ForgeJob]:
        for issue in await self._forge.labelled(self._label):
            await self._apart(issue.number, self._consider(issue))
        for number, watched in (await self.shared.watched()).items():
            await self._apart(number, self._follow(number, watched))
        return [job for job in self._jobs if not await self.shared.is_held(job.key)]

    async def _apart(self, issue: int, work: Awaitable[None]) -> None:
        """Trouble with one issue must not keep the others waiting."""
        try:
            await work
        except ForgeUnusableError:
            raise
        except (ReportableError, OSError) as error:
            logger.warning("Issue %d of %s: %s", issue, self._forge.address.url, error)

    async def _consider(self, issue: Issue) -> None:
        """A run's id follows from the labelling, so no crash can start two."""
        labelling = await self._forge.labelling(issue.number, self._label)
        if labelling is None:
            return
        run = name_of(f"{self._forge.address.url.lower()} {labelling.id}".encode())[:8]
        if await self.session.log.exists(run) or not await self._forge.can_write(labelling.by):
            return
        own = comments.own(await self._forge.comments(issue.number), self.remote.me)
        if comments.progress_key(run) in own:  # It was refused, or has run and been purged.
            return
        try:
            await self._start(run, issue, labelling)
        except InputError as error:
            self._post(issue.number, comments.not_started(run, str(error)))

    async def _start(self, run: str, issue: Issue, labelling: Labelling) -> None:
        if earlier := (await self.shared.watched()).get(issue.number):
            other = (await self.session.views.current(earlier.run)).run
            if other.position and (other.forge.pull or not other.ended):
                raise InputError(f"Run {other.id} is on this issue already.")
        is_foreign = not await self._forge.can_write(issue.author)
        if is_foreign and await self._forge.may_have_changed(issue.number, labelling.at):
            raise InputError(EDITED)
        base = await self._fetch_base()
        await self.shared.watch(issue.number, Watched(run, labelling.at))
        await asyncio.to_thread(remove_tree, self.session.log.files(run).root)  # Left by a crash.
        with ExitStack() as stack:
            git = Git.for_person(self.directory).using(GIT_LFS_SKIP_SMUDGE="1")
            files = await asyncio.to_thread(stack.enter_context, temporary_checkout(git, base))
            config = load(self.directory, {}, self.session.config.environment, committed=files)
            session = replace(self.session, config=replace(config, home=self.session.config.home))
            url = issues.url_of(self._forge.address, issue.number)
            options = StartOptions(issues.task_of(issue), base=base, issue=url)
            await starting.start(session, options, run)

    async def _follow(self, number: int, watched: Watched) -> None:
        view = await self.session.views.current(watched.run)
        if not view.run.position:
            return await self.shared.forget(number)
        thread = await reading.read(self.remote, view.run, view.spec.branch, number, watched.since)
        news = thread.news if thread else rules.News(is_closed=True)
        await self._hear(view, news)
        if not view.needs_person:  # The embedded services exit when idle, and with the machine.
            await self.session.wake_stack(view)
        is_over = news.is_closed or view.run.state == "cancelled"
        is_shown = not (thread and self._show(view, thread, is_over))
        if thread and not is_over:
            await self._sync(view, thread)
        elif is_shown and view.run.ended:
            await self.shared.forget(number)
        return None

    async def _hear(self, view: RunView, news: rules.News) -> None:
        def hear(run: RunState) -> Decision:
            return rules.hear(run, Facts.of(view), news, self._settings.intake_follow_ups)

        while hear(view.run).events:
            await view.change(hear)

    def _show(self, view: RunView, thread: Thread, is_over: bool) -> bool:
        """List what the forge lacks, and return whether there is any."""
        run, before = view.run, len(self._jobs)
        if not (progress := comments.progress(view)).is_shown_by(thread.own.get(progress.key)):
            self._post(thread.issue, progress)
        for post in () if is_over else (*comments.refusals(view), comments.question(view)):
            if post and post.key not in thread.own:
                self._post(thread.current, post)
        if not is_over and rules.awaits_delivery(run):
            key = f"{run.id}-push-{run.ended_position}-{len(run.forge.allowed)}"
            self._jobs.append(ForgeJob(str(self.directory), thread.issue, key, run=run.id))
        return len(self._jobs) > before

    async def _sync(self, view: RunView, thread: Thread) -> None:
        """Merge what others pushed to its branch, or to its base once the last result is shown."""
        run, pull = view.run, thread.pull
        if not (run.ended and pull and run.forge.pull and view.spec.workflow.has_verdict):
            return
        given_up = run.branch.unresolved and run.branch.unresolved.incoming.commit
        if pull.head not in (run.forge.pull.pushed, given_up):
            theirs = await asyncio.to_thread(self.remote.fetch, view.spec.branch)
            if await syncing.sync(self.session, view, theirs):
                return
        if run.state == "achieved" and not rules.awaits_delivery(run):
            await self._fetch_base()
            if await asyncio.to_thread(lag.behind, view):
                await syncing.sync(self.session, view)

    async def _fetch_base(self) -> str:
        if self._base is None:
            branch = await self._forge.default_branch()
            self._base = await asyncio.to_thread(self.remote.fetch, branch)
        return self._base

    def _post(self, issue: int, post: Post) -> None:
        self._jobs.append(ForgeJob(str(self.directory), issue, *post))
