"""A run's attempts at the steps of its workflow, and the exams in them."""

from dataclasses import dataclass, field

from events.state.dialogue import QuestionState
from events.vocabulary import ExamClosed, ExamOpened, Found


@dataclass(slots=True)
class Exam:
    opened: ExamOpened
    position: int
    woken: int  # The position at which it was last queued.
    findings: dict[str, Found] = field(default_factory=dict)
    closed: ExamClosed | None = None
    agent: str | None = None

    @property
    def id(self) -> str:
        return self.opened.exam

    @property
    def undecided(self) -> list[str]:
        return [each for each in self.opened.criteria if each not in self.findings]


class Exams(dict[str, Exam]):
    """Every exam that the run has had, by id."""

    def __init__(self) -> None:
        self.baseline: dict[str, Found] = {}  # Each criterion's result before any work.

    @property
    def guards(self) -> set[str]:
        """The criteria that passed before any work. They catch regressions, and prove no work."""
        return {criterion for criterion, found in self.baseline.items() if found.result == "pass"}

    def record(self, found: Found) -> None:
        self[found.exam].findings[found.criterion] = found
        if self[found.exam].opened.purpose == "baseline":
            self.baseline[found.criterion] = found


@dataclass(slots=True)
class StepAttempt:
    """One pass through one step of the workflow."""

    step: str
    position: int
    started_at: float
    commit: str
    cause: "StepAttempt | None" = None  # The attempt that sent the work back here.
    result: str | None = None
    ended_at: float | None = None
    agent: str | None = None
    exams: list[Exam] = field(default_factory=list)
    question: QuestionState | None = None
    assumed: bool = False

    def exams_for(self, purpose: str) -> list[Exam]:
        return [exam for exam in self.exams if exam.opened.purpose == purpose]

    def findings(self, purpose: str) -> list[Found]:
        return [found for exam in self.exams_for(purpose) for found in exam.findings.values()]

    @property
    def breaches(self) -> list[ExamClosed]:
        return [exam.closed for exam in self.exams if exam.closed and exam.closed.breach]
