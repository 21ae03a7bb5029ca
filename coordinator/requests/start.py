"""What is asked of one run, beyond the settings."""

from msgspec import Struct

from events.documents import Brief
from events.errors import InputError
from events.text import well_formed

MOST_CHECKS = 50


class StartOptions(Struct, frozen=True):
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


def require_utf8(*arguments: str) -> None:
    """For a command or a path, which would mean something else with a byte replaced."""
    for argument in arguments:
        if well_formed(argument) != argument:
            raise InputError(f"{argument!r} is not valid UTF-8. Type it again.")
