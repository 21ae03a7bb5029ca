"""What the judge needs of git and the sandbox. `ops` hands it in."""

from collections.abc import Iterable
from typing import Protocol

from msgspec import Struct


class Trial(Struct, frozen=True):
    """How a command went on a throwaway copy."""

    status: int | None  # None if it did not exit by itself, or never ran.
    output: str
    setup_failed: bool = False


class Bench(Protocol):
    """One run's commits. Paths are relative to the directory in which checks run."""

    async def trial(self, name: str, commit: str, command: str) -> Trial:
        """Run the command once for this name, however often and from wherever it is asked for."""

    async def changes(self, old: str, new: str) -> dict[str, str]:
        """Each changed path, and whether it was added, modified or deleted."""

    async def files(self, commit: str) -> list[str]: ...

    async def read(self, commit: str, path: str) -> str: ...

    async def diff(self, old: str, new: str, paths: Iterable[str]) -> str: ...

    async def with_originals(self, commit: str, base: str, paths: Iterable[str]) -> str: ...
