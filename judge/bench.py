"""What the judge needs of git and the sandbox. `ops` hands it in."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from msgspec import Struct


class CheckResult(Struct, frozen=True):
    """How a command went on a throwaway copy."""

    status: int | None  # None if it did not exit by itself, or never ran.
    output: str
    setup_failed: bool = False
    install_failure: str = ""  # The commit's dependencies could not be installed; it ran anyway.
    denial: str = ""  # Set if the output looks as though the sandbox was in the way.
    elsewhere: bool = False  # It ran at another path than the person's.


class Bench(Protocol):
    """One run's commits. Paths are relative to the directory in which checks run."""

    setup: str | None
    lent: Sequence[str]  # The ignored files that a clean copy has.
    outputs: Sequence[str]  # What the person's builds have left, and a clean copy lacks.

    async def run(self, name: str, commit: str, command: str, *, clean: bool = True) -> CheckResult:
        """Run the command once for this name, however often and from wherever it is asked for.

        Unless `clean`, the copy is as the person has it: with their outputs, and without `setup`.
        """

    async def changes(self, old: str, new: str) -> dict[str, str]:
        """Each changed path, and whether it was added, modified or deleted."""

    async def files(self, commit: str) -> list[str]: ...

    async def read(self, commit: str, path: str) -> str: ...

    async def diff(self, old: str, new: str, paths: Iterable[str]) -> str: ...

    async def with_originals(self, commit: str, base: str, paths: Iterable[str]) -> str: ...
