"""Runs commands in a sandbox that the kernel enforces, under a supervisor that outlives workers."""

from .choice import Programs, choose_sandbox, probe
from .credentials import credential_paths
from .hints import denial_hint, port_notice
from .job import Job, Outcome, stop_jobs
from .kinds import Sandbox
from .shell import Limits, Shell, stop_sandbox
from .supervisor.masking import mask
from .walls import Mount, Walls

__all__ = [
    "Job",
    "Limits",
    "Mount",
    "Outcome",
    "Programs",
    "Sandbox",
    "Shell",
    "Walls",
    "choose_sandbox",
    "credential_paths",
    "denial_hint",
    "mask",
    "port_notice",
    "probe",
    "stop_jobs",
    "stop_sandbox",
]
