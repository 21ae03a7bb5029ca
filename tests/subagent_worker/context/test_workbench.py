"""The list of the workbench's files that an agent gets at the start of a conversation."""

import os
from pathlib import Path

import pytest

from subagent_worker.context.workbench import index


@pytest.fixture
def workbench(tmp_path):
    folder = tmp_path.resolve() / "workbench"
    (folder / "tools").mkdir(parents=True)
    (folder / "tools/seed.sh").write_text("# Seeds the database\n")
    return folder


def listed(workbench):
    return index(workbench).splitlines()[2:-1]


def test_only_files_near_the_top_that_an_agent_could_use_are_listed(workbench):
    (workbench.parent / "elsewhere").mkdir()
    (workbench.parent / "elsewhere/private").touch()
    (workbench / "link").symlink_to(workbench.parent / "elsewhere")
    for name in ("__pycache__/seed.pyc", "tools/deep/file", ".hidden", os.fsdecode(b"caf\xe9")):
        (workbench / name).parent.mkdir(exist_ok=True)
        (workbench / name).touch()

    assert listed(workbench) == ["tools/seed.sh: Seeds the database"]


def test_a_file_that_another_agent_removes_meanwhile_is_left_out(workbench, monkeypatch):
    (scratch := workbench / "scratch").touch()
    is_file = Path.is_file

    def look_then_remove(path):
        found = is_file(path)
        if path == scratch:
            scratch.unlink()
        return found

    monkeypatch.setattr(Path, "is_file", look_then_remove)

    assert listed(workbench) == ["tools/seed.sh: Seeds the database"]
