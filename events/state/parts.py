"""The parts of a run's state."""

from dataclasses import dataclass, field

from events.money import Tally
from events.vocabulary import (
    AgentEnded,
    AgentStarted,
    Answered,
    Asked,
    CheckedOut,
    Dispatched,
    Event,
    ExamClosed,
    ExamOpened,
    Found,
    GenerationBegan,
    Parked,
    Requested,
)


@dataclass(slots=True)
class AgentState:
    start: AgentStarted
    step: str
    workspace: str
    commit: str  # What its work starts from.
    started_at: float
    woken: int  # The position at which it was last queued.
    ended_at: float | None = None
    ending: AgentEnded | None = None
    stopping: bool = False

    # Unread events that concern it, by position.
    inbox: dict[int, Event] = field(default_factory=dict)
    last_mail: int = 0

    claim: int = 0  # The position of the claim in force; 0 if nobody holds it.
    parked: Parked | None = None
    parked_position: int = 0
    crashes: int = 0  # Takeovers in a row with no step between them.

    generation: GenerationBegan | None = None
    generations: int = 0
    stalled_generations: int = 0  # Generations in a row that brought no progress.
    turns: int = 0
    context: int = 0
    action: str = ""
    tally: Tally = field(default_factory=Tally)
    reservation: Requested | None = None
    last_request_at: float = 0.0

    checkout: CheckedOut | None = None  # None until its seat is ready.
    unmerged: tuple[CheckedOut, str] | None = None  # Where it left off, if it did not report.
    background: list[str] = field(default_factory=list)

    @property
    def id(self) -> str:
        return self.start.agent

    @property
    def role(self) -> str:
        return self.start.role

    @property
    def state(self) -> str:
        if self.ending:
            return self.ending.ending
        if self.claim:
            return "running"
        if self.parked and self.parked.on != "slot":
            return "paused" if self.parked.on == "pause" else "waiting"
        return "queued"


@dataclass(slots=True)
class Assignment:
    event: Dispatched
    commit: str  # Pieces dispatched together start from the same files, whenever they start.
    ending: AgentEnded | None = None


@dataclass(slots=True)
class QuestionState:
    asked: Asked
    position: int
    at: float
    answer: Answered | None = None


@dataclass(slots=True)
class Exam:
    opened: ExamOpened
    woken: int
    findings: dict[str, Found] = field(default_factory=dict)
    closed: ExamClosed | None = None
    agent: str | None = None

    @property
    def id(self) -> str:
        return self.opened.exam

    @property
    def undecided(self) -> list[str]:
        return [each for each in self.opened.criteria if each not in self.findings]


@dataclass(slots=True)
class StepAttempt:
    """One pass through one step of the workflow."""

    step: str
    position: int
    started_at: float
    commit: str
    cause: "StepAttempt | None" = None  # The visit that sent the work back here.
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
