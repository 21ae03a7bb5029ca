"""Tells whether the branch that a run came from has moved on."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from events.errors import ReportableError
from events.state.view import RunView
from subagent_worker.workspace.git import person
from subagent_worker.workspace.git.process import Git
from subagent_worker.workspace.host import repository_of


class Behind(NamedTuple):
    branch: str
    commits: int

    def sentence(self, run: str) -> str:
        commits = "1 commit" if self.commits == 1 else f"{self.commits:,} commits"
        return (
            f"{self.branch} has {commits} that this run has not seen, so its proof is older than "
            f"your branch. Merge and judge again with: perennial sync {run}"
        )


def behind(view: RunView) -> Behind | None:
    """How far the branch that the run came from has moved on, if that is here. This blocks."""
    origin, spec = repository_of(view).origin, view.spec
    if spec.in_place or view.run.waits_for or not (origin.is_repository and origin.head):
        return None
    taken = (each.incoming.commit for each in view.run.branch.syncs.values())
    known = [f"^{each}" for each in (f"refs/heads/{spec.branch}", *taken)]
    with suppress(ReportableError):  # The repository or the branch may not be here.
        query = ("rev-list", "--count", "--no-merges", f"^{origin.head}", "--ignore-missing")
        git, name = Git.for_person(Path(origin.root)), origin.ref or "HEAD"
        if commits := int(git.text(*query, *known, "--end-of-options", name, "--")):
            return Behind(person.short_name(name), commits)
    return None
