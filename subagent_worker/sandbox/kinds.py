"""Describes a sandbox: which mechanism it uses, and which features work on this machine."""

from typing import Literal

from msgspec import Struct

from subagent_worker.sandbox.supervisor.confinement import SCOPES_ABI, UNIX_SOCKETS_ABI

Kind = Literal["bubblewrap", "landlock", "seatbelt", "none"]


class Sandbox(Struct, frozen=True):
    kind: Kind
    program: str = ""
    abi: int = 0  # The newest version of Landlock to use; 0 for whatever the kernel has.
    overlays: bool = False  # Whether copy-on-write mounts work.
    pasta: str = ""  # The path of pasta, which connects a private network namespace; "" if none.

    @property
    def mounts(self) -> bool:
        """Whether the sandbox can mount a folder at another path."""
        return self.kind == "bubblewrap"

    def differences(self) -> list[str]:
        """List how commands behave differently in this sandbox than in the person's shell."""
        found = []
        if not self.mounts:
            found.append("Commands work at another path than yours, which some tools notice.")
        if not self.mounts and self.kind != "none":
            found.append("/tmp is read-only, so tools must use $TMPDIR.")
        if not self.overlays:
            found.append("Ignored files are copied for each agent and check, which is slower.")
        if not self.overlays and self.kind != "none":
            found.append("$HOME is read-only, and package caches start empty.")
        if not self.pasta:
            found.append("Agents share your loopback, so two cannot use one port.")
        return found

    def describe(self) -> str:
        """Say in one line what this sandbox protects."""
        match self.kind:
            case "bubblewrap":
                return "bubblewrap: limits writes and the network, hides paths and processes"
            case "landlock":
                gaps = ["file names and modes are not protected"]
                if 0 < self.abi < SCOPES_ABI:
                    gaps.append("other processes can be signalled")
                if 0 < self.abi < UNIX_SOCKETS_ABI:
                    gaps.append("Unix sockets are unavailable")
                return f"Landlock: limits writes and the network, hides paths ({'; '.join(gaps)})"
            case "seatbelt":
                return "Seatbelt (untested): limits writes and the network, hides paths"
            case "none":
                return "no sandbox: commands can do whatever you can"
