"""Start and follow perennial's runs from Python.

    run = perennial.Client("path/to/project").start("Fix the parser", check=["pytest -q"])
    print(run.result().state)

This package drives the `perennial` command and imports only the standard library, so it works
beside a program that has its own `events` or `ops`.
"""

from perennial._client import AsyncClient, AsyncRun, Client, Run
from perennial._command import Options, PerennialError, UsageError
from perennial._types import (
    Agent,
    Answer,
    Criterion,
    Event,
    Finding,
    JudgeFinding,
    ListedRun,
    Milestone,
    Question,
    State,
    Status,
    Usage,
)

__all__ = [
    "Agent",
    "Answer",
    "AsyncClient",
    "AsyncRun",
    "Client",
    "Criterion",
    "Event",
    "Finding",
    "JudgeFinding",
    "ListedRun",
    "Milestone",
    "Options",
    "PerennialError",
    "Question",
    "Run",
    "State",
    "Status",
    "Usage",
    "UsageError",
]
