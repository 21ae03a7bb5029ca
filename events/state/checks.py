"""How each check has fared along a run's branch. Commits are given by their height."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from events import vocabulary as v
from events.state.steps import Exam

Answer = Literal["pass", "fail", "flaky"]


class CheckRun(NamedTuple):
    event: v.CheckRan
    opened: int  # The position of its exam.
    stream: str


@dataclass(slots=True)
class CheckHistory:
    """The runs of one criterion's check."""

    runs: dict[int, list[CheckRun]] = field(default_factory=dict)
    seconds: float = 0.0  # How long the latest took.
    flaked_at: int | None = None  # The first commit on which it both passed and failed.
    flaky_signatures: set[str] = field(default_factory=set)  # How it failed on such commits.

    def with_result(self, height: int, result: v.Result) -> list[CheckRun]:
        return [run for run in self.runs.get(height, ()) if run.event.result == result]

    def answer(self, height: int) -> Answer | None:
        """What the check says of a commit. A failure that has been flaky before says nothing."""
        if failures := self.with_result(height, "fail"):
            is_flaky = all(run.event.signature in self.flaky_signatures for run in failures)
            return "flaky" if is_flaky else "fail"
        return "pass" if self.with_result(height, "pass") else None

    def answers(self) -> dict[int, Answer]:
        """By height, oldest first."""
        return {height: answer for height in sorted(self.runs) if (answer := self.answer(height))}

    @property
    def latest(self) -> tuple[int, Answer | None]:
        """The newest commit of which it says anything, and what it says."""
        return next(reversed(self.answers().items()), (0, None))

    def add(self, height: int, run: CheckRun) -> None:
        """Add a run. One that contradicts a run of another epoch drops the older epochs' runs.

        Something outside git has changed in between, so that is no sign of a flaky check.
        """
        new = run.event
        if not new.cut_short:
            earlier = self.runs.get(height, ())
            self.runs[height] = [each for each in earlier if not each.event.cut_short]
        opposite = self.with_result(height, "pass" if new.result == "fail" else "fail")
        if new.result != "unverifiable" and any(each.event.epoch != new.epoch for each in opposite):
            self._forget_before(new.epoch)
        self.runs.setdefault(height, []).append(run)
        self.seconds = new.seconds
        if self.with_result(height, "pass") and (failures := self.with_result(height, "fail")):
            self.flaky_signatures |= {each.event.signature for each in failures}
            if self.flaked_at is None:
                self.flaked_at = height

    def _forget_before(self, epoch: int) -> None:
        kept = {at: [r for r in runs if r.event.epoch >= epoch] for at, runs in self.runs.items()}
        self.runs = {at: runs for at, runs in kept.items() if runs}


class _Histories(dict[str, CheckHistory]):
    def __missing__(self, _: str) -> CheckHistory:
        return CheckHistory()  # Not stored: reading a run's state must not change it.


@dataclass(slots=True)
class Checks:
    histories: dict[str, CheckHistory] = field(default_factory=_Histories)
    # Positions after which a result may differ on the same commit.
    person_acted: int = 0
    work_ended: int = 0
    stale_before: int = 0  # A verdict reuses no run from before this one.
    last_ran_at: float = 0.0
    head_exams: dict[str, Exam] = field(default_factory=dict)  # Those that are open.
    followed_to: int = 0  # The height of the last `HeadChecked`.

    # What the lead has been told, by criterion.
    holding: set[str] = field(default_factory=set)
    regressions: dict[str, v.Regressed] = field(default_factory=dict)
    flaky: dict[str, v.Flaked] = field(default_factory=dict)
    ever_held: set[str] = field(default_factory=set)

    def ran(self, event: v.CheckRan, exam: Exam, height: int, at: float) -> None:
        run = CheckRun(event, exam.position, exam.opened.stream)
        self.histories.setdefault(event.criterion, CheckHistory()).add(height, run)
        self.last_ran_at = at

    def person_acts(self, position: int) -> None:
        self.person_acted = self.stale_before = position

    def work_ends(self, position: int) -> None:
        self.work_ended = self.stale_before = position

    def epoch(self, agents_write_outside_git: bool) -> int:
        """The position since which runs on one commit ought to agree."""
        return max(self.person_acted, self.work_ended if agents_write_outside_git else 0)

    def reusable(self, criterion: str, height: int, exam: Exam) -> list[v.CheckRan]:
        """The earlier results on a commit that a verdict can take as its own."""
        return [
            run.event
            for run in self.histories[criterion].runs.get(height, ())
            if self.stale_before <= run.opened < exam.position
            and run.stream == exam.opened.stream
            and run.event.result != "unverifiable"
            and not run.event.cut_short
        ]

    def hold(self, criterion: str) -> bool:
        """Note that a criterion holds. Return whether it never has before."""
        is_new = criterion not in self.ever_held
        self.holding.add(criterion)
        self.ever_held.add(criterion)
        self.regressions.pop(criterion, None)
        return is_new

    def regress(self, event: v.Regressed) -> None:
        self.holding.discard(event.criterion)
        self.regressions[event.criterion] = event
