"""What a supervisor is told, through a pipe. It imports this module for type checking only."""

from typing import TypedDict


class Confinement(TypedDict):
    readable: list[str]
    writable: list[str]
    network: bool
    abi: int


class Order(TypedDict):
    argv: list[str]
    command: str
    cwd: str
    env: dict[str, str]
    secrets: tuple[str, ...]
    confinement: Confinement | None  # Landlock, which the supervisor applies itself.
    scope_signals: bool  # For bubblewrap without a PID namespace.
    keep_children: bool
    seconds: float
    output_bytes: int
    kept_bytes: int
    processes: int
    memory_bytes: int
