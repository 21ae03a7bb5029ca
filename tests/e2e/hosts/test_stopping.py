"""The processes of one host all stop commands and remove their folders, at the same time."""

import os
import shutil

from subagent_worker.sandbox import ShellCommand, stop_commands


async def test_a_folder_that_vanishes_keeps_no_other_command_from_stopping(tmp_path, monkeypatch):
    gone, other = ShellCommand(tmp_path / "gone"), ShellCommand(tmp_path / "other")
    gone.prepare()
    other.prepare()
    scandir = os.scandir

    def remove_it_first(folder):
        if str(folder) == str(gone.directory):
            shutil.rmtree(folder)
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", remove_it_first)

    await stop_commands(tmp_path)

    assert other.outcome().ending == "stopped"
