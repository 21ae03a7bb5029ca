"""Where a run started from."""

from msgspec import Struct


class Origin(Struct, frozen=True):
    """The person's directory at the start of a run. Paths other than `root` are relative to it."""

    root: str
    subdirectory: str  # Where the run was started; "" at the top.
    is_repository: bool
    base: str  # A commit of the files that the person saw, byte for byte.
    head: str | None  # Their HEAD, if they had one.
    lent: tuple[str, ...] = ()  # Ignored things that every checkout gets.
    excluded: tuple[str, ...] = ()  # Never looked at, such as perennial's own home.
    # `base` as their git would record it, where that differs: with submodules as links, files
    # outside a sparse checkout, and line endings converted. The published branch starts here.
    branch_point: str | None = None
