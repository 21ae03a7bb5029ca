"""All git work: a run's own repository, its checkouts, and delivering the result to the person.

The event log, not a ref, says which commit is a run's head. So everything here takes and returns
commit ids, needs no lock, and can be repeated after a crash. Every call blocks.
"""

from subagent_worker.workspace.git.capture import capture
from subagent_worker.workspace.git.checkout import Checkout
from subagent_worker.workspace.git.conflicts import Conflict
from subagent_worker.workspace.git.conversion import Filters
from subagent_worker.workspace.git.limits import TooLargeError
from subagent_worker.workspace.git.origin import Origin
from subagent_worker.workspace.git.process import GitError
from subagent_worker.workspace.git.repository import FileChange, Repository
