"""Merging the person's newer commits into a run, which reopens a finished one."""

from coordinator.workflow.syncing import resolving_role
from events import vocabulary as v
from events.decision import Decision, record
from events.errors import InputError
from events.spec import Spec
from events.state.run import RunState


def require_syncable(run: RunState, spec: Spec) -> None:
    if found := obstacle(run, spec):
        raise InputError(f"Run {run.id} {found}.")


def obstacle(run: RunState, spec: Spec) -> str | None:
    """Why the run cannot be synced now, in words that follow its name. None if it can."""
    has_no_result = run.state in ("cancelled", "failed")
    obstacles = {
        "works in place, so `git merge` in its directory does this": spec.in_place,
        "has no verdict that could judge a merge. Use `git merge`": not spec.workflow.has_verdict,
        "changes no file, so there is nothing to merge into": not resolving_role(spec),
        f"starts from the result of run {run.waits_for}. Sync that one": run.waits_for,
        "ended without a result. Follow it up, and sync it then": has_no_result,
        "is just ending. Try again in a moment": run.closing,
        "is still resolving the conflicts of its last sync. Wait for that": run.branch.conflict,
    }
    return next((text for text, applies in obstacles.items() if applies), None)


def sync(run: RunState, spec: Spec, merge: v.Synced | v.SyncConflicted) -> Decision:
    require_syncable(run, spec)
    return record(v.RunReopened(to_sync=True), merge) if run.ended else record(merge)
