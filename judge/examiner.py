"""Runs an exam: decides what checks and rules can, and briefs a judge agent on the rest."""

import asyncio
import shlex
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from msgspec import structs

from coordinator.needs import is_platform
from events import vocabulary as v
from events.decision import NOTHING, Decision, record
from events.documents import GoalCriterion, Machine
from events.review import ChangedTest
from events.spec import Step
from events.state.run import RunState
from events.state.steps import Exam
from events.state.view import RunView
from events.text import Text, well_formed
from judge import briefing, diagnosis
from judge.check_runner import CheckRunner
from judge.check_runs import run_once
from judge.controls import run_controls
from judge.rules import checks, tampering
from judge.rules.check_result import CheckResult
from judge.rules.counts import count_tests
from judge.rules.foreseen import is_ordered
from judge.work import ExaminedWork
from subagent_worker.boundaries.enforcing import breaches
from subagent_worker.boundaries.globs import matches

# All that an agent learns of a hidden check.
_HIDDEN = {
    "pass": "A hidden check passed.",
    "fail": "A hidden check failed. Only the person can see it. Look for what the work lacks, "
    "or has assumed; if you find nothing, they can tell you.",
    "unverifiable": "A hidden check could not decide. Only the person can see why.",
}
FLAKY = "This check is flaky: it has passed, and failed in this way, on one and the same commit."
_HIDDEN_MISMATCH = "A hidden check gives another result on a clean copy than in the person's files."


async def examine(view: RunView, exam: Exam, runner: CheckRunner, machine: Machine) -> None:
    """Run an exam. Each run and finding is recorded at once, so another judge can continue."""
    if not (view.run.may_work and _is_open(view.run, exam)):
        return
    examiner = _Examiner(await ExaminedWork.load(view, exam, runner), machine)
    for criterion in examiner.criteria():
        while await _record(view, exam, partial(examiner.advance, criterion)):
            if not (view.run.may_work and _is_open(view.run, exam)):
                return
    await _record(view, exam, examiner.close)


async def _record(view: RunView, exam: Exam, step: Callable[[], Awaitable[list[v.Event]]]) -> bool:
    """Record a step's events, unless another judge was quicker. Return whether it had any."""
    before = len(exam.runs), len(exam.findings)

    def decide(run: RunState) -> Decision:
        is_next = _is_open(run, exam) and before == (len(exam.runs), len(exam.findings))
        return record(*events) if is_next else NOTHING

    if events := await step():
        await view.change(decide)
    return bool(events)


def _is_open(run: RunState, exam: Exam) -> bool:
    """Whether the exam still has to run. One from before a follow-up never does."""
    return run.is_open and not exam.closed and exam.position > run.reopened


@dataclass
class _Examiner:
    work: ExaminedWork
    machine: Machine

    def __post_init__(self) -> None:
        self.view, self.exam = self.work.view, self.work.exam
        self.purpose = self.exam.opened.purpose

    def criteria(self) -> list[GoalCriterion]:
        if self.purpose not in ("condition", "gate"):
            return [each for each in self.view.criteria if each.id in self.exam.opened.criteria]
        command = self._step.gate if self.purpose == "gate" else self._step.when
        return [GoalCriterion(self.purpose, self.purpose, command)]

    async def advance(self, criterion: GoalCriterion) -> list[v.Event]:
        """The next run of its check, or the finding. Nothing once code has done all it can."""
        own = [ran for ran in self.exam.runs if ran.criterion == criterion.id]
        if self.purpose == "head":
            return [] if own or self._is_overtaken else [await run_once(self.work, criterion, 0)]
        if criterion.id in self.exam.findings:
            return []
        unmet = await self._unmet(criterion)
        if unmet and not (self._judge_may_settle and {*unmet} <= {*criterion.mentions}):
            return [self._found(criterion, "unverifiable", _no_judge_offers(unmet))]
        if not criterion.command:
            found = self._without_check(criterion) if self.purpose == "verdict" else None
            return [found] if found else []
        runs = [*self._reused(criterion), *own]
        if not runs or (len(runs) == 1 and runs[0].result == "fail" and self._may_run_twice):
            return [await run_once(self.work, criterion, len(own))]
        ran = next((each for each in reversed(runs) if each.result == "fail"), runs[-1])
        found = await self._finding(criterion, ran)
        if unmet:
            found = self._on_another_platform(criterion, found, unmet)
        return [v.Attached(self.exam.id, criterion.id, "output", ran.output, is_output=True), found]

    async def close(self) -> list[v.Event]:
        is_verdict = self.purpose == "verdict"
        return [await self._close_verdict() if is_verdict else v.ExamClosed(self.exam.id)]

    async def _close_verdict(self) -> v.ExamClosed:
        blobs, exam = self.view.blobs, self.exam
        crossed = await asyncio.to_thread(breaches, self.view, self.work.commit)
        suspects = await self.work.suspects("\n".join(c.command or "" for c in self.view.criteria))
        changed = self._changed_tests(suspects)
        closed = v.ExamClosed(
            exam.id,
            breach=blobs.keep("; ".join(crossed)) if crossed else None,
            platforms=tuple(sorted(filter(is_platform, self.machine.offers))),
            changed_tests=blobs.save(changed) if changed else None,
        )
        has_failed = crossed or any(found.result == "fail" for found in exam.findings.values())
        if has_failed or not (self._step.role and (exam.undecided or exam.awaits_review)):
            return closed
        return await briefing.add_to(closed, self.work, self._step.role, suspects)

    @property
    def _step(self) -> Step:
        return self.view.spec.workflow.step(self.view.run.attempts[-1].step)

    @property
    def _judge_may_settle(self) -> bool:
        """Whether a judge agent reads this result, and so can settle a doubt about a pass."""
        is_reviewed = self.purpose == "verdict" and self.view.spec.review and bool(self._step.role)
        return is_reviewed and self.machine.has_model

    @property
    def _is_overtaken(self) -> bool:
        """Whether a verdict is under way, which makes news of an older commit useless."""
        return bool(self.view.run.attempts[-1].exams_for("verdict"))

    @property
    def _may_run_twice(self) -> bool:
        """Whether a failed check is repeated, to see if it is flaky. A costly one is not.

        The person says that checks are costly by switching `follow_head` off.
        """
        return self.purpose == "verdict" and self.view.spec.follow_head

    def _reused(self, criterion: GoalCriterion) -> list[v.CheckRan]:
        if not (self.purpose == "verdict" and self.view.spec.follow_head):
            return []
        return self.view.run.checks.reusable(criterion.id, self.work.height, self.exam)

    async def _unmet(self, criterion: GoalCriterion) -> list[str]:
        """The criterion's needs that this machine does not meet."""
        return [
            need
            for number, need in enumerate(criterion.needs)
            if not await self._meets(need, self.work.name_of(criterion.id, f"need{number}"))
        ]

    async def _meets(self, need: str, trial: str) -> bool:
        """A program that the judge's own PATH lacks may still be on the run's."""
        if need in self.machine.offers:
            return True
        kind, _, name = need.partition(":")
        if kind != "program":
            return False
        lookup = f"command -v -- {shlex.quote(name)}"
        return not (await self.work.runner.run(trial, self.work.commit, lookup)).status

    def _without_check(self, criterion: GoalCriterion) -> v.Found | None:
        branch = self.view.run.branch
        may_be_upstream = branch.syncs and branch.has_work  # The person has committed the work.
        if not (self.work.changes or self.work.reaches_outside_git or may_be_upstream):
            if any(self._is_new_pass(each) for each in self.exam.findings.values()):
                return None
            return self._found(criterion, "fail", "No file was changed, so nothing shows new work.")
        deleted = [
            path
            for path, status in self.work.changes.items()
            if status == "deleted"
            and tampering.is_test(path)
            and not matches(path, self.work.may_change)
            and not is_ordered(self.work.wanted, path, status)
        ]
        if deleted and not any(each.command for each in self.view.criteria):
            why = f"Tests were deleted, and no check can run the originals: {', '.join(deleted)}"
            return self._found(criterion, "unverifiable", why)
        return None

    def _is_new_pass(self, found: v.Found) -> bool:
        return found.result == "pass" and found.criterion not in self.view.run.exams.guards

    async def _finding(self, criterion: GoalCriterion, ran: v.CheckRan) -> v.Found:
        assert criterion.command
        shown, history = self.view.text(ran.evidence), self.view.run.checks.histories[criterion.id]
        if self.purpose == "verdict" and history.answer(self.work.height) == "flaky":
            return self._found(criterion, "unverifiable", f"{FLAKY}\n{shown}")
        checked = CheckResult(ran.status, self.work.stored_output(ran.output), ran.setup_failed)
        if ran.result == "pass" and self.purpose in ("verdict", "gate"):
            found = await self._controlled(criterion, checked, shown)
        else:
            found = self._found(criterion, ran.result, shown, ran.by)
        return await self._diagnosed(criterion, criterion.command, checked, found)

    async def _controlled(
        self, criterion: GoalCriterion, checked: CheckResult, shown: str
    ) -> v.Found:
        controls = await run_controls(self.work, criterion, checked)
        if not controls.depends_on:
            return self._found(criterion, "pass", "\n".join([*controls.notes, shown]), "check")
        paths = ", ".join(controls.depends_on)
        why = f"Its pass rests on changes that the goal did not foresee, to {paths}."
        evidence = "\n".join([why, *controls.notes, controls.details])
        return structs.replace(
            self._found(criterion, "unverifiable", evidence),
            depends_on=self.view.blobs.save([*map(well_formed, controls.depends_on)]),
            provisional=self._judge_may_settle and self.view.spec.changed_tests == "judge",
        )

    async def _diagnosed(
        self, criterion: GoalCriterion, check: str, checked: CheckResult, found: v.Found
    ) -> v.Found:
        """Compare with the person's own directory: at the start, and if more tests are skipped."""
        work, is_baseline = self.work, self.purpose == "baseline"
        known_skips = count_tests(work.output_before(criterion) or "").skipped
        has_new_skips = found.result == "pass" and count_tests(checked.output).skipped > known_skips
        if checked.setup_failed or not (is_baseline or has_new_skips):
            return found
        name, hidden = work.name_of(criterion.id, "theirs"), work.hidden_files_for(criterion)
        cause = await diagnosis.diagnose(
            work.runner, name, work.base, work.commit, check, checked, hidden
        )
        if cause is None or not (is_baseline or cause.difference.harms_copy):
            return found
        if not is_baseline:
            evidence = f"{cause.text}\n{checked.transcript(check)}"
            return self._found(criterion, "unverifiable", evidence)
        mismatch = self.view.blobs.keep(cause.text)
        if criterion.hidden_check:
            evidence = f"{cause.text}\n{self.view.text(found.hidden_evidence)}"
            found = structs.replace(found, hidden_evidence=self.view.blobs.keep(evidence))
            mismatch = Text(_HIDDEN_MISMATCH)
        return structs.replace(
            found,
            mismatch=mismatch,
            fails_alone=cause.difference.fails_alone,
            usual_skips=cause.difference.usual_skips,
        )

    def _on_another_platform(
        self, criterion: GoalCriterion, found: v.Found, unmet: list[str]
    ) -> v.Found:
        """The finding for a check that ran on another platform than its criterion names.

        A pass counts if the judge agent waives the platform. A failure may be this machine's fault.
        """
        why = f"{_no_judge_offers(unmet)} On this machine: {self.view.text(found.evidence)}"
        return structs.replace(
            self._found(criterion, "unverifiable", why),
            depends_on=found.depends_on,
            provisional=found.provisional or found.result == "pass",
        )

    def _changed_tests(self, suspects: tampering.Suspects) -> list[ChangedTest]:
        doubted = {p for found in self.exam.findings.values() for p in self.view.depends_on(found)}
        return [
            ChangedTest(well_formed(path), status, path in suspects.foreseen)
            for path, status in self.work.changes.items()
            if path in doubted or (path in suspects.all and status != "added")
        ]

    def _found(
        self,
        criterion: GoalCriterion,
        result: v.Result,
        evidence: str,
        by: Literal["check", "rule"] = "rule",
    ) -> v.Found:
        kept, signature = self.view.blobs.keep(evidence), checks.signature(evidence)
        found = v.Found(self.exam.id, criterion.id, result, kept, by, signature)
        if criterion.hidden_check:
            return structs.replace(found, evidence=Text(_HIDDEN[result]), hidden_evidence=kept)
        return found


def _no_judge_offers(needs: list[str]) -> str:
    return f"No live judge offers {', '.join(needs)}."
