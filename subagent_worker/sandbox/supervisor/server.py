"""The supervisor's event loop: serves workers' requests, tracks commands and enforces limits."""

import os
import select
import signal
import socket
import time
from contextlib import suppress

from . import messages, processes, records
from .command import RunningCommand
from .launcher import Launcher
from .messages import DONE, FENCED, OUTDATED, CommandConfig, SandboxConfig, SupervisorRequest
from .namespaces import Namespaces

_BUSY_SECONDS, _IDLE_SECONDS = 0.1, 1.0  # How often the records are checked.
_LIMIT_CHECK_SECONDS, _HEARTBEAT_SECONDS, _IDLE_HEARTBEAT_SECONDS = 0.3, 1.0, 10.0
_REQUEST_SECONDS = 5.0  # A worker that freezes in mid-request must not hold up the commands.


class Server:
    def __init__(self, config: SandboxConfig) -> None:
        self._config, self._hidden, self._pasta = config, config["hidden"], config["pasta"]
        bubblewrap = config["bubblewrap"]
        self._namespaces = Namespaces(bubblewrap, self._hidden) if bubblewrap else None
        self._launcher = Launcher(config, self._namespaces)
        self._commands: list[RunningCommand] = []
        self._leftovers_of: CommandConfig | None = None  # The last command, while processes remain.
        self._is_ending = False
        self._used_at = self._counted_at = self._beat_at = time.monotonic()

        with suppress(FileNotFoundError):
            os.unlink(config["socket"])
        self._listener = socket.create_server(config["socket"], family=socket.AF_UNIX)
        self._wakeups, self._alarm = socket.socketpair()
        self._alarm.setblocking(False)
        signal.set_wakeup_fd(self._alarm.fileno(), warn_on_full_buffer=False)
        signal.signal(records.WAKE_SIGNAL, lambda *_: None)

    def serve(self) -> None:
        """Serve until stopped or idle. If this raises, the running commands count as lost."""
        while not (self._is_ending and not self._running):
            poll = select.poll()
            streams = {each.stream: each for each in self._commands if each.is_printing}
            sockets = (self._listener, self._launcher.exits, self._wakeups)
            for source in (*(each.fileno() for each in sockets), *streams):
                poll.register(source, select.POLLIN)
            wait = _BUSY_SECONDS if self._running else _IDLE_SECONDS
            for ready, _ in poll.poll(1000 * wait):
                if ready in streams:
                    streams[ready].read()
                elif ready == self._launcher.exits.fileno():
                    self._note_exit()
                elif ready == self._listener.fileno():
                    self._accept()
                else:
                    self._wakeups.recv(4096)
            self._watch()

    @property
    def _running(self) -> list[RunningCommand]:
        return [each for each in self._commands if each.is_running]

    def _accept(self) -> None:
        worker, _ = self._listener.accept()
        worker.settimeout(_REQUEST_SECONDS)
        try:
            request: SupervisorRequest = messages.receive(worker)[0]
        except OSError:
            return
        try:
            reply, files = self._answer(request, worker)
        except OSError as error:
            reply, files = records.describe(error), []
        with suppress(OSError):
            messages.send(worker, reply, files)

    def _answer(self, request: SupervisorRequest, worker: socket.socket) -> tuple[str, list[int]]:
        if not os.path.exists(request["fence"]):
            return FENCED, []
        if self._is_ending or request["identity"] != self._config["identity"]:
            self._is_ending = True
            return OUTDATED, []
        self._used_at, self._hidden = time.monotonic(), request["hidden"]
        config = request["command"]
        if config is None:
            return DONE, [self._namespaces.root] if self._namespaces else []
        if self._namespaces:
            self._namespaces.hide(self._hidden)
            if self._pasta:  # Started on first use, since file tools need no network.
                self._namespaces.connect(self._pasta)
                self._pasta = []
        if records.claim(config["directory"]):
            self._leftovers_of = config
            try:
                self._commands.append(RunningCommand(config, self._launcher, worker))
            except OSError:
                self._is_ending = True  # Exit, so that the claimed command counts as lost.
                raise
        return DONE, []

    def _note_exit(self) -> None:
        shell, status = messages.receive(self._launcher.exits)[0]
        for command in self._running:
            if command.shell == shell:
                command.exited(status)

    def _watch(self) -> None:
        now = time.monotonic()
        if self._commands or self._leftovers_of:
            self._used_at = now
        is_idle = now - self._used_at > self._config["idle_seconds"]
        self._is_ending |= is_idle or records.is_stopped(".")
        for command in list(self._commands):
            if self._is_ending:
                command.end("stopped")
            command.watch()
            if command.is_over:
                command.close()
                self._commands.remove(command)
        if self._leftovers_of and now - self._counted_at >= _LIMIT_CHECK_SECONDS:
            self._counted_at = now
            self._enforce_limits(self._leftovers_of)
            if self._namespaces:
                self._namespaces.hide(self._hidden)
        if now - self._beat_at >= (
            _HEARTBEAT_SECONDS if self._commands else _IDLE_HEARTBEAT_SECONDS
        ):
            self._beat_at = now
            for command in self._commands:
                command.heartbeat(int(now))
            with suppress(OSError):
                records.replace(records.HEARTBEAT, b"%d" % now)

    def _enforce_limits(self, last: CommandConfig) -> None:
        """Kill commands over their limits. Leftovers of ended commands count as one command."""
        table = processes.ProcessTable()
        helpers = {self._launcher.pid, *(self._namespaces.helpers if self._namespaces else ())}
        leftovers = set(table.descendants(os.getpid())) - helpers
        for command in self._running:
            tree = [command.shell, *table.descendants(command.shell)]
            leftovers -= set(tree)
            if limit := _exceeded_limit(tree, command.config):
                command.end("exited", f"\n[Killed: the command used more than {limit}.]\n")
        if _exceeded_limit(list(leftovers), last):
            processes.kill(leftovers)
        if not (leftovers or self._running):
            self._leftovers_of = None


def _exceeded_limit(pids: list[int], config: CommandConfig) -> str:
    """Describe the limit that these processes exceed, or return ""."""
    if len(pids) > config["processes"]:
        return f"{config['processes']} processes"
    if processes.memory_of(pids) > config["memory_bytes"]:
        return f"{config['memory_bytes'] >> 20} MiB of memory"
    return ""
