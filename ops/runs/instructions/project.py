"""Reads the files that may go into a prompt, and records why any other is left out.

A cloned repository chooses its links and imports, and they are followed outside the sandbox.
"""

import os
import posixpath
import re
from collections.abc import Iterable
from pathlib import Path

from events.errors import InputError
from events.text import one_line
from ops.settings.textfiles import decode
from subagent_worker.workspace import file_kinds

MOST_BYTES = 4 * 2**20
# `.git` is here because the URL of a remote can hold a token.
_CREDENTIALS = re.compile(
    r"\.(git|git-credentials|netrc|npmrc|pypirc|pgpass|ssh|aws)|id_(rsa|dsa|ecdsa|ed25519)"
    r"|.*\.(env|pem|key|p12|pfx|tfvars|tfstate)|\.?(credentials|secrets?)\.(json|toml|ya?ml)"
)


class ProjectFiles:
    def __init__(self, root: Path, start: str, hidden: Iterable[Path]) -> None:
        self.root = real(root)
        self.start = self.root / start
        self.notices: list[str] = []
        self._hidden = [_caseless(real(path)) for path in hidden]

    def name(self, path: Path) -> str:
        """The path as an agent would write it."""
        return one_line(posixpath.relpath(path, self.start), 300)

    def children(self, folder: Path) -> list[Path]:
        """What a folder holds, sorted. Nothing if it is no folder, or must not be read."""
        if not os.path.isdir(folder):  # noqa: PTH112 (`Path.is_dir` raises if access is denied.)
            return []
        try:
            if not (why := self._objection(folder)):
                return sorted(folder.iterdir())
        except OSError as error:
            why = f"it cannot be read ({error.strerror})"
        self.leave_out(self.name(folder), why)
        return []

    def read(self, path: Path, called: str = "") -> str:
        """A file's text, or "" if it is left out. `called` names it in the notice."""
        try:
            if not (why := self._objection(path) or _unfit(path)):
                return decode(path.read_bytes(), "it")
        except OSError as error:
            why = f"it cannot be read ({error.strerror})"
        except InputError:
            why = "it is not text"
        self.leave_out(called or self.name(path), why)
        return ""

    def leave_out(self, what: str, why: str) -> None:
        self.tell(f"Agents are not given {what}: {why}.")

    def tell(self, notice: str) -> None:
        if notice not in self.notices:
            self.notices.append(notice)

    def _objection(self, path: Path) -> str:
        target = real(path)
        if not target.is_relative_to(self.root):
            return "it leads outside the project"
        # Both the name and the target count: `.env` may itself be a link.
        for each in (target, real(path.parent) / path.name):
            if any(map(_caseless(each).is_relative_to, self._hidden)):
                return "it is hidden from them"
            inside = (part for part in (each, *each.parents) if self.root in part.parents)
            if any(map(_holds_secrets, inside)):
                return "it may hold secrets"
        return ""


def real(path: Path) -> Path:
    """Like `Path.resolve`, which raises on a loop of links."""
    return Path(os.path.realpath(path))


def _unfit(path: Path) -> str:
    if not path.is_file():
        return "it is not a file" if path.exists() else "it does not exist"
    return "it is larger than 4 MB" if path.stat().st_size > MOST_BYTES else ""


def _holds_secrets(path: Path) -> bool:
    name = path.name.lower()
    return file_kinds.is_secret(path.parent / name) or bool(_CREDENTIALS.fullmatch(name))


def _caseless(path: Path) -> Path:
    """On macOS, another spelling opens the same file."""
    return Path(str(path).casefold())
