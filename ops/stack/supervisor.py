"""Keeps processes up: starts them, restarts one that dies, and stops them in order."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ops.settings import Config
from ops.settings.loading import variable_of

# -P keeps the current directory off sys.path: a project may have its own `events` or `ops`.
PERENNIAL = (sys.executable, "-P", "-m", "ops.cli")
PARENT_VARIABLE = "PERENNIAL_PARENT_PIPE"

SERVICES = ("worker", "judge", "coordinator", "jobs")
STOP_SECONDS = 6.0
LONGEST_RESTART_DELAY = 10.0


@dataclass
class _Child:
    arguments: Sequence[str]
    process: subprocess.Popen[bytes] | None = None
    started: float = 0.0
    delay: float = 0.0


class Supervisor:
    def __init__(self, commands: Sequence[str], environment: Mapping[str, str]) -> None:
        """Each command is what follows `perennial` on a command line."""
        self._children = [_Child(command.split()) for command in commands]
        self._environment = {**environment, PARENT_VARIABLE: "1"}

    def run(self, is_done: Callable[[], bool] = lambda: False) -> None:
        try:
            for _ in ticks(lambda: 1.0 if all(each.process for each in self._children) else 0.05):
                for child in self._children:
                    self._keep_up(child)
                if is_done():
                    break
        finally:
            # Redis goes last: the others need it to give back their unfinished commands.
            stop_all(child.process for child in self._children if child.arguments[0] != "redis")
            stop_all(child.process for child in self._children)

    def _keep_up(self, child: _Child) -> None:
        now = time.monotonic()
        if child.process and child.process.poll() is not None:
            say(f"{child.arguments[0]} exited {child.process.returncode}; restarting")
            failed_at_once = child.process.returncode > 0 and now - child.started < 5
            child.delay = min(LONGEST_RESTART_DELAY, 2 * child.delay + 0.5) if failed_at_once else 0
            assert child.process.stdin
            child.process.stdin.close()
            child.process = None
        if child.process is None and now >= child.started + child.delay:
            child.started = now
            child.process = subprocess.Popen(
                [*PERENNIAL, *child.arguments],
                env=self._environment,
                stdin=subprocess.PIPE,  # It closes if this process is killed, and the child stops.
                process_group=0,
            )


def stop_signals() -> list[signal.Signals]:
    """Those that tell a process to stop. A hang-up that is ignored, as under nohup, stays so."""
    is_ignored = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [signal.SIGTERM, signal.SIGINT, *([] if is_ignored else [signal.SIGHUP])]


def ticks(seconds: Callable[[], float] = lambda: 1.0) -> Iterator[None]:
    """Yield now, then every few `seconds` and when a child exits, until a signal says to stop."""
    wake, stopping = threading.Event(), False

    def on_signal(number: int, _: object) -> None:
        nonlocal stopping
        stopping |= number != signal.SIGCHLD
        threading.Thread(target=wake.set).start()  # The main thread may be inside `wait`.

    for number in (*stop_signals(), signal.SIGCHLD):
        signal.signal(number, on_signal)
    while not stopping:
        yield
        wake.wait(seconds())
        wake.clear()


def stop_all(processes: Iterable[subprocess.Popen[bytes] | None]) -> None:
    running = list(filter(None, processes))
    for process in running:
        process.terminate()
    deadline = time.monotonic() + STOP_SECONDS
    for process in running:
        try:
            process.wait(max(0.0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def say(line: str, descriptor: int = 1) -> None:
    """Print a line if that is possible. A supervisor must outlive a full disk under its log."""
    with suppress(OSError):
        os.write(descriptor, f"{line}\n".encode(errors="replace"))


def environment_with(config: Config, names: Sequence[str]) -> dict[str, str]:
    """An environment in which a child process has this home and these settings, in any folder."""
    environment = config.environment | {"PERENNIAL_HOME": str(config.home.root)}
    for name in names:
        if (value := getattr(config.settings, name)) is not None:
            text = ",".join(value) if isinstance(value, tuple) else str(value)
            environment[variable_of(name)] = text
    return environment


def stop_with_parent(then: Callable[[], None] = lambda: None) -> None:
    """In a supervised process: once the parent is gone, send ourselves SIGTERM and call `then`."""

    def watch() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)
        then()

    if os.environ.pop(PARENT_VARIABLE, None):
        threading.Thread(target=watch, daemon=True).start()
