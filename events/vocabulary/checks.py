"""Events about checks: each run of one, and what following the head of the branch concludes."""

from typing import Literal

from events.text import BlobName, Text
from events.vocabulary.base import BaseEvent, Commit, Id
from events.vocabulary.judge import Result


class CheckRan(BaseEvent, frozen=True, tag="check_ran"):
    """A check ran once on its exam's commit. Runs that fail alike have the same `signature`."""

    exam: Id
    criterion: str
    result: Result
    by: Literal["check", "rule"]
    evidence: Text
    output: BlobName
    signature: str
    seconds: float
    status: int | None = None
    setup_failed: bool = False
    epoch: int = 0  # The position of the last event that may have changed what git does not hold.
    cut_short: bool = False  # It was stopped sooner than a verdict would stop it.


class CriterionHeld(BaseEvent, frozen=True, tag="criterion_held"):
    """A check that failed before passes on this commit."""

    criterion: str
    commit: Commit


class Regressed(BaseEvent, frozen=True, tag="regressed"):
    """A check that held fails since this commit, which is one piece's merge."""

    criterion: str
    commit: Commit
    evidence: Text
    output: BlobName


class Flaked(BaseEvent, frozen=True, tag="flaked"):
    """A check both passed and failed on this commit."""

    criterion: str
    commit: Commit


class HeadChecked(BaseEvent, frozen=True, tag="head_checked"):
    """Every check has run on this commit or a later one, and each regression is traced."""

    commit: Commit


CheckNews = CriterionHeld | Regressed | Flaked
