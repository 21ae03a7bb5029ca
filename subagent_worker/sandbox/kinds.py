"""The kinds of sandbox, and what each can promise."""

from typing import Literal

from msgspec import Struct

from .supervisor.confinement import SCOPES_ABI, UNIX_SOCKETS_ABI

Kind = Literal["bubblewrap", "landlock", "seatbelt", "none"]


class Sandbox(Struct, frozen=True):
    kind: Kind
    program: str = ""
    abi: int = 0  # The newest version of Landlock to use; 0 for whatever the kernel has.

    def describe(self) -> str:
        """One line that says which walls are up."""
        match self.kind:
            case "bubblewrap":
                return "bubblewrap: walls around writes, hidden paths, processes and the network"
            case "landlock":
                gaps = ["file names and modes are not protected"]
                if 0 < self.abi < SCOPES_ABI:
                    gaps.append("other processes can be signalled")
                if 0 < self.abi < UNIX_SOCKETS_ABI:
                    gaps.append("Unix sockets are unavailable")
                walls = "Landlock: walls around writes, hidden paths and the network"
                return f"{walls} ({'; '.join(gaps)})"
            case "seatbelt":
                return "Seatbelt (untested): walls around writes, hidden paths and the network"
            case "none":
                return "no sandbox: commands can do whatever you can"
