"""Events about exams. In an exam, a judge tests one commit against some criteria."""

from typing import Literal

from msgspec import field

from events.text import Text
from events.vocabulary.base import BaseEvent, Commit, Id, StreamName

Result = Literal["pass", "fail", "unverifiable"]
Purpose = Literal["baseline", "verdict", "condition", "gate"]


class ExamOpened(BaseEvent, frozen=True, tag="exam_opened"):
    """A judge is to examine one commit against these criteria."""

    exam: Id
    purpose: Purpose
    commit: Commit
    stream: StreamName
    criteria: tuple[str, ...]


class Found(BaseEvent, frozen=True, tag="found"):
    """The judge's result for one criterion. Equal failures have the same `signature`."""

    exam: Id
    criterion: str
    result: Result
    evidence: Text
    by: Literal["check", "model", "rule"]
    signature: str = ""
    # In a baseline: how the check's result on a clean copy differs from that in the person's files.
    mismatch: Text | None = None
    fails_alone: bool = False  # Tests that pass for the person fail on the clean copy.
    usual_skips: int | None = None  # How many tests skip for the person, if more do on the copy.


class ExamClosed(BaseEvent, frozen=True, tag="exam_closed"):
    """Checks and rules have decided all they can. `breach` names the boundaries crossed."""

    exam: Id
    briefing: Text | None = field(name="dossier", default=None)
    breach: Text | None = None
