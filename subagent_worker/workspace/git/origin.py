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
    # What `git commit -a` would have recorded, where that is not `base`. The branch starts here.
    branch_point: str | None = None
    outputs: tuple[str, ...] = ()  # What their builds had left, and no checkout gets.
    empty_folders: tuple[str, ...] = ()
    uncommitted: tuple[str, ...] = ()  # Tracked files that differed from `head`.
    untracked: tuple[str, ...] = ()  # In `base`, but on the branch only if the run changes them.
    unwatched: tuple[str, ...] = ()  # Their git is told to overlook changes to these.
    # False in a run of release 0.1, whose branch must keep the ids that it was published with.
    converts: bool = False
