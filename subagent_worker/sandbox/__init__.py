"""Runs shell commands inside kernel-enforced walls, under a supervisor that outlives the worker."""

from .choice import choose_sandbox, probe
from .credentials import credential_paths
from .hints import denial_hint
from .job import Job, Outcome, stop_jobs
from .kinds import Sandbox
from .shell import Limits, Shell
from .supervisor.masking import mask
from .walls import Walls

__all__ = [
    "Job",
    "Limits",
    "Outcome",
    "Sandbox",
    "Shell",
    "Walls",
    "choose_sandbox",
    "credential_paths",
    "denial_hint",
    "mask",
    "probe",
    "stop_jobs",
]
