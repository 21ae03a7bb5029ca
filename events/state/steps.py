"""A run's attempts at the steps of its workflow, and the exams in them."""

from dataclasses import dataclass, field

from events.state.dialogue import QuestionState
from events.text import BlobName, Text
from events.vocabulary import AgentEnded, CheckRan, ExamClosed, ExamOpened, Found
from events.vocabulary.judge import Attached, Reviewed


@dataclass(slots=True)
class Exam:
    opened: ExamOpened
    position: int
    woken: int  # The position at which it was last queued.
    opened_at: float
    findings: dict[str, Found] = field(default_factory=dict)
    runs: list[CheckRan] = field(default_factory=list)
    closed: ExamClosed | None = None
    agent: str | None = None
    attachments: list[Attached] = field(default_factory=list)
    reviewed: Reviewed | None = None

    @property
    def id(self) -> str:
        return self.opened.exam

    @property
    def undecided(self) -> list[str]:
        found = self.findings
        return [id_ for id_ in self.opened.criteria if id_ not in found or found[id_].provisional]

    @property
    def awaits_review(self) -> bool:
        return self.opened.review and self.reviewed is None


class Exams(dict[str, Exam]):
    """Every exam that the run has had, by id."""

    def __init__(self) -> None:
        self.baseline: dict[str, Found] = {}  # Each criterion's result without the work.
        self._at_start: dict[str, Found] = {}  # The same, before any sync moved the base.

    @property
    def guards(self) -> set[str]:
        """The criteria that passed before any work. They catch regressions, and prove no work."""
        return {criterion for criterion, found in self._at_start.items() if found.result == "pass"}

    def commit_of(self, found: Found) -> str:
        return self[found.exam].opened.commit

    def attachments(self, found: Found) -> list[Attached]:
        return [each for each in self[found.exam].attachments if each.criterion == found.criterion]

    def output(self, found: Found) -> BlobName | None:
        """The whole output of the check behind a finding."""
        return next((each.content for each in self.attachments(found) if each.is_output), None)

    def record(self, found: Found) -> None:
        self[found.exam].findings[found.criterion] = found
        if self[found.exam].opened.purpose == "baseline":
            self.baseline[found.criterion] = found
            if self.commit_of(self._at_start.get(found.criterion, found)) == self.commit_of(found):
                self._at_start[found.criterion] = found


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
    ending: AgentEnded | None = None  # Its agent's, which may since have been continued.
    exams: list[Exam] = field(default_factory=list)
    question: QuestionState | None = None
    assumed: bool = False

    def exams_for(self, purpose: str) -> list[Exam]:
        return [exam for exam in self.exams if exam.opened.purpose == purpose]

    def findings(self, purpose: str) -> list[Found]:
        return [found for exam in self.exams_for(purpose) for found in exam.findings.values()]

    @property
    def milestone(self) -> str | None:
        """The milestone that it judges, unless that is the last."""
        return next((exam.opened.milestone for exam in self.exams_for("verdict")), None)

    @property
    def is_unreviewed(self) -> bool:
        return any(exam.awaits_review for exam in self.exams)

    @property
    def breach(self) -> Text | None:
        """The boundaries that the work crosses. Every exam of one commit finds the same."""
        return next((e.closed.breach for e in self.exams if e.closed and e.closed.breach), None)

    @property
    def reviews(self) -> list[Reviewed]:
        return [exam.reviewed for exam in self.exams if exam.reviewed]

    @property
    def objections(self) -> int:
        return sum(each.objections for each in self.reviews)
