"""The command's JSON as typed objects. Keys that a later release adds are ignored."""

import json
from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypeVar

T = TypeVar("T")

State = Literal[
    "running", "waiting", "paused", "achieved", "accepted", "not_achieved", "failed", "cancelled"
]


@dataclass(frozen=True)
class Usage:
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    cost_usd: float | None  # None when a price is unknown.


@dataclass(frozen=True)
class Question:
    id: str
    text: str
    details: str
    options: list[str]


@dataclass(frozen=True)
class Criterion:
    id: str
    text: str
    result: Literal["pass", "fail", "unverifiable", "pending"]
    evidence: str
    by: Literal["check", "judge", "rule"] | None = None  # What decided it.
    milestone: str | None = None
    flaky: bool = False


@dataclass(frozen=True)
class Milestone:
    title: str
    state: Literal["pending", "working", "achieved"]
    usage: Usage


@dataclass(frozen=True)
class JudgeFinding:
    """An objection of the judge's if it is `blocking`, and otherwise a remark."""

    text: str
    blocking: bool


@dataclass(frozen=True)
class Agent:
    id: str
    role: str
    state: str
    turns: int
    generation: int
    context_tokens: int
    name: str = ""  # As people see it: "sub-2 (Add reading time)".


@dataclass(frozen=True)
class Status:
    id: str
    state: State
    reason: str  # Why it waits, paused or ended.
    workspace: str
    branch: str
    result: str  # The lead's last report.
    question: Question | None
    criteria: list[Criterion]
    agents: list[Agent]
    usage: Usage
    findings: list[JudgeFinding] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)  # Each fallback, and each feature given up.
    milestones: list[Milestone] = field(default_factory=list)
    remaining_work: list[str] = field(default_factory=list)
    last_good: str | None = None  # The newest commit on which no criterion had regressed.
    pull_request: str | None = None  # Its URL.
    stalled: str | None = None  # Why nobody works on it, and what mends that.

    @property
    def succeeded(self) -> bool:
        return self.state in ("achieved", "accepted")


@dataclass(frozen=True)
class ListedRun:
    """All that is known of an unreadable run is its `reason`."""

    id: str
    title: str
    state: State | Literal["unreadable"]
    reason: str
    repository: str | None = None
    started_by: str | None = None
    stalled: str | None = None


@dataclass(frozen=True)
class Answer:
    """The reply to a question about a run."""

    text: str
    complete: bool  # False if the question's cap came first.
    usage: Usage


@dataclass(frozen=True)
class Event:
    position: int
    at: float
    type: str
    data: dict[str, Any]  # The event's other fields.


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "problem"]
    subject: str
    text: str
    setup: str | None  # For a check: a `setup` command that would probably fix the problem.


def parse_findings(text: bytes) -> list[Finding]:
    return [_pick(Finding, {"setup": None} | each) for each in json.loads(text)]


def parse_status(text: bytes) -> Status:
    shown = json.loads(text)
    parts = {
        "question": shown["question"] and _pick(Question, shown["question"]),
        "criteria": [_pick(Criterion, each) for each in shown["criteria"]],
        "findings": [_pick(JudgeFinding, each) for each in shown.get("findings", ())],
        "milestones": [
            _pick(Milestone, each | {"usage": _pick(Usage, each["usage"])})
            for each in shown.get("milestones", ())
        ],
        "agents": [_pick(Agent, each) for each in shown["agents"]],
        "usage": _pick(Usage, shown["usage"]),
    }
    return _pick(Status, shown | parts)


def parse_runs(text: bytes) -> list[ListedRun]:
    return [_pick(ListedRun, each) for each in json.loads(text)]


def parse_answer(text: bytes) -> Answer:
    shown = json.loads(text)
    return Answer(shown["answer"], shown["complete"], _pick(Usage, shown["usage"]))


def parse_diff(text: bytes) -> str:
    return str(json.loads(text)["diff"])


def parse_changes(text: bytes) -> dict[str, str]:
    return {each["path"]: each["status"] for each in json.loads(text)["changes"]}


def parse_event(line: bytes) -> Event:
    data = json.loads(line)
    return Event(data.pop("position"), data.pop("at"), data.pop("type"), data)


def _pick(kind: type[T], values: dict[str, Any]) -> T:
    names = {each.name for each in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: value for name, value in values.items() if name in names})
