"""What the rules are told about one run of a check."""

from msgspec import Struct


class CheckResult(Struct, frozen=True):
    """How a command went on a throwaway copy."""

    status: int | None  # None if it did not exit by itself, or never ran.
    output: str
    setup_failed: bool = False
    install_failure: str = ""  # The commit's dependencies could not be installed; it ran anyway.
    denial: str = ""  # Set if the output looks as though the sandbox was in the way.
    elsewhere: bool = False  # It ran at another path than the person's.
