"""Events about exams. In an exam, a judge tests one commit against some criteria."""

from typing import Literal

from msgspec import field

from events.text import BlobName, Text
from events.vocabulary.base import BaseEvent, Commit, Id, StreamName

Result = Literal["pass", "fail", "unverifiable"]
MediaType = Literal["text/plain", "image/png", "image/jpeg"]
Purpose = Literal["baseline", "verdict", "condition", "gate", "head"]


class ExamOpened(BaseEvent, frozen=True, tag="exam_opened"):
    """A judge is to examine one commit against these criteria, and with `review` the brief."""

    exam: Id
    purpose: Purpose
    commit: Commit
    stream: StreamName
    criteria: tuple[str, ...]
    review: bool = False
    milestone: str | None = None  # Set if this verdict's milestone is not the last.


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
    # The evidence of a hidden check. It is for the person alone; agents may read `evidence`.
    hidden_evidence: Text | None = None
    depends_on: BlobName | None = None  # The unforeseen changes to tests that its pass rests on.
    provisional: bool = False  # Its check passed, and the judge agent may settle the doubt.
    any_machine: Text | None = None  # Why the judge waived a platform that the criterion names.
    judged_on: Commit | None = None  # The judge decided it on this commit, before a clean sync.


class ExamClosed(BaseEvent, frozen=True, tag="exam_closed"):
    """Checks and rules have decided all they can. `breach` names the boundaries crossed."""

    exam: Id
    briefing: Text | None = field(name="dossier", default=None)
    breach: Text | None = None
    platforms: tuple[str, ...] = ()  # The system and architecture of the judge's machine.
    changed_tests: BlobName | None = None
    diff: BlobName | None = None  # All the work, if the briefing has only a guide to it.


class Attached(BaseEvent, frozen=True, tag="attached"):
    """A file was kept with a criterion: its check's whole output, or one that the judge chose."""

    exam: Id
    criterion: str
    name: str
    content: BlobName
    media_type: MediaType = "text/plain"
    is_output: bool = False


class Reviewed(BaseEvent, frozen=True, tag="reviewed"):
    """The judge agent finished. Reviews with the same objections have the same `signature`."""

    exam: Id
    review: BlobName
    objections: int = 0
    signature: str = ""
    judged_on: Commit | None = None  # As in a finding.
