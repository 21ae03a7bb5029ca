"""Every event that a log can hold.

This is a stored format. An event may gain an optional field; any other change needs a new
`FORMAT` and a migration. An event is stored under its `tag`, so its class may be renamed.
"""

from msgspec import Struct

from events.vocabulary.agent import (
    AgentContinued,
    AgentEnded,
    AgentStarted,
    Claimed,
    Ending,
    Parked,
    StopRequested,
)
from events.vocabulary.base import RoutineEvent
from events.vocabulary.checks import (
    CheckNews,
    CheckRan,
    CriterionHeld,
    Flaked,
    HeadChecked,
    Regressed,
)
from events.vocabulary.conversation import (
    Adapted,
    Billed,
    CacheMissed,
    Fault,
    GenerationBegan,
    Replied,
    ReplyPaused,
    Requested,
    RequestFailed,
    Telling,
    Told,
    ToolFinished,
    ToolStarted,
    Warmed,
)
from events.vocabulary.delivery import (
    Admitted,
    Based,
    CiChangeAllowed,
    Heard,
    Incoming,
    IssueTaken,
    PullRequested,
    Queued,
    SyncConflicted,
    Synced,
)
from events.vocabulary.judge import (
    Attached,
    ExamClosed,
    ExamOpened,
    Found,
    Purpose,
    Result,
    Reviewed,
)
from events.vocabulary.person import Answered, Asked, Assumed, BriefFrozen, GoalFrozen, Said, Topic
from events.vocabulary.run import (
    Applied,
    Forked,
    HandoffRequested,
    LimitsSet,
    MilestoneEnded,
    Outcome,
    Published,
    Respecified,
    RunClosing,
    RunEnded,
    RunPaused,
    RunReopened,
    RunResumed,
    RunStarted,
    StepBegan,
    StepEnded,
    Woken,
)
from events.vocabulary.tools import (
    Backgrounded,
    CheckedOut,
    Checkpointed,
    Collected,
    Conflicted,
    Dispatched,
    FilesLost,
    FileStaged,
    HandedBack,
    Merged,
    Noted,
    WorkbenchChanged,
    WorkListed,
)

FORMAT = 1

Event = (
    RunStarted
    | LimitsSet
    | Respecified
    | HandoffRequested
    | RunPaused
    | RunResumed
    | RunClosing
    | RunEnded
    | RunReopened
    | Forked
    | Applied
    | Published
    | StepBegan
    | StepEnded
    | MilestoneEnded
    | Woken
    | BriefFrozen
    | GoalFrozen
    | Asked
    | Answered
    | Said
    | Assumed
    | AgentStarted
    | AgentContinued
    | StopRequested
    | AgentEnded
    | Claimed
    | Parked
    | GenerationBegan
    | Adapted
    | Told
    | Requested
    | Billed
    | ReplyPaused
    | Replied
    | Warmed
    | RequestFailed
    | CacheMissed
    | ToolStarted
    | ToolFinished
    | FileStaged
    | Backgrounded
    | Collected
    | Dispatched
    | Noted
    | WorkListed
    | CheckedOut
    | Checkpointed
    | FilesLost
    | WorkbenchChanged
    | Conflicted
    | HandedBack
    | Merged
    | ExamOpened
    | Found
    | ExamClosed
    | Attached
    | Reviewed
    | CheckRan
    | CriterionHeld
    | Regressed
    | Flaked
    | HeadChecked
    | Synced
    | SyncConflicted
    | Queued
    | Based
    | Admitted
    | IssueTaken
    | Heard
    | CiChangeAllowed
    | PullRequested
)

# The events that may call for a notification.
NOTABLE = (Asked, RunPaused, RunEnded)


class Entry(Struct, frozen=True, omit_defaults=True, gc=False):
    """An event with its position in the run's log. `writer` is the agent that appended it."""

    position: int
    at: float
    writer: str | None
    event: Event
    drift: float = 0.0  # How far `at` is ahead of the steady clock.

    @property
    def time(self) -> float:
        """By the steady clock, for durations. `at` is the time of day on the writer's machine."""
        return self.at - self.drift
