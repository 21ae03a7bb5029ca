"""The person's shell. Every command and its output goes to the case's log."""

import os
import shlex
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

COMMAND_SECONDS = 1800
_IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "Maintainer"), ("EMAIL", "maintainer@example.com"))
}


class ReplayError(Exception):
    """A case could not be played, which says nothing about perennial."""


def persons_environment(cache):
    """This process's, with the tools, and without perennial's settings, key or virtualenv."""
    dropped = ("ANTHROPIC_", "PERENNIAL_", "VIRTUAL_ENV")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    # `uv run` puts the virtualenv first, and its Python has no pip.
    own = Path(sys.prefix, "bin") if sys.prefix != sys.base_prefix else None
    folders = (each for each in os.get_exec_path() if Path(each) != own)
    return kept | {"PATH": os.pathsep.join([str(cache.tools / "bin"), *folders])}


@dataclass(frozen=True)
class Shell:
    environment: dict
    log: TextIO

    def setting(self, **variables):
        named = {name: str(value) for name, value in variables.items()}
        return replace(self, environment=self.environment | named)

    def note(self, text):
        print(text, file=self.log, flush=True)

    def run(self, folder, *command, feed=b"", timeout=COMMAND_SECONDS, capture=True):
        words = list(map(str, command))
        self.note(f"$ {shlex.join(words)}")
        try:
            return subprocess.run(
                words,
                cwd=folder,
                env=self.environment,
                input=feed,
                stdout=subprocess.PIPE if capture else self.log,
                stderr=self.log,
                timeout=timeout,
            )
        except subprocess.TimeoutExpired:
            raise ReplayError(f"`{shlex.join(words)}` took over {timeout} s") from None
        except OSError as error:
            raise ReplayError(f"{words[0]} could not start: {error}") from None

    def output(self, folder, *command, **options):
        """The bytes that a command prints. It must succeed."""
        done = self.run(folder, *command, **options)
        if done.returncode:
            raise ReplayError(f"`{shlex.join(done.args)}` exited {done.returncode}")
        return done.stdout

    def passes(self, folder, line):
        return self.run(folder, "bash", "-c", line, capture=False).returncode == 0

    def must(self, folder, line):
        self.output(folder, "bash", "-c", line, capture=False)

    def git(self, folder, *arguments, feed=""):
        shell = self.setting(**_IDENTITY)
        printed = shell.output(folder, "git", *arguments, feed=os.fsencode(feed))
        return os.fsdecode(printed).strip("\n")
