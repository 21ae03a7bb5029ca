"""The worker's client for one sandbox. It starts the supervisor if needed and sends it commands."""

import asyncio
import hashlib
import marshal
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec import Struct, structs

from events.errors import ReportableError
from events.store.home import runtime_folder
from events.store.log import ClaimLost
from subagent_worker.sandbox import bubblewrap, landlock, loopback, seatbelt
from subagent_worker.sandbox.kinds import Sandbox
from subagent_worker.sandbox.policy import AccessPolicy, rules_in_force
from subagent_worker.sandbox.shell_command import ShellCommand, stop_commands
from subagent_worker.sandbox.supervisor import messages
from subagent_worker.sandbox.supervisor.messages import CommandConfig, LandlockPolicy, SandboxConfig

IDLE_SECONDS = 600.0
_START_SECONDS = 60.0
_SUPERVISORS_DIR = "sandbox"  # In `commands_dir`. Each supervisor is recorded there as a command.
_MIB = 1 << 20
_NEEDED_BY_SUPERVISOR = ("LD_LIBRARY_PATH", "PATH")
_SUPERVISOR = (
    *(sys.executable, "-I", "-S", "-X", "utf8", "-c"),
    "import gc, sys; sys.path.append(sys.argv[1]); gc.disable(); "  # The imports leave no garbage.
    "from supervisor.main import main; gc.freeze(); gc.enable(); main()",
    str(Path(__file__).parent),
)


class Limits(Struct, frozen=True):
    seconds: float
    output_bytes: int = 256 * _MIB  # A command that prints more is ended.
    processes: int = 1024
    memory_bytes: int = 8192 * _MIB
    kept_bytes: int = 4 * _MIB  # Longer output is stored as its head and its tail.


@dataclass(frozen=True)
class Shell:
    """Starts commands in a sandbox. Shells with the same `commands_dir` share one sandbox.

    A sandbox keeps all its writes on disk, so it is simply started again if it has ended.
    """

    sandbox: Sandbox
    policy: AccessPolicy  # With symlinks resolved.
    cwd: Path
    env: dict[str, str]
    commands_dir: Path
    fence: Path  # Renamed when another worker takes over; requests then raise `ClaimLost`.
    secrets: tuple[str, ...] = ()
    on_host: bool = False  # Share the host's loopback and process list.
    epoch_file: Path | None = None  # The sandbox holds it, since its commands outlive workers.

    async def start(self, directory: Path, command: str, limits: Limits) -> ShellCommand:
        """Start the command, unless one was already started or stopped in `directory`."""
        ShellCommand(directory).prepare()  # First: cancelling this call does not stop the thread.
        return await asyncio.to_thread(self._launch, directory, command, limits)

    def _launch(self, directory: Path, command: str, limits: Limits) -> ShellCommand:
        if ShellCommand(directory).is_claimed():
            return ShellCommand(directory)
        config = CommandConfig(
            directory=str(directory),
            shell=self._shell,
            command=command,
            cwd=str(self.cwd),
            env=self.env,
            secrets=self.secrets,
            seconds=limits.seconds,
            output_bytes=limits.output_bytes,
            kept_bytes=min(limits.kept_bytes, limits.output_bytes),
            processes=limits.processes,
            memory_bytes=limits.memory_bytes,
        )
        connection, _ = self._request(config)
        return ShellCommand(directory, connection)

    @contextmanager
    def root(self) -> Iterator[int]:
        """Open a file descriptor for `/` as commands see it."""
        if self.sandbox.mounts:
            connection, (root,) = self._request(None)
            connection.close()
        else:
            root = os.open("/", os.O_RDONLY | os.O_DIRECTORY)
        try:
            yield root
        finally:
            os.close(root)

    @property
    def shares_loopback(self) -> bool:
        """Whether commands use the host's loopback only because a private one is unavailable."""
        return self.policy.network and not (self._has_pasta or self.on_host)

    def foreign_ports(self) -> set[int]:
        """Return the ports on the host's loopback on which other sandboxes listen."""
        return loopback.ports_of_others(self._socket)

    def _request(self, command: CommandConfig | None) -> tuple[socket.socket, list[int]]:
        request = messages.SupervisorRequest(
            identity=self._identity, fence=str(self.fence), hidden=self._hidden, command=command
        )
        deadline, starts = time.monotonic() + _START_SECONDS, 0
        while time.monotonic() < deadline:
            connection, reply = socket.socket(socket.AF_UNIX), messages.OUTDATED
            with suppress(ConnectionError, FileNotFoundError):  # No supervisor, or it is ending.
                connection.connect(str(self._socket))
                messages.send(connection, request)
                reply, files = messages.receive(connection)
            if reply == messages.DONE:
                return connection, files
            connection.close()
            if reply == messages.FENCED or not self.fence.exists():
                raise ClaimLost(self.fence)
            if reply != messages.OUTDATED:
                raise _error(reply)
            time.sleep(min(0.01 * starts, 0.5))
            self._start_supervisor()
            starts += 1
        raise ReportableError("A sandbox did not start within a minute. Resume to try again.")

    def _start_supervisor(self) -> None:
        record = ShellCommand(self.commands_dir / _SUPERVISORS_DIR / secrets.token_hex(4))
        record.prepare()
        for mount in self.policy.mounts:
            bubblewrap.make_folders(mount)
        # The supervisor detaches, and closes stderr once it listens or finds another one running.
        done = subprocess.run(
            _SUPERVISOR,
            input=marshal.dumps(dict(self._sandbox_config(record.directory))),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            cwd=record.directory,
            env={"PATH": os.defpath}
            | {name: os.environ[name] for name in _NEEDED_BY_SUPERVISOR if name in os.environ},
            start_new_session=True,
        )
        if not record.is_claimed():
            shutil.rmtree(record.directory, ignore_errors=True)
        for mount in self.policy.mounts:
            with suppress(OSError):  # The kernel leaves it unreadable, which breaks `tar` and `du`.
                (mount.work / "work").chmod(0o700)
        if done.stderr:
            raise _error(done.stderr.decode(errors="replace"))

    def _sandbox_config(self, folder: Path) -> SandboxConfig:
        policy, bwrap, pasta, confinement = self._full_policy, [], [], None
        if self._has_pasta:
            args, resolver = loopback.pasta_options(folder)
            pasta = [self.sandbox.pasta, *args]
            policy = structs.replace(policy, mounts=(*policy.mounts, *resolver))
        if self.sandbox.kind == "bubblewrap":
            own_network = bool(pasta) or not policy.network
            args = bubblewrap.options(
                policy, own_network=own_network, own_processes=not self.on_host
            )
            bwrap = [self.sandbox.program, *args]
        if self.sandbox.kind == "landlock":
            readable, writable = landlock.grants(rules_in_force(policy))
            confinement = LandlockPolicy(
                readable=readable, writable=writable, network=policy.network, abi=self.sandbox.abi
            )
        return SandboxConfig(
            socket=str(self._socket),
            identity=self._identity,
            bubblewrap=bwrap,
            own_processes=bool(bwrap) and not self.on_host,
            pasta=pasta,
            confinement=confinement,
            hidden=self._hidden,
            epoch_file=str(self.epoch_file or ""),
            idle_seconds=IDLE_SECONDS,
        )

    @cached_property
    def _full_policy(self) -> AccessPolicy:
        """The policy, with the supervisors' sockets and records hidden from commands too."""
        internal = (runtime_folder().resolve(), self.commands_dir.resolve())
        return structs.replace(self.policy, hidden=(*self.policy.hidden, *internal))

    @cached_property
    def _hidden(self) -> list[str]:
        mounted = {mount.path for mount in self.policy.mounts}
        return [str(path) for path in self.policy.hidden if path not in mounted]

    @cached_property
    def _identity(self) -> str:
        """A hash of the settings that need a restart to change. Hidden paths do not need one."""
        policy = (self.policy.writable, self.policy.mounts, self.policy.network)
        return _digest(repr((self.sandbox.kind, self._has_pasta, self.on_host, policy)))

    @cached_property
    def _socket(self) -> Path:
        folder = runtime_folder() / "sandboxes"
        folder.mkdir(exist_ok=True)
        # A home that is restored at the same path must not get the old one's sandboxes.
        self.commands_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder / _digest(repr((self.commands_dir, self.commands_dir.stat().st_ino)))

    @cached_property
    def _shell(self) -> list[str]:
        bash = shutil.which("bash", path=os.defpath) or shutil.which("bash") or "/bin/bash"
        if self.sandbox.kind != "seatbelt":
            return [bash]
        profile = seatbelt.options(rules_in_force(self._full_policy), network=self.policy.network)
        return [self.sandbox.program, *profile, bash]

    @property
    def _has_pasta(self) -> bool:
        return bool(self.sandbox.pasta) and self.policy.network and not self.on_host


async def stop_sandbox(commands_dir: Path) -> None:
    """End the sandbox and its processes. Unlike `stop_commands`, pending commands may still run."""
    await stop_commands(commands_dir / _SUPERVISORS_DIR)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:20]


def _error(report: str) -> OSError | ReportableError:
    """Turn a supervisor's report into an exception. A number is an errno, as for a full disk."""
    if report.isdigit():
        return OSError(int(report), os.strerror(int(report)))
    return ReportableError(f"The sandbox did not start: {report.strip()}")
