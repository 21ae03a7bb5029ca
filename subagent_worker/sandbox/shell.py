"""Starts commands: turns walls and limits into an order, and hands it to a new supervisor."""

import asyncio
import marshal
import os
import shutil
import subprocess
import sys
from pathlib import Path

from msgspec import Struct, structs

from . import bubblewrap, landlock, seatbelt
from .home import furnish_home
from .job import Job
from .kinds import Sandbox
from .supervisor.order import Confinement, Order
from .supervisor.start import READ_AND_RUN
from .walls import Walls, real_path, rules_in_force

_MIB = 1 << 20
_NEEDED_BY_PYTHON = ("LD_LIBRARY_PATH",)
_SUPERVISOR = (
    *(sys.executable, "-I", "-S", "-X", "utf8", "-c"),
    "import sys; sys.path.append(sys.argv[1]); from supervisor.main import main; main()",
    str(Path(__file__).parent),
)


class Limits(Struct, frozen=True):
    seconds: float
    output_bytes: int = 256 * _MIB  # A command that prints more is ended.
    processes: int = 1024
    memory_bytes: int = 8192 * _MIB
    kept_bytes: int = 4 * _MIB  # Of longer output, the head and the tail are stored.


class Shell(Struct, frozen=True):
    sandbox: Sandbox
    walls: Walls
    cwd: Path
    scratch: Path  # Becomes $TMPDIR, and is always writable.
    cache: Path  # Receives what is written to ~/.cache and the like, if the walls allow it.
    env: dict[str, str]
    secrets: tuple[str, ...] = ()
    see_processes: bool = False  # List the host's processes; their environments stay closed.

    async def start(
        self, directory: Path, command: str, limits: Limits, *, keep_children: bool = False
    ) -> Job:
        """Begin the command, unless one was ever begun or stopped in `directory`.

        With `keep_children`, what the command leaves running lives on until the job is stopped.
        """
        job = Job(directory)
        job.prepare()  # Before the thread, which goes on if this call is cancelled.
        await asyncio.to_thread(self.launch, job, command, limits, keep_children=keep_children)
        return job

    def launch(self, job: Job, command: str, limits: Limits, *, keep_children: bool) -> None:
        """The blocking part of `start`, for a job that is prepared."""
        if job.is_claimed():
            return
        self.scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
        order = self._order(job.directory, command, limits, keep_children)
        # The supervisor detaches, and closes stderr once it has the claim or has lost it.
        launch = subprocess.run(
            _SUPERVISOR,
            input=marshal.dumps(dict(order)),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            cwd=job.directory,
            env={name: os.environ[name] for name in _NEEDED_BY_PYTHON if name in os.environ},
            start_new_session=True,
        )
        if not job.is_claimed():
            raise _launch_error(launch.stderr.decode(errors="replace"))

    def _order(self, directory: Path, command: str, limits: Limits, keep_children: bool) -> Order:
        walls, env = self._surroundings(directory)
        rules = rules_in_force(walls)
        cwd = str(real_path(self.cwd))
        wrapper: list[str] = []
        confinement = None
        match self.sandbox.kind:
            case "bubblewrap":
                wrapper = [self.sandbox.program, "--chdir", cwd]
                wrapper += bubblewrap.options(
                    rules, network=walls.network, see_processes=self.see_processes
                )
                if not keep_children:
                    wrapper.append("--die-with-parent")
                # These would let a command's files be loaded into bwrap, outside the walls.
                for name in [name for name in env if name.startswith("LD_")]:
                    wrapper += ["--setenv", name, env.pop(name)]
            case "landlock":
                readable, writable = landlock.grants(rules)
                confinement = Confinement(
                    readable=readable,
                    writable=writable,
                    network=walls.network,
                    abi=self.sandbox.abi,
                )
            case "seatbelt":
                wrapper = [self.sandbox.program, *seatbelt.options(rules, network=walls.network)]
            case "none":
                pass
        bash = shutil.which("bash", path=os.defpath) or shutil.which("bash") or "/bin/bash"
        return Order(
            argv=[*wrapper, bash, "-c", READ_AND_RUN, "bash"],
            command=command,
            cwd=cwd,
            env=env,
            secrets=self.secrets,
            confinement=confinement,
            scope_signals=self.see_processes and self.sandbox.kind == "bubblewrap",
            keep_children=keep_children,
            seconds=limits.seconds,
            output_bytes=limits.output_bytes,
            kept_bytes=min(limits.kept_bytes, limits.output_bytes),
            processes=limits.processes,
            memory_bytes=limits.memory_bytes,
        )

    def _surroundings(self, directory: Path) -> tuple[Walls, dict[str, str]]:
        """The walls and the environment, with what every command needs added."""
        walls = structs.replace(
            self.walls,
            writable=(*self.walls.writable, self.scratch),
            hidden=(*self.walls.hidden, directory.absolute()),
        ).resolved()
        env = self.env | {"TMPDIR": str(self.scratch)}
        real_home = real_path(Path(env.get("HOME") or Path.home()))
        if self.sandbox.kind == "none" or walls.may_write(real_home):
            return walls, env
        home = furnish_home(real_home, real_path(self.cache), walls)
        env |= {"HOME": str(home), "XDG_CACHE_HOME": str(home / ".cache")}
        return structs.replace(walls, readable=(*walls.readable, home)), env


def _launch_error(report: str) -> OSError:
    """The supervisor reports a failed system call by its number, so a full disk reads as one."""
    if report.isdigit():
        return OSError(int(report), os.strerror(int(report)))
    return OSError(f"The command's supervisor did not start. {report}".strip())
