"""A person's shell: the real command, in real processes."""

import json
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from ops.settings import load
from ops.stack import embedded
from ops.testing import StandIn
from tests.support.machine import PATIENCE, clean_environment, commit_files, wait_for

BIN = Path(sys.executable).parent


class PersonsShell:
    def __init__(self, folder):
        self.folder, self.project, self.home = folder, folder / "project", folder / "home"
        self.env = clean_environment(folder)
        self.env["PATH"] = f"{BIN}:{self.env['PATH']}"
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)
        self._exits, self._started = ExitStack(), []
        commit_files(self.project, {"README.md": "A project.\n"})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.send_signal(signal.SIGCONT)
            process.terminate()
        for process in self._started:
            process.communicate(timeout=PATIENCE)
        embedded.stop(load(self.folder, environment=self.env))  # `down`, without a new process.
        self._exits.close()

    def serve(self, script, **options):
        self.api = self._exits.enter_context(StandIn(script, **options))
        self.env |= {"ANTHROPIC_API_KEY": self.api.key, "ANTHROPIC_BASE_URL": self.api.url}

    def perennial(self, *arguments, cwd=None, input="", **variables):
        done = subprocess.run(
            [BIN / "perennial", *map(str, arguments)],
            cwd=cwd or self.project,
            env=self.env | variables,
            input=input,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *arguments, **options):
        done = self.perennial(*arguments, "--json", **options)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def spawn(self, *command, **options):
        """In the background; it is ended with the shell."""
        defaults = {"cwd": self.project, "env": self.env, "stdin": subprocess.DEVNULL, "text": True}
        process = subprocess.Popen([BIN / command[0], *map(str, command[1:])], **defaults | options)
        self._started.append(process)
        return process

    def until(self, condition, run="last"):
        return wait_for(lambda: condition(shown := self.json("status", run)) and shown, "the run")
