"""Events about a run as a whole, and its workflow."""

from typing import Literal

from events.text import BlobName
from events.vocabulary.base import BaseEvent, Commit, Id

Outcome = Literal["achieved", "accepted", "not_achieved", "failed", "cancelled"]


class RunStarted(BaseEvent, frozen=True, tag="run_started"):
    """A task was given. `base` is a commit of the person's files at that moment."""

    format: int
    title: str
    spec: BlobName
    base: Commit
    hidden_files: BlobName | None = None
    by: str = ""  # As user@machine.


class LimitsSet(BaseEvent, frozen=True, tag="limits_set"):
    """The run's limits were set. It pauses when it reaches one."""

    usd: float | None = None
    tokens: int | None = None
    hours: float | None = None


class Respecified(BaseEvent, frozen=True, tag="respecified"):
    """The run's settings were replaced, by a resume or an import."""

    spec: BlobName


class HandoffRequested(BaseEvent, frozen=True, tag="handoff_requested"):
    """A role's agents are to start fresh conversations; if `insists`, even without a note."""

    role: Id
    insists: bool = False


class RunPaused(BaseEvent, frozen=True, tag="run_paused"):
    """Nothing more is spent until the run is resumed."""

    reason: str
    after_plan: bool = False  # This is the pause of `--plan-only`.


class RunResumed(BaseEvent, frozen=True, tag="run_resumed"):
    """The person lifted a pause, or asked for every open piece of work to be queued again."""


class RunClosing(BaseEvent, frozen=True, tag="run_closing"):
    """The outcome is decided. Shell commands are being stopped and the branch published."""

    outcome: Outcome
    reason: str


class RunEnded(BaseEvent, frozen=True, tag="run_ended"):
    """The run is over. `published` says whether the person's repository has the branch."""

    outcome: Outcome
    reason: str
    published: bool
    publishing_error: str = ""


class RunReopened(BaseEvent, frozen=True, tag="run_reopened"):
    """A finished run was reopened: for a follow-up, or `to_sync` and be judged again."""

    to_sync: bool = False


class Forked(BaseEvent, frozen=True, tag="forked"):
    """The run is a fork. All earlier events were copied from `parent`, which paid for them."""

    parent: Id
    spec: BlobName
    by: str = ""


class Applied(BaseEvent, frozen=True, tag="applied"):
    """The work up to this commit was brought into the person's files."""

    commit: Commit


class Published(BaseEvent, frozen=True, tag="published"):
    """While the run was open, the branch was published at this commit, or could not be."""

    commit: Commit
    succeeded: bool


class StepBegan(BaseEvent, frozen=True, tag="step_began"):
    """The workflow moved to a step. `again` means that earlier work was sent back."""

    step: str
    again: bool = False


class StepEnded(BaseEvent, frozen=True, tag="step_ended"):
    """A step is over. "redo" repeats it without using up a retry."""

    step: str
    result: Literal["done", "skipped", "failed", "redo"]
    why: str = ""  # Which round failed, and of what.


class MilestoneEnded(BaseEvent, frozen=True, tag="milestone_ended"):
    """Nothing failed in a milestone's verdict, and the work moves on."""

    title: str


class Woken(BaseEvent, frozen=True, tag="woken"):
    """An agent or an exam was queued again; or, as subject "run", its closing or publishing."""

    subject: Id
