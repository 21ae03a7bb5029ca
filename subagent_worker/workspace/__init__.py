"""A run's files: its own repository, the checkouts made from it, and the way back to the person.

The event log, not a ref, says which commit is a run's head. So everything here takes and returns
commit ids, relies on no lock, and can be repeated after a crash. Every call blocks.
"""

from subagent_worker.workspace.capture import capture
from subagent_worker.workspace.checkout import Checkout
from subagent_worker.workspace.conversion import Filters
from subagent_worker.workspace.git import GitError
from subagent_worker.workspace.merging import Conflict
from subagent_worker.workspace.origin import Origin
from subagent_worker.workspace.repository import FileChange, Repository, unresolved

__all__ = [
    "Checkout",
    "Conflict",
    "FileChange",
    "Filters",
    "GitError",
    "Origin",
    "Repository",
    "capture",
    "unresolved",
]
