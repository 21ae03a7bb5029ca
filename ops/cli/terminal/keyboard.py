"""Whether a person can type to this process, and whether they have."""

import fcntl
import os
import select
import sys
import termios


def is_in_background(descriptor: int) -> bool:
    """The kernel stops a background job that reads its terminal or changes its mode."""
    try:
        return os.tcgetpgrp(descriptor) != os.getpgrp()
    except OSError:  # It is not this process's controlling terminal, so there is no job control.
        return False


def can_read() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and not is_in_background(sys.stdin.fileno())


def has_unread_keys() -> bool:
    return bool(select.select([sys.stdin], [], [], 0)[0])


def has_input_ended() -> bool:
    """Whether Ctrl-D was typed ahead, as `script` does when it has no input. Raw mode hides it."""
    return has_unread_keys() and not any(fcntl.ioctl(sys.stdin, termios.FIONREAD, bytes(4)))


def is_attended() -> bool:
    """Whether a person would also see a prompt."""
    return can_read() and sys.stderr.isatty()
