"""Who is at this machine."""

import getpass
import os
import socket
from contextlib import suppress

from events.text import one_line


def who_is_here() -> str:
    """As user@machine."""
    user = str(os.getuid())
    with suppress(KeyError, OSError):  # A container may have no name for the user.
        user = getpass.getuser()
    return one_line(f"{user}@{socket.gethostname()}")


def user_of(someone: str) -> str:
    return someone.rpartition("@")[0]


def is_here(someone: str) -> bool:
    """By the user alone, since a laptop or a container changes its name."""
    return user_of(someone) == user_of(who_is_here())
