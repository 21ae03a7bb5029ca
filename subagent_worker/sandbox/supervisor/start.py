"""Forks the command's shell."""

import _thread
import os
import resource

from . import libc
from .confinement import confine, scope_signals
from .processes import tasks_on_host

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from .order import Order

# The command comes through a pipe: an argument has a size limit, and any process can list it.
# Without the closing NUL, it was cut short and does not run.
READ_AND_RUN = "IFS= read -rd '' -u 3 __command && exec 3<&- && eval \"$__command\""
_COMMAND_DESCRIPTOR = 3
_CANNOT_EXECUTE = 126
_SIG_DFL = 0
_OFTEN_IGNORED_SIGNALS = (1, 2, 3, 13, 15, 25)  # HUP, INT, QUIT, PIPE, TERM, XFSZ
_THREADS_PER_PROCESS = 8


def start(order: "Order") -> tuple[int, int]:
    """The shell's process id, and the pipe that carries its output."""
    output, output_end = os.pipe()
    command_end, command = os.pipe()
    pid = os.fork()
    if pid == 0:
        _become_shell(order, output_end, command_end)
    os.close(output_end)
    os.close(command_end)
    _thread.start_new_thread(_send, (command, order["command"]))
    return pid, output


def _send(pipe: int, command: str) -> None:
    try:
        with open(pipe, "wb") as stream:
            stream.write(command.encode(errors="replace") + b"\0")
    except BrokenPipeError:  # The shell did not start, and its output says why.
        pass


def _become_shell(order: "Order", output: int, command: int) -> "NoReturn":
    try:
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.dup2(command, _COMMAND_DESCRIPTOR)
        if "\0" in order["command"]:
            raise ValueError("it contains a NUL character")
        os.setsid()
        os.chdir(order["cwd"])
        for number in _OFTEN_IGNORED_SIGNALS:
            libc.call("signal", number, _SIG_DFL)
        _limit_resources(order["processes"])
        if order["confinement"]:
            confine(order["confinement"])
        elif order["scope_signals"]:
            scope_signals()
        os.execve(order["argv"][0], order["argv"], order["env"])
    except (OSError, ValueError) as error:
        os.write(2, f"The command could not start: {error}\n".encode(errors="replace"))
    finally:
        os._exit(_CANNOT_EXECUTE)


def _limit_resources(processes: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # The supervisor counts the command's processes; this holds a fork bomb between two counts.
    # It is loose, because the kernel counts every thread of the user.
    if tasks := tasks_on_host():
        ceiling = tasks + max(processes, 1024) * _THREADS_PER_PROCESS
        current, _ = resource.getrlimit(resource.RLIMIT_NPROC)
        if current == resource.RLIM_INFINITY or ceiling < current:
            resource.setrlimit(resource.RLIMIT_NPROC, (ceiling, ceiling))
