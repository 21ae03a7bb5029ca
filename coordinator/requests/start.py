"""Starting a run: what the person may ask for, and the first events of its log."""

import re
from pathlib import Path

from msgspec import Struct, json

from coordinator import queue
from coordinator.goals import freeze, make_goal
from events import vocabulary as v
from events.decision import Decision, record
from events.documents import Brief
from events.errors import InputError
from events.spec import Spec, Workflow
from events.text import BlobName, name_of, one_line, well_formed

MOST_CHECKS = 50


class StartOptions(Struct, frozen=True):
    """What is asked of one run, beyond the settings."""

    task: str
    checks: tuple[str, ...] = ()
    brief: Brief | None = None
    clarify: bool = True
    unattended: bool = False
    plan_only: bool = False
    solo: bool = False
    in_place: bool = False
    may_change: tuple[str, ...] = ()
    protect: tuple[str, ...] = ()
    only: tuple[str, ...] = ()
    hidden_checks: tuple[str, ...] = ()
    hidden: Path | None = None  # A folder of files for the hidden checks.
    base: str | None = None  # A revision of the person's, in place of the files at hand.
    after: str | None = None  # A run.
    issue: str | None = None  # The URL that the task came from.

    def __post_init__(self) -> None:
        if not self.task.strip():
            raise InputError('The task is empty. Say what to do: perennial run "Fix the login".')
        checks = (*self.checks, *self.hidden_checks)
        if not all(check.strip() and "\0" not in check for check in checks):
            raise InputError("A --check is empty. Give a command that exits 0 when all is well.")
        if len(checks) > MOST_CHECKS:
            raise InputError(f"A run takes {MOST_CHECKS} checks at most. Put them in a script.")
        if self.hidden and not self.hidden_checks:
            raise InputError("Only a hidden check sees the --hidden files. Add a --hidden-check.")
        starts = {"--base": self.base, "--after": self.after, "--in-place": self.in_place or None}
        if len(given := [flag for flag, value in starts.items() if value is not None]) > 1:
            raise InputError(f"{' and '.join(given)} each say which files to start from. Give one.")
        require_utf8(*self.may_change, self.base or "")
        require_globs(*self.protect, *self.only)

    def require_fit(self, workflow: Workflow) -> None:
        if (self.checks or self.hidden_checks) and not workflow.has_verdict:
            raise InputError(
                f"The workflow {workflow.name} has no verdict, so no --check would run."
            )
        if self.plan_only and not workflow.first_work:
            raise InputError(f"The workflow {workflow.name} only plans. Leave out --plan-only.")


def start(
    options: StartOptions,
    spec: Spec,
    base: str,
    limits: v.LimitsSet,
    hidden_files: BlobName | None = None,
    by: str = "",
) -> Decision:
    """A run's first events, with the brief and the goal if no step is going to produce them."""
    data = json.encode(spec)
    started = v.RunStarted(v.FORMAT, title_of(spec.task), name_of(data), base, hidden_files, by)
    decision = record(started, limits, blobs=[data]) + queue.at_start(options.after, spec.max_runs)
    if options.issue:
        decision += record(v.IssueTaken(options.issue))
    produced = {step.produces for step in spec.workflow.steps} if options.clarify else set()
    brief = options.brief or Brief(spec.task)
    if options.brief or "brief" not in produced:
        decision += freeze(brief, amended=False)
    if "goal" not in produced and spec.workflow.has_verdict:
        decision += freeze(make_goal(spec, brief), amended=False)
    return decision


def title_of(task: str) -> str:
    return one_line(task.splitlines()[0].lstrip("# "), 72)


def branch_name(run: str, title: str) -> str:
    words = re.findall(r"[a-z0-9]+", title.lower())[:5]
    return f"perennial/{'-'.join([*(word[:16] for word in words), run])}"


def require_utf8(*arguments: str) -> None:
    """Refuse text that is not UTF-8. Repairing a command or a path would change its meaning."""
    for argument in arguments:
        if well_formed(argument) != argument or "\0" in argument:
            raise InputError(f"{argument!r} is not valid UTF-8 text. Type it again.")


def require_globs(*globs: str) -> None:
    """Refuse the forms that never match a path, since such a boundary would seem to hold."""
    require_utf8(*globs)
    for glob in globs:
        if re.search(r"\{[^{}]*,[^{}]*\}", glob):
            raise InputError(f"Braces are not expanded in {glob!r}. Give each pattern by itself.")
        if not glob.strip() or glob.startswith(("/", "~/", "!")):
            raise InputError(
                f"{glob!r} is not a path in the project. Give one such as db/ or 'src/*.py'."
            )
