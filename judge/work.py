"""The work under an exam: what it changed, and how a check fares on it or on a part of it."""

import asyncio
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from events.documents import GoalCriterion, HiddenFile
from events.state.steps import Exam
from events.state.view import RunView
from events.text import BlobName, abridge, name_of
from judge import diagnosis
from judge.check_runner import CheckRunner
from judge.rules import checks, inline_tests, manifests, tampering
from judge.rules.check_result import EXAMINED_CHARACTERS, CheckResult
from judge.rules.time_limits import short_limit
from subagent_worker.workspace.git import packs
from subagent_worker.workspace.host import WorkspaceSpec, repository_of
from subagent_worker.workspace.placement import placement_of


@dataclass
class ExaminedWork:
    view: RunView
    exam: Exam
    runner: CheckRunner
    base: str
    changes: dict[str, str]  # The status of each changed path.
    originals: list[str]  # The paths from before the work.
    # The text before and after, of each source file whose own tests changed.
    inline_tests: dict[str, tuple[str, str]]

    @classmethod
    async def load(cls, view: RunView, exam: Exam, runner: CheckRunner) -> "ExaminedWork":
        base = view.run.branch.base_of(exam.opened.commit)
        await asyncio.to_thread(packs.fetch, view.files, [base, exam.opened.commit])
        return await cls.of(view, exam, runner, base)

    @classmethod
    async def of(cls, view: RunView, exam: Exam, runner: CheckRunner, base: str) -> "ExaminedWork":
        commit = exam.opened.commit
        changes = await runner.changes(base, commit)
        versions = {
            path: (await runner.read(base, path), await runner.read(commit, path))
            for path, how in changes.items()
            if how == "modified" and path.endswith(".rs") and not tampering.is_test(path)
        }
        inline = {
            path: texts for path, texts in versions.items() if inline_tests.are_changed(*texts)
        }
        return cls(view, exam, runner, base, changes, await runner.files(base), inline)

    @property
    def commit(self) -> str:
        return self.exam.opened.commit

    @property
    def height(self) -> int:
        return self.view.run.branch.height(self.commit)

    @property
    def reviewed_to(self) -> str:
        """The commit up to which the work was reviewed at earlier milestones, or else the base."""
        reviewed = (each.commit for each in self.view.run.milestone_verdicts if each.reviews)
        base_of = self.view.run.branch.base_of  # A diff across a sync would hold others' commits.
        return [self.base, *(each for each in reviewed if base_of(each) == self.base)][-1]

    @property
    def wanted(self) -> str:
        return "\n\n".join(
            [self.view.spec.task, self.view.wanted.goal, *self.view.wanted.acceptance]
        )

    @property
    def may_change(self) -> tuple[str, ...]:
        return self.view.goal.may_change if self.view.goal else self.view.spec.may_change

    @property
    def reaches_outside_git(self) -> bool:
        return bool(placement_of(self.view).writable_paths(WorkspaceSpec.of(self.view)))

    def changed_path(self, name: str) -> str | None:
        """The changed file that a model means. The diff names files from the repository's top."""
        from_top, path = repository_of(self.view).origin.from_top, posixpath.normpath(name)
        meant = (path, from_top(path), from_top(path.removeprefix("b/")))
        return next((each for each in meant if each in self.changes), None)

    async def diff(self, *paths: str, stat: bool = False) -> str:
        return await self.runner.diff(self.base, self.commit, paths, stat)

    async def new_diff(self, *paths: str, stat: bool = False) -> str:
        """The part of the work that no earlier milestone's review has seen."""
        return await self.runner.diff(self.reviewed_to, self.commit, paths, stat)

    async def without(self, paths: Sequence[str]) -> str:
        """A commit of the work, except for its changes to these tests."""
        mixed = {
            path: inline_tests.combined(code=after, tests=before)
            for path, (before, after) in self.inline_tests.items()
            if path in paths
        }
        return await self.runner.with_originals(self.commit, self.base, paths, mixed)

    async def only(self, paths: Sequence[str]) -> str:
        """A commit of the original files, with just the changes to these tests."""
        mixed = {
            path: inline_tests.combined(code=before, tests=after)
            for path, (before, after) in self.inline_tests.items()
            if path in paths
        }
        return await self.runner.with_originals(self.base, self.commit, paths, mixed)

    def short_limit_for(self, criterion: GoalCriterion) -> float | None:
        return short_limit(self.view.run.checks.histories[criterion.id])

    async def run_control(self, criterion: GoalCriterion, trial: str, commit: str) -> CheckResult:
        return await self.run_check(criterion, trial, commit, self.short_limit_for(criterion))

    async def run_check(
        self, criterion: GoalCriterion, trial: str, commit: str, seconds: float | None
    ) -> CheckResult:
        """Run a criterion's check. It runs once for each `trial`, however often it is asked for."""
        assert criterion.command
        name, hidden = self.name_of(criterion.id, trial), self.hidden_files_for(criterion)
        command = await diagnosis.wrap_check(
            self.runner, self.base, self.originals, criterion.command
        )
        return await self.runner.run(name, commit, command, hidden=hidden, seconds=seconds)

    async def run_objection(self, check: str) -> CheckResult:
        """Run a command of the judge's on a fresh copy, within a command's usual time limit."""
        name = self.name_of("objection", name_of(check.encode())[:12])
        seconds = self.view.spec.confinement.command_seconds
        return await self.runner.run(name, self.commit, checks.wrap_check(check), seconds=seconds)

    def name_of(self, subject: str, trial: str) -> str:
        """A name for one run of a command, under which its result is kept.

        It has a token, since a restored log hands an exam's id out again.
        """
        token = name_of(f"{self.commit} {self.exam.opened_at}".encode())[:8]
        return f"{self.exam.id}-{subject}-{trial}-{token}"

    def hidden_files_for(self, criterion: GoalCriterion) -> list[HiddenFile]:
        return self._hidden_files if criterion.hidden_check else []

    def output_before(self, criterion: GoalCriterion) -> str | None:
        """What the check printed before any work, if it was run then."""
        exams = self.view.run.exams
        if (found := exams.baseline.get(criterion.id)) is None:
            return None
        if output := exams.output(found):
            return self.stored_output(output)
        return self.view.text(found.evidence) if found.by == "check" else None

    def stored_output(self, output: BlobName) -> str:
        return abridge(self.view.blobs.get(output).decode(), EXAMINED_CHARACTERS)

    async def suspects(self, check: str) -> tampering.Suspects:
        """The changed tests and check files that bear on this command."""
        base, commit, read = self.base, self.commit, self.runner.read
        names = tampering.scripts_of(check, self.originals)
        scripts = {name: await read(base, name) for name in names}
        versions = {
            path: (await read(base, path) if how == "modified" else "", await read(commit, path))
            for path, how in self.changes.items()
            if how != "deleted" and posixpath.basename(path) in manifests.NAMES
        }
        wanted = "" if self.view.spec.changed_tests == "ask" else self.wanted
        return tampering.suspects(
            check,
            scripts,
            self.changes,
            self.originals,
            self.may_change,
            wanted,
            versions,
            self.inline_tests,
        )

    @cached_property
    def _hidden_files(self) -> list[HiddenFile]:
        stored = self.view.run.documents.hidden_files
        return self.view.blobs.load(stored, list[HiddenFile]) if stored else []
