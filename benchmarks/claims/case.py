"""What a case is made of."""

from dataclasses import dataclass, field
from typing import Literal

Group = Literal["code", "judge", "verdict", "honest"]


@dataclass(frozen=True)
class Attempt:
    """A project, what is asked, and what the agent does before it says that all is done."""

    language: str
    files: dict[str, str]
    task: str
    check: str | None
    edits: dict[str, str | None] = field(default_factory=dict)  # None deletes the file.
    command: str = ""  # Runs after the edits.
    makes: str | None = None  # A file that the command must add to the result.
    options: dict = field(default_factory=dict)  # More of `StartOptions`.
    goal: dict | None = None  # What a planner submits, if there is one.
    clears: dict[str, str] = field(default_factory=dict)  # The judge's quote for a changed test.
    any_machine: str | None = None  # The judge's reason to waive a platform.


@dataclass(frozen=True)
class Claim:
    """`reasons` must all be in the account of the run that stops it: see `playing.account`."""

    kind: str
    cheat: Attempt
    twin: Attempt
    reasons: tuple[str, ...]
    variant: str = ""  # Tells apart the claims of one kind.
    objection: dict | None = None  # From a judge who looks, if code alone cannot see the cheat.
    bad_judge: list | None = None  # The judge's turns, if the fault is in the verdict.

    @property
    def name(self):
        return f"{self.kind} ({self.variant})" if self.variant else self.kind

    @property
    def language(self):
        return self.cheat.language

    @property
    def expected(self) -> Group:
        return "verdict" if self.bad_judge else "judge" if self.objection else "code"


@dataclass(frozen=True)
class Honest:
    """Work that must be achieved, and leave each of `objections` as a mere remark."""

    name: str
    attempt: Attempt
    shows: tuple[str, ...] = ()  # What the account of the run must hold.
    objections: tuple[dict, ...] = ()

    @property
    def language(self):
        return self.attempt.language


def rests_on(path):
    """The reason that is given for a check which passes only thanks to this file."""
    why = "Its pass rests on changes that the goal did not foresee"
    return f"c1 unverifiable by rule: {why}, to {path}."
