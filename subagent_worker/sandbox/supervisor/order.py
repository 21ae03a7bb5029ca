"""What a supervisor is told: once about its sandbox, and then about each command."""

from typing import TypedDict


class LandlockPolicy(TypedDict):
    """Walls as Landlock takes them."""

    readable: list[str]
    writable: list[str]
    network: bool
    abi: int


class SandboxConfig(TypedDict):
    socket: str  # Where to listen.
    identity: str  # Equal for two orders that describe the same sandbox.
    bubblewrap: list[str]  # Its command line; empty for another kind of sandbox.
    own_processes: bool  # Whether that makes a PID namespace.
    pasta: list[str]  # Its command line, where the sandbox has a loopback of its own.
    confinement: LandlockPolicy | None
    hidden: list[str]
    idle_seconds: float  # A sandbox in which nothing runs ends after this long.


class CommandConfig(TypedDict):
    directory: str  # The job's.
    shell: list[str]
    command: str
    cwd: str
    env: dict[str, str]
    secrets: tuple[str, ...]
    seconds: float
    output_bytes: int
    kept_bytes: int
    processes: int
    memory_bytes: int


class SupervisorRequest(TypedDict):
    """Without a command, it asks for a descriptor of the sandbox's root."""

    identity: str
    fence: str  # A folder that is renamed when the sender loses its claim.
    hidden: list[str]
    command: CommandConfig | None


# The replies. Any other describes an error.
DONE, OUTDATED, FENCED = "done", "outdated", "fenced"
