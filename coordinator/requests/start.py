"""Starting a run: what the person may ask for, and the first events of its log."""

import re

from msgspec import Struct, json

from coordinator.goals import freeze, make_goal, of_check
from events import vocabulary as v
from events.decision import Decision, record
from events.documents import Brief
from events.errors import InputError
from events.spec import Spec, Workflow
from events.text import name_of, one_line, well_formed

MOST_CHECKS = 50


class StartOptions(Struct, frozen=True):
    """What is asked of one run, beyond the settings."""

    task: str
    checks: tuple[str, ...] = ()
    brief: Brief | None = None
    clarify: bool = True
    unattended: bool = False
    solo: bool = False
    in_place: bool = False
    may_change: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.task.strip():
            raise InputError('The task is empty. Say what to do: perennial run "Fix the login".')
        if not all(check.strip() and "\0" not in check for check in self.checks):
            raise InputError("A --check is empty. Give a command that exits 0 when all is well.")
        if len(self.checks) > MOST_CHECKS:
            raise InputError(f"A run takes {MOST_CHECKS} checks at most. Put them in a script.")
        require_utf8(*self.may_change)

    def require_fit(self, workflow: Workflow) -> None:
        if self.checks and not workflow.has_verdict:
            raise InputError(
                f"The workflow {workflow.name} has no verdict, so no --check would run."
            )


def start(options: StartOptions, spec: Spec, base: str, limits: v.LimitsSet) -> Decision:
    """The first events include the brief and the goal, if no step is going to produce them."""
    data = json.encode(spec)
    started = v.RunStarted(v.FORMAT, title_of(spec.task), name_of(data), base)
    decision = record(started, limits, blobs=[data])
    produced = {step.produces for step in spec.workflow.steps} if options.clarify else set()
    brief = options.brief or Brief(spec.task)
    if options.brief or "brief" not in produced:
        decision += freeze(brief, amended=False)
    if "goal" not in produced and spec.workflow.has_verdict:
        goal = make_goal(brief, [of_check(check) for check in spec.checks], spec.may_change)
        decision += freeze(goal, amended=False)
    return decision


def title_of(task: str) -> str:
    return one_line(task.splitlines()[0].lstrip("# "), 72)


def branch_name(run: str, title: str) -> str:
    words = re.findall(r"[a-z0-9]+", title.lower())[:5]
    return f"perennial/{'-'.join([*(word[:16] for word in words), run])}"


def require_utf8(*arguments: str) -> None:
    """Commands and paths are refused, not repaired: a replaced byte changes their meaning."""
    for argument in arguments:
        if well_formed(argument) != argument:
            raise InputError(f"{argument!r} is not valid UTF-8. Type it again.")
