"""What a tool declares about itself, so that no other file needs a list of tool names."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct


class ToolTraits(Struct, frozen=True, kw_only=True):
    # What the agent hands in with this tool. A successful call ends the agent's work.
    submits: Literal["report", "brief", "goal", "verdict"] | None = None
    hands_off: bool = False  # Marks the `handoff` tool, which runs last in its reply.
    changes_files: bool = False  # What it writes may stay in the agent's workspace.
    only_reads: bool = False  # It may run before its start is recorded.
    repeatable: bool = True  # It can be run again after a crash without acting twice.
    concurrent: bool = False  # It may start while another call of this kind is waiting.
    collects_reports: bool = False  # It returns subagents' reports, so these need no message.
    searchable: bool = True  # `recall` indexes its calls and results.
    needs_writes: bool = False  # It is useless to a role that may write nothing.
    needs_sandbox: bool = False  # A role loses it where there is no sandbox.
    needs_network: bool = False
    needs_tool: str | None = None  # A tool that the same role must have.


Traits = Mapping[str, ToolTraits]  # By the name of the tool.
