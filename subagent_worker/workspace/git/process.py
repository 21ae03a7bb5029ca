"""Runs git as a subprocess, with no hooks, and with the person's configuration only on request."""

import errno
import os
import signal
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from events.errors import ReportableError

NAME = "perennial"
EMAIL = "perennial@localhost"
Identity = tuple[str, str]  # A name and an address.

# Keeps a worker from hanging on a FIFO named `.gitignore`, which git would read for ever.
_TIME_LIMIT = 1800

# Git streams a larger file instead of loading it, and compares it as if it were binary.
BIG_FILE_BYTES = 32 * 2**20

_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.fsync": "objects,index,reference",
    "core.fsyncMethod": "batch",
    "core.splitIndex": "false",
    "core.quotePath": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "merge.directoryRenames": "false",
}
_VARIABLES = {
    "LC_ALL": "C",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_AUTHOR_NAME": NAME,
    "GIT_AUTHOR_EMAIL": EMAIL,
    "GIT_COMMITTER_NAME": NAME,
    "GIT_COMMITTER_EMAIL": EMAIL,
}


class GitError(ReportableError):
    """Git, or the file system under it, failed."""

    def __init__(self, message: str, *, disk_full: bool = False) -> None:
        super().__init__(message)
        self.disk_full = disk_full


@contextmanager
def file_errors_as_git_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        disk_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        raise GitError(f"The workspace failed: {error}", disk_full=disk_full) from error


@dataclass(frozen=True)
class Git:
    cwd: Path
    variables: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def for_run(cls, git_dir: Path) -> "Git":
        """Run git on a run's repository. GIT_DIR is set, so git looks for no other `.git`."""
        return cls(git_dir, {"GIT_DIR": str(git_dir), "GIT_CONFIG_NOSYSTEM": "1"})

    @classmethod
    def for_person(cls, directory: Path) -> "Git":
        """Run git on the person's repository, with their config, such as `safe.directory`."""
        names = ("HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GNUPGHOME")
        return cls(directory, {name: os.environ[name] for name in names if name in os.environ})

    def using(self, **variables: str | Path) -> "Git":
        added = {name: str(value) for name, value in variables.items()}
        return replace(self, variables={**self.variables, **added})

    def acting_as(self, person: Identity | None, date: str | None = None) -> "Git":
        name, email = person or (NAME, EMAIL)
        fields = {"NAME": name, "EMAIL": email} | ({"DATE": date} if date else {})
        roles = ("AUTHOR", "COMMITTER")
        return self.using(**{f"GIT_{r}_{key}": fields[key] for r in roles for key in fields})

    def configured(self, settings: Mapping[str, str]) -> "Git":
        variables = {"GIT_CONFIG_COUNT": str(len(settings))}
        for number, (key, value) in enumerate(settings.items()):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return self.using(**variables)

    def over(self, work_tree: Path, index: Path) -> "Git":
        return replace(self, cwd=work_tree).using(GIT_WORK_TREE=work_tree, GIT_INDEX_FILE=index)

    def run(
        self,
        *arguments: str,
        feed: bytes | IO[bytes] = b"",
        into: IO[bytes] | None = None,
        ok: Iterable[int] = (0,),
    ) -> subprocess.CompletedProcess[bytes]:
        with self._explaining(arguments[0]):
            done = subprocess.run(
                _command(arguments),
                cwd=self.cwd,
                env=self._environment,
                input=feed if isinstance(feed, bytes) else None,
                stdin=None if isinstance(feed, bytes) else feed,
                stdout=into or subprocess.PIPE,
                stderr=subprocess.PIPE,
                timeout=_TIME_LIMIT,
            )
        if done.returncode not in ok:
            raise _failure(arguments[0], done.stderr)
        return done

    @contextmanager
    def streaming(self, *arguments: str) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """Yield git's input and its output, for what is too large to collect."""
        with self._explaining(arguments[0]):
            process = subprocess.Popen(
                _command(arguments),
                cwd=self.cwd,
                env=self._environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
        assert process.stdin and process.stdout and process.stderr
        with process:
            yield process.stdin, process.stdout
            process.stdin.close()
            process.stdout.close()
            stderr = process.stderr.read()
        if process.returncode not in (0, -signal.SIGPIPE):  # The caller may stop reading early.
            raise _failure(arguments[0], stderr)

    def text(self, *arguments: str, feed: bytes = b"", ok: Iterable[int] = (0,)) -> str:
        return os.fsdecode(self.run(*arguments, feed=feed, ok=ok).stdout).removesuffix("\n")

    def fields(self, *arguments: str, feed: bytes = b"", ok: Iterable[int] = (0,)) -> list[str]:
        """Run a command that was given `-z`, and split its output at the NULs."""
        return os.fsdecode(self.run(*arguments, feed=feed, ok=ok).stdout).split("\0")[:-1]

    def settings(self) -> dict[str, str]:
        """All of its configuration. Sections and names are in lower case."""
        pairs = (each.partition("\n") for each in self.fields("config", "-z", "--list"))
        return {key: value if has_value else "true" for key, has_value, value in pairs}

    @property
    def _environment(self) -> dict[str, str]:
        return {"PATH": os.environ.get("PATH", os.defpath), **_VARIABLES, **self.variables}

    @contextmanager
    def _explaining(self, command: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            fix = " Install git 2.38 or later." if error.filename == "git" else ""
            raise GitError(f"Could not run git: {error}.{fix}") from error
        except subprocess.TimeoutExpired as error:
            raise GitError(f"git {command} did not finish in {self.cwd}.") from error


def _command(arguments: Sequence[str]) -> list[str]:
    # With batched syncs, git 2.39 fails to stage a streamed file after another. It maps it instead.
    threshold = "1024g" if arguments[0] in ("add", "update-index") else str(BIG_FILE_BYTES)
    settings = _SETTINGS | {"core.bigFileThreshold": threshold}
    options = [word for item in settings.items() for word in ("-c", "=".join(item))]
    return ["git", *options, *arguments]


def _failure(command: str, stderr: bytes) -> GitError:
    said = " ".join(stderr.decode(errors="replace").split())
    signs = ("No space left", "Out of diskspace", "quota exceeded")
    return GitError(
        f"git {command} failed: {said[-600:]}", disk_full=any(sign in said for sign in signs)
    )


def terminated(items: Iterable[str], end: str = "\0") -> bytes:
    return os.fsencode("".join(item + end for item in items))
