"""Events about the world outside a run: the person's moving branch, the queue and the forge."""

from typing import Annotated

from msgspec import Meta, Struct

from events.text import Text
from events.vocabulary.base import BaseEvent, Commit, Id

# Not a `Commit`: it belongs to the person's history, so no run stores it by itself.
PersonsCommit = Annotated[str, Meta(pattern=r"\A[0-9a-f]{40,64}\Z")]


class Incoming(Struct, frozen=True):
    """A commit of the person's that is being merged into a run."""

    name: str
    commit: PersonsCommit
    files: Commit  # As they are on disk.
    base: Commit  # The run's work is measured from here after the merge.

    @property
    def title(self) -> str:
        return f"Merge {self.name} at {self.commit[:12]}"


class Synced(BaseEvent, frozen=True, tag="synced"):
    """The run's branch moved to this merge. `agent` resolved its conflicts, if it had any."""

    incoming: Incoming
    commit: Commit
    agent: Id | None = None
    alters_work: bool = False  # The person's commits change what the run itself had changed.


class SyncConflicted(BaseEvent, frozen=True, tag="sync_conflicted"):
    """The person's commits conflict with the run's `head`; `commit` holds both sides."""

    incoming: Incoming
    head: Commit
    commit: Commit
    paths: Text
    facts: Text


class Queued(BaseEvent, frozen=True, tag="queued"):
    """The run waits for its turn, and `after` names a run whose result it needs first."""

    reason: str
    after: Id | None = None
    needs_person: bool = False  # That run has ended without a result to start from.


class Based(BaseEvent, frozen=True, tag="based"):
    """The run starts from this commit, which is the result of the run that it waited for."""

    commit: Commit


class Admitted(BaseEvent, frozen=True, tag="admitted"):
    """It is the run's turn."""


class IssueTaken(BaseEvent, frozen=True, tag="issue_taken"):
    """The run's task is the text that this issue had."""

    url: str


class Heard(BaseEvent, frozen=True, tag="heard"):
    """The run has taken in this comment or CI result from the forge, and never will again."""

    key: str
    refusal: str = ""  # Why it was not acted on.


class CiChangeAllowed(BaseEvent, frozen=True, tag="ci_change_allowed"):
    """A person allowed these very changes to the CI's own files to be pushed."""

    digest: str
    by: str


class PullRequested(BaseEvent, frozen=True, tag="pull_requested"):
    """The pull request shows the run at `commit`, which is `pushed` on the forge."""

    url: str
    commit: Commit
    pushed: PersonsCommit
    ended_at: int  # The position of the run's end; 0 if it was still open.
