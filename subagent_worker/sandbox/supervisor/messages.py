"""The messages between worker, supervisor and launcher, and their transport over Unix sockets."""

import marshal
import os
import socket
from collections.abc import Sequence
from typing import Any, TypedDict

# The supervisor's replies. Any other reply describes an error.
DONE, OUTDATED, FENCED = "done", "outdated", "fenced"

_HEADER_BYTES = 4
_MOST_FILES = 2


class LandlockPolicy(TypedDict):
    """An access policy in the form that Landlock takes."""

    readable: list[str]
    writable: list[str]
    network: bool
    abi: int


class SandboxConfig(TypedDict):
    socket: str  # Where to listen.
    identity: str  # Equal for two configurations that describe the same sandbox.
    bubblewrap: list[str]  # The command line; empty for another kind of sandbox.
    own_processes: bool  # Whether bubblewrap creates a PID namespace.
    pasta: list[str]  # The command line; empty unless the sandbox has a private loopback.
    confinement: LandlockPolicy | None
    hidden: list[str]
    epoch_file: str
    idle_seconds: float  # A sandbox in which nothing runs ends after this long.


class CommandConfig(TypedDict):
    directory: str  # Where the command's records go.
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
    """Asks to run a command or, without one, for a file descriptor of the sandbox's root."""

    identity: str
    fence: str  # A folder that is renamed when another worker takes over from the sender.
    hidden: list[str]
    command: CommandConfig | None


def send(channel: socket.socket, value: Any, files: Sequence[int] = ()) -> None:
    body = marshal.dumps(value)
    message = len(body).to_bytes(_HEADER_BYTES) + body
    sent = socket.send_fds(channel, [message], files) if files else 0
    if sent < len(message):
        channel.sendall(message[sent:])


def receive(channel: socket.socket) -> tuple[Any, list[int]]:
    """Return a value and the descriptors sent with it. Raise `ConnectionError` on EOF."""
    header, files, _, _ = socket.recv_fds(channel, _HEADER_BYTES, _MOST_FILES)
    if len(header) < _HEADER_BYTES:
        raise ConnectionResetError
    for file in files:
        os.set_inheritable(file, False)
    size, body = int.from_bytes(header), bytearray()
    while len(body) < size:
        if not (part := channel.recv(size - len(body))):
            raise ConnectionResetError
        body += part
    return marshal.loads(body), files
