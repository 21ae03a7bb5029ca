"""Runs commands in a sandbox that the kernel enforces, under a supervisor that outlives workers."""

from subagent_worker.sandbox.choice import Programs, choose_sandbox, probe
from subagent_worker.sandbox.credentials import credential_paths
from subagent_worker.sandbox.hints import denial_hint, port_notice, ports_named
from subagent_worker.sandbox.kinds import Sandbox
from subagent_worker.sandbox.policy import AccessPolicy, Mount
from subagent_worker.sandbox.shell import Limits, Shell, stop_sandbox
from subagent_worker.sandbox.shell_command import CommandOutcome, ShellCommand, stop_commands
from subagent_worker.sandbox.supervisor.epoch import Epoch
from subagent_worker.sandbox.supervisor.masking import mask
