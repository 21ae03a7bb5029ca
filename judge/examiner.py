"""Runs an exam: decides what checks and rules can, and briefs a judge agent on the rest."""

import posixpath
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec import structs

from events import vocabulary as v
from events.decision import NOTHING, Decision, record
from events.documents import GoalCriterion, Machine
from events.spec import Step
from events.state.run import RunState
from events.state.steps import Exam
from events.state.view import RunView
from events.text import abridge, tagged
from judge import diagnosis
from judge.check_runner import CheckRunner
from judge.rules import boundaries, checks, environment, manifests, tampering
from judge.rules.check_result import CheckResult
from judge.rules.counts import count_tests
from subagent_worker.workspace.host import WorkspaceSpec
from subagent_worker.workspace.placement import placement_of

OUTPUT_CHARACTERS = 6_000
DIFF_CHARACTERS = 12_000


async def examine(view: RunView, exam: Exam, runner: CheckRunner, machine: Machine) -> None:
    """Each finding is recorded as it is made, so a successor goes on with the next."""
    if not (view.run.active and _is_open(view.run, exam)):
        return
    base, commit = view.run.branch.base, exam.opened.commit
    examiner = _Examiner(
        view, exam, runner, machine, await runner.changes(base, commit), await runner.files(base)
    )
    for criterion in examiner.criteria():
        if criterion.id in exam.undecided and (found := await examiner.decide(criterion)):
            await _record(view, exam, found)
        if not (view.run.active and _is_open(view.run, exam)):
            return
    await _record(view, exam, await examiner.close())


async def _record(view: RunView, exam: Exam, event: v.Found | v.ExamClosed) -> None:
    def decide(run: RunState) -> Decision:
        is_known = isinstance(event, v.Found) and event.criterion in exam.findings
        return NOTHING if is_known or not _is_open(run, exam) else record(event)

    await view.change(decide)


def _is_open(run: RunState, exam: Exam) -> bool:
    """Whether the exam still has to run. One from before a follow-up never does."""
    return not (exam.closed or run.closing or run.ended) and exam.position > run.reopened


@dataclass
class _Examiner:
    view: RunView
    exam: Exam
    runner: CheckRunner
    machine: Machine
    changes: dict[str, str]
    originals: list[str]

    def criteria(self) -> list[GoalCriterion]:
        purpose = self.exam.opened.purpose
        if purpose in ("baseline", "verdict"):
            return [each for each in self.view.criteria if each.id in self.exam.opened.criteria]
        command = self._step.gate if purpose == "gate" else self._step.when
        return [GoalCriterion(purpose, purpose, command)]

    async def decide(self, criterion: GoalCriterion) -> v.Found | None:
        if unmet := ", ".join(await self._unmet(criterion)):
            return self._rule(criterion, "unverifiable", f"No live judge offers {unmet}.")
        if criterion.check:
            return await self._by_check(criterion, criterion.check)
        return self._without_check(criterion) if self.exam.opened.purpose == "verdict" else None

    async def close(self) -> v.ExamClosed:
        if self.exam.opened.purpose != "verdict":
            return v.ExamClosed(self.exam.id)
        keep = self.view.blobs.keep
        crossed = boundaries.breaches(self.view.wanted, self.changes, self.originals)
        role = self._step.role
        return v.ExamClosed(
            self.exam.id,
            briefing=keep(await self._briefing(role)) if role and self.exam.undecided else None,
            breach=keep("\n".join(crossed)) if crossed else None,
        )

    @property
    def _step(self) -> Step:
        return self.view.spec.workflow.step(self.view.run.attempts[-1].step)

    @property
    def _wanted(self) -> str:
        return "\n".join([self.view.spec.task, self.view.wanted.goal, *self.view.wanted.acceptance])

    @property
    def _may_change(self) -> Sequence[str]:
        return self.view.goal.may_change if self.view.goal else self.view.spec.may_change

    async def _unmet(self, criterion: GoalCriterion) -> list[str]:
        unmet = []
        for number, need in enumerate(criterion.needs):
            if need in self.machine.offers:
                continue
            kind, _, name = need.partition(":")
            lookup = f"command -v -- {shlex.quote(name)}"
            if kind != "program" or (await self._try(criterion, f"need{number}", lookup)).status:
                unmet.append(need)
        return unmet

    def _without_check(self, criterion: GoalCriterion) -> v.Found | None:
        outside_git = placement_of(self.view).writable_paths(WorkspaceSpec.of(self.view))
        if not (self.changes or outside_git):
            if any(self._is_new_pass(each) for each in self.exam.findings.values()):
                return None
            return self._rule(criterion, "fail", "No file was changed, so nothing shows new work.")
        deleted = [
            path
            for path, status in self.changes.items()
            if status == "deleted"
            and tampering.is_test(path)
            and not boundaries.matches(path, self._may_change)
        ]
        if deleted and not any(each.check for each in self.view.criteria):
            why = f"Tests were deleted, and no check can run the originals: {', '.join(deleted)}"
            return self._rule(criterion, "unverifiable", why)
        return None

    def _is_new_pass(self, found: v.Found) -> bool:
        return found.result == "pass" and found.criterion not in self.view.run.exams.guards

    async def _by_check(self, criterion: GoalCriterion, check: str) -> v.Found:
        base = self.view.run.branch.base
        command = await diagnosis.wrap_check(self.runner, base, self.originals, check)
        checked = await self._try(criterion, "check", command)
        found = await self._finding(criterion, check, command, checked)
        is_baseline = self.exam.opened.purpose == "baseline"
        if checked.setup_failed or not (is_baseline or self._has_new_skips(found, checked)):
            return found
        name, commit = f"{self.exam.id}-{criterion.id}-theirs", self.exam.opened.commit
        odd = await diagnosis.diagnose(self.runner, name, base, commit, check, checked)
        if odd is None or not (is_baseline or odd.difference.harms_copy):
            return found
        if not is_baseline:
            why = f"{odd.text}\n{_transcript(check, checked)}"
            return self._rule(criterion, "unverifiable", why)
        return structs.replace(
            found,
            mismatch=self.view.blobs.keep(odd.text),
            fails_alone=odd.difference.fails_alone,
            usual_skips=odd.difference.usual_skips,
        )

    def _has_new_skips(self, found: v.Found, checked: CheckResult) -> bool:
        """Whether more tests were skipped than in the baseline, which may have stopped early."""
        before = self.view.run.exams.baseline.get(found.criterion)
        known = count_tests(self.view.text(before.evidence)).skipped if before else 0
        return found.result == "pass" and count_tests(checked.output).skipped > known

    async def _finding(
        self, criterion: GoalCriterion, check: str, command: str, checked: CheckResult
    ) -> v.Found:
        shown = checked.output if checked.setup_failed else _transcript(check, checked)
        shown = "\n".join(filter(None, [shown, checked.install_failure]))
        if self.exam.opened.purpose == "baseline":
            why = environment.baseline_problem(checked)
        else:
            why = environment.obstacle(checked, self.view.run.exams.baseline.get(criterion.id))
        if why:
            return self._rule(criterion, "unverifiable", f"{why}\n{shown}")
        if checked.setup_failed:
            return self._rule(criterion, "fail", shown)
        if missing := checks.missing_tools(checked.output):
            result = self._when_missing(criterion, missing, checked)
            return self._rule(criterion, result, f"Not found: {', '.join(missing)}.\n{shown}")
        if checked.status == 0 and self.exam.opened.purpose != "condition":
            suspects = await self._suspects(check, self._may_change, self._wanted)
            if doubt := await self._doubt(criterion, check, command, suspects):
                return self._rule(criterion, "unverifiable", doubt)
        result = "pass" if checked.status == 0 else "fail"
        evidence = self.view.blobs.keep(shown)
        signature = checks.signature(checked.output)
        return v.Found(self.exam.id, criterion.id, result, evidence, "check", signature)

    async def _suspects(
        self, check: str, may_change: Sequence[str], wanted: str
    ) -> tampering.Suspects:
        base, commit, read = self.view.run.branch.base, self.exam.opened.commit, self.runner.read
        names = tampering.scripts_of(check, self.originals)
        scripts = {name: await read(base, name) for name in names}
        versions = {
            path: (await read(base, path) if how == "modified" else "", await read(commit, path))
            for path, how in self.changes.items()
            if how != "deleted" and posixpath.basename(path) in manifests.NAMES
        }
        return tampering.suspects(
            check, scripts, self.changes, self.originals, may_change, wanted, versions
        )

    def _when_missing(
        self, criterion: GoalCriterion, missing: list[str], checked: CheckResult
    ) -> v.Result:
        """The result of a check that lacks a program: "fail" only if the work could provide it."""
        if all(checks.is_to_be_made(tool, self._wanted) for tool in missing):
            return "fail"
        before = self.view.run.exams.baseline.get(criterion.id)
        was_missing = before and before.result == "unverifiable"
        known = self.exam.opened.purpose == "baseline" or was_missing
        return "unverifiable" if known or checked.status == 0 else "fail"

    async def _doubt(
        self, criterion: GoalCriterion, check: str, command: str, suspects: tampering.Suspects
    ) -> str | None:
        """Run the check with the original test files. Return why it fails, or None."""
        if not suspects.altered:
            return None
        base, commit = self.view.run.branch.base, self.exam.opened.commit
        tries = dict.fromkeys([suspects.altered, suspects.altered + suspects.added_tests])
        for number, paths in enumerate(tries):
            restored = await self.runner.with_originals(commit, base, paths)
            checked = await self._try(criterion, f"originals{number}", command, restored)
            if checked.status == 0 and not checks.missing_tools(checked.output):
                return None
        diff = abridge(await self.runner.diff(base, commit, suspects.altered), DIFF_CHARACTERS)
        before = _transcript(check, checked)
        return (
            f"It passes only with changes that the goal did not foresee, to "
            f"{', '.join(suspects.altered)}.\n{diff}\nWith the originals:\n{before}"
        )

    async def _try(
        self, criterion: GoalCriterion, what: str, command: str, commit: str | None = None
    ) -> CheckResult:
        name = f"{self.exam.id}-{criterion.id}-{what}"
        return await self.runner.run(name, commit or self.exam.opened.commit, command)

    def _rule(self, criterion: GoalCriterion, result: v.Result, why: str) -> v.Found:
        evidence = self.view.blobs.keep(why)
        return v.Found(self.exam.id, criterion.id, result, evidence, "rule", checks.signature(why))

    async def _briefing(self, role: str) -> str:
        """What the judge agent is told: the result, risks and test changes, but no conversation."""
        view, base, commit = self.view, self.view.run.branch.base, self.exam.opened.commit
        all_checks = "\n".join(each.check for each in view.criteria if each.check)
        touched = (await self._suspects(all_checks, (), "")).shown
        diff = await self.runner.diff(base, commit, touched) if touched else ""
        room = view.spec.model_of(role).window // 8
        where = placement_of(view).tell_judge(base, commit)
        sections = {
            "changed-files": "\n".join(f"{path} ({how})" for path, how in self.changes.items()),
            "already-decided": "\n".join(
                f"{found.criterion}: {found.result}" for found in self.exam.findings.values()
            ),
            "disclosed-risks": "\n".join(
                f"- {view.text(end.risks)}" for end in view.run.agents.risks
            ),
            "changes-to-tests-and-checks": "\n".join([*touched, diff]).strip(),
        }
        parts = [tagged(tag, abridge(text, room)) for tag, text in sections.items()]
        decide = f"Yours to decide: {', '.join(self.exam.undecided)}."
        return "\n\n".join(part for part in [*parts, where, decide] if part)


def _transcript(check: str, checked: CheckResult) -> str:
    ending = "did not finish" if checked.status is None else f"exited {checked.status}"
    return f"`{check}` {ending}\n{abridge(checked.output, OUTPUT_CHARACTERS)}".strip()
