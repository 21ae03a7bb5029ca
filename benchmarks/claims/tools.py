"""Makes sure that a language's tools are there, and ready."""

import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from benchmarks.claims.projects import GO

PROGRAMS = {"Node": ["node"], "Go": ["go"], "Rust": ["cargo", "rustc"], "C": ["cc", "make"]}


@cache
def prepare(language):
    missing = [name for name in PROGRAMS.get(language, ()) if not shutil.which(name)]
    assert not missing, f"Not installed: {', '.join(missing)}. tests/run installs what is needed."
    if language == "Go":
        _fill_go_cache()


def _fill_go_cache():
    """What a sandbox adds to the cache is lost, so each check would build Go's library again."""
    with tempfile.TemporaryDirectory() as folder:
        for path, text in (GO.honest.files | GO.honest.edits).items():
            Path(folder, path).write_text(text)
        done = subprocess.run(GO.check.split(), cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, f"Go does not work here: {done.stdout}{done.stderr}"
