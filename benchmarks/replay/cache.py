"""Where the benchmark keeps things between runs."""

import os
import shutil
from pathlib import Path

DEFAULT = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "perennial-replay"


class Cache:
    def __init__(self, root):
        self.root = root.resolve()
        self.tools = self._folder("tools")
        self.projects = self._folder("projects")  # Each case's directory, as its person has it.
        self.homes = self._folder("homes")  # A PERENNIAL_HOME for each run in progress.
        self.downloads = self._folder("downloads")
        self.upstream = self._folder("upstream")  # Each case's history, the change included.
        self.scratch = self._folder("scratch")
        self.logs = self._folder("logs")

    def spoilers(self, project):
        """All that could show a change to the project. Another case may be a later version."""
        others = [path for path in self.projects.iterdir() if path != project]
        kept = [self.downloads, self.upstream, self.scratch, self.logs]
        return [*kept, *others, *self.homes.iterdir()]

    def _folder(self, name):
        (self.root / name).mkdir(parents=True, exist_ok=True)
        return self.root / name


def emptied(folder):
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    return folder
