"""Ignored files, secret files and the plain text of encrypted ones stay on the person's machine."""

import subprocess

import pytest

from coordinator.requests.start import StartOptions
from events.errors import InputError
from events.store.home import RunFiles
from ops.runs.starting import start
from subagent_worker.workspace.git import packs
from subagent_worker.workspace.git.store import Store
from tests.support.machine import commit_files, git

PRIVATE = {
    "vault/key.txt": "encrypted-and-committed",
    "vault/edited.txt": "encrypted-and-edited",
    "vault/new.txt": "encrypted-and-untracked",
    "inner/key.txt": "encrypted-in-a-nested-repository",
    "inner/excluded.txt": "ignored-by-a-nested-repository",
    "inner/local.ini": "overlooked-in-a-nested-repository",
    "private/diary": "hidden-by-a-setting",
    ".env": "untracked-secret",
    "web/.env.local": "tracked-secret-with-an-edit",
    "local.ini": "overlooked-by-git",
    "data/rows.csv": "ignored-data",
    "CLAUDE.local.md": "ignored-instructions",
}


def with_git_crypt(folder, pattern, files):
    commit_files(folder, {})
    subprocess.run(["git-crypt", "init"], cwd=folder, check=True, capture_output=True)
    commit_files(folder, {".gitattributes": f"{pattern} filter=git-crypt\n", **files})


async def uploaded(fleet, **flags):
    """Start a run in a project full of secrets. Return all that another host can then read."""
    project = fleet.project
    committed = dict.fromkeys(("vault/edited.txt", "web/.env.local", "local.ini"), "harmless")
    committed |= {"vault/key.txt": PRIVATE["vault/key.txt"], ".gitignore": "data/\n*.local.md\n"}
    with_git_crypt(project, "vault/*", committed)
    with_git_crypt(
        project / "inner", "key.txt", {"key.txt": "old", "code.py": "nested-code", "local.ini": ""}
    )
    git(project / "inner", "update-index", "--skip-worktree", "local.ini")
    (project / "inner/.git/info/exclude").write_text("excluded.txt\n")
    git(project, "update-index", "--skip-worktree", "local.ini")
    for path, text in (PRIVATE | {"README.md": "uncommitted-work"}).items():
        (project / path).parent.mkdir(exist_ok=True)
        (project / path).write_text(text)

    fleet.configure(hide="private", **flags)
    view = await start(fleet.session, StartOptions("Look", ("true",), clarify=False))

    elsewhere = RunFiles(fleet.folder / "elsewhere" / view.run.id, view.files.store)
    packs.fetch(elsewhere, [])
    objects = Store(elsewhere.repository).git.run("cat-file", "--batch-all-objects", "--batch")
    blobs = (fleet.folder / "store").glob("runs/*/blobs/*")
    return b"".join([objects.stdout, *(each.read_bytes() for each in blobs)])


async def test_nothing_private_is_uploaded(fleet):
    fleet.setenv(HTTPS_PROXY="http://me:proxy-password@localhost:1")

    everything = await uploaded(fleet)

    assert [
        text for text in [*PRIVATE.values(), "proxy-password"] if text.encode() in everything
    ] == []
    assert b"uncommitted-work" in everything and b"nested-code" in everything
    assert any("stay here" in line and "vault/key.txt" in line for line in fleet.told)


async def test_a_setting_names_what_may_leave(fleet):
    everything = await uploaded(fleet, upload=("data/*.csv", "./.env", "vault/key.txt"))

    left = {path for path, text in PRIVATE.items() if text.encode() in everything}
    assert left == {"data/rows.csv", ".env", "vault/key.txt"}


async def test_no_host_can_work_in_place(fleet):
    with pytest.raises(InputError, match="Drop --in-place"):
        await start(fleet.session, StartOptions("Look", in_place=True))
