"""The launcher process, which enters the sandbox once and forks a shell there for each command.

Commands therefore share one sandbox, and can see and signal each other. They cannot signal the
launcher, which collects their exit status: it is outside their PID namespace or signal scope.
"""

import os
import resource
import select
import signal
import socket
import threading
from contextlib import suppress
from typing import NoReturn

from . import confinement, messages, processes
from .messages import CommandConfig, SandboxConfig
from .namespaces import Namespaces

# The command is passed in a file, since arguments have a size limit and any process can list them.
_READ_AND_RUN = "IFS= read -rd '' -u 3 __command; exec 3<&-; eval \"$__command\""
_SIGNALLED = 128  # A shell reports death by a signal as this plus its number.

_COMMAND_DESCRIPTOR = 3
_CANNOT_EXECUTE = 126
_OFTEN_IGNORED = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGPIPE", "SIGTERM", "SIGXFSZ")
_THREADS_PER_PROCESS = 8


class Launcher:
    """Forks the launcher and talks to it. `exits` delivers each shell's pid and exit status."""

    def __init__(self, config: SandboxConfig, namespaces: Namespaces | None) -> None:
        self._peer, peer = socket.socketpair()
        self.exits, exits = socket.socketpair()
        self.pid = os.fork()
        if self.pid == 0:
            _become_launcher(config, namespaces, peer, exits)
        peer.close()
        exits.close()
        self._reply()

    def start(self, config: CommandConfig, script: int, output: int) -> int:
        messages.send(self._peer, config, [script, output])
        return self._reply()

    def _reply(self) -> int:
        reply: int | str = messages.receive(self._peer)[0]
        if isinstance(reply, str):
            raise OSError(reply)
        return reply


def _become_launcher(
    config: SandboxConfig, namespaces: Namespaces | None, peer: socket.socket, exits: socket.socket
) -> NoReturn:
    try:
        is_sandboxed = bool(namespaces or config["confinement"])
        if namespaces:
            namespaces.join()
        _close_all_but(peer.fileno(), exits.fileno())
        if config["confinement"]:
            confinement.confine(config["confinement"])
        if is_sandboxed:
            confinement.drop_privileges()
        processes.adopt_orphans()
        wakeups, alarm = socket.socketpair()
        alarm.setblocking(False)
        signal.set_wakeup_fd(alarm.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)

        def serve_scoped() -> None:
            # Landlock applies per thread. Signals go to the main thread, which stays out of scope.
            confinement.scope_signals(is_confined=bool(config["confinement"]))
            _serve(peer, exits, wakeups)

        if is_sandboxed and not config["own_processes"]:
            thread = threading.Thread(target=serve_scoped)
            thread.start()
            thread.join()
        else:
            _serve(peer, exits, wakeups)
    except OSError as error:
        messages.send(peer, str(error))
    finally:
        os._exit(0)


def _close_all_but(*kept: int) -> None:
    processes.close_standard_streams()
    first = 3
    for descriptor in (*sorted(kept), 1024):
        os.closerange(first, descriptor)
        first = descriptor + 1


def _serve(peer: socket.socket, exits: socket.socket, wakeups: socket.socket) -> None:
    shells = set()
    messages.send(peer, 0)
    while True:
        ready, _, _ = select.select([peer, wakeups], [], [])
        if peer in ready:
            config, (script, output) = messages.receive(peer)
            if not (shell := os.fork()):
                _become_shell(config, script, output)
            os.close(script)
            os.close(output)
            shells.add(shell)
            messages.send(peer, shell)
        if wakeups in ready:
            wakeups.recv(4096)
            with suppress(ChildProcessError):
                while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                    pid, code = ended[0], os.waitstatus_to_exitcode(ended[1])
                    if pid in shells:
                        shells.remove(pid)
                        messages.send(exits, (pid, code if code >= 0 else _SIGNALLED - code))


def _become_shell(config: CommandConfig, script: int, output: int) -> NoReturn:
    try:
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.dup2(script, _COMMAND_DESCRIPTOR)
        os.set_inheritable(_COMMAND_DESCRIPTOR, True)
        if "\0" in config["command"]:
            raise ValueError("it contains a NUL character")
        os.setsid()
        processes.adopt_orphans()  # Orphans stay below the shell until it exits.
        os.chdir(config["cwd"])
        for name in _OFTEN_IGNORED:
            signal.signal(signal.Signals[name], signal.SIG_DFL)
        _limit_resources(config["processes"])
        argv = [*config["shell"], "-c", _READ_AND_RUN, "bash"]
        os.execve(argv[0], argv, config["env"])
    except (OSError, ValueError) as error:
        os.write(2, f"The command could not start: {error}\n".encode(errors="replace"))
    finally:
        os._exit(_CANNOT_EXECUTE)


def _limit_resources(max_processes: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # The supervisor counts processes periodically. This limit stops a fork bomb in between.
    # It is generous, because the kernel counts every thread of the user.
    if tasks := processes.tasks_on_host():
        ceiling = tasks + max(max_processes, 1024) * _THREADS_PER_PROCESS
        current, _ = resource.getrlimit(resource.RLIMIT_NPROC)
        if current == resource.RLIM_INFINITY or ceiling < current:
            resource.setrlimit(resource.RLIMIT_NPROC, (ceiling, ceiling))
