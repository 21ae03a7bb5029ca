"""What the rules are told about one run of a check."""

from msgspec import Struct

from events.text import abridge
from judge.rules.checks import missing_tools

SHOWN_CHARACTERS = 6_000
EXAMINED_CHARACTERS = 1_000_000  # The rules search this much of an output.


class CheckResult(Struct, frozen=True):
    """How a command went on a throwaway copy."""

    status: int | None  # None if it did not exit by itself, or never ran.
    output: str
    setup_failed: bool = False
    install_failure: str = ""  # The commit's dependencies could not be installed; it ran anyway.
    denial: str = ""  # Set if the output looks as though the sandbox was in the way.
    elsewhere: bool = False  # It ran at another path than the person's.
    whole_output: str = ""  # `output` lacks the middle of a very long one.

    @property
    def passed(self) -> bool:
        return self.status == 0 and not missing_tools(self.output)

    def transcript(self, check: str) -> str:
        ending = "did not finish" if self.status is None else f"exited {self.status}"
        return f"`{check}` {ending}\n{abridge(self.output, SHOWN_CHARACTERS)}".strip()
