"""Events that record the effects of tools."""

from events.text import BlobName, Text
from events.vocabulary.base import BaseEvent, Commit, Id, RoutineEvent


class FileStaged(RoutineEvent, frozen=True, tag="file_staged"):
    """A file's new content was written to a temporary file, ready to be renamed."""

    agent: Id
    call: Id
    path: Text
    summary: str
    draft: str | None = None  # The temporary file's name, if it is not the call's.


class Backgrounded(RoutineEvent, frozen=True, tag="backgrounded"):
    """A command goes on after its call has returned."""

    agent: Id
    call: Id


class Collected(RoutineEvent, frozen=True, tag="collected"):
    """The agent was told how a background command ended."""

    agent: Id
    job: Id


class Dispatched(BaseEvent, frozen=True, tag="dispatched"):
    """The lead gave work to a new subagent, or further instructions to an earlier one."""

    agent: Id
    call: Id
    child: Id
    title: str
    brief: Text
    background: bool = False


class Noted(RoutineEvent, frozen=True, tag="noted"):
    """A decision or a fact that must survive handoffs."""

    agent: Id
    text: Text


class WorkListed(RoutineEvent, frozen=True, tag="work_listed"):
    """The lead replaced its list of the work that remains, which has an item a line."""

    agent: Id
    items: Text


class CheckedOut(RoutineEvent, frozen=True, tag="checked_out"):
    """The agent's checkout now holds `commit`, and its work is measured from `base`."""

    agent: Id
    base: Commit
    commit: Commit
    conflicts: Text | None = None
    merge: Commit | None = None  # The commit of the `Conflicted` that it is resolving.
    token: Id | None = None  # What the workspace was stamped with, if its files were replaced.
    host: str = ""  # The one that has them.


class Checkpointed(RoutineEvent, frozen=True, tag="checkpointed"):
    """This commit holds the agent's files, with the effects of all its calls so far."""

    agent: Id
    commit: Commit


class FilesLost(RoutineEvent, frozen=True, tag="files_lost"):
    """The agent's workspace is gone. `calls` lists those whose effects no checkpoint has."""

    agent: Id
    calls: Text | None = None


class WorkbenchChanged(RoutineEvent, frozen=True, tag="workbench_changed"):
    """A file of the workbench was written or removed, in one host's `copy` of it."""

    agent: Id
    copy: str
    path: str
    content: BlobName | None = None
    executable: bool = False
    is_local: bool = False  # It is still there, but beyond what is recorded.
    about: str = ""  # Its first comment.


class Conflicted(RoutineEvent, frozen=True, tag="conflicted"):
    """Reported work overlaps the branch; `commit` holds both sides."""

    agent: Id
    call: Id
    base: Commit
    commit: Commit
    paths: Text
    facts: Text


class HandedBack(RoutineEvent, frozen=True, tag="handed_back"):
    """Reported work crosses a boundary, and was not merged."""

    agent: Id
    breach: Text


class Merged(BaseEvent, frozen=True, tag="merged"):
    """The run's branch moved to this commit."""

    agent: Id
    commit: Commit
    title: str
