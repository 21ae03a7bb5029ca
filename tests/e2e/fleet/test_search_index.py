"""Workers store recall's index unasked. It stays out of exports, and `gc` frees it."""

import zipfile

from ops.archive.exporting import export
from ops.gc import free
from ops.runs.cleanup import tidy
from subagent_worker.context.recall import storage
from tests.support.machine import eventually, git
from tests.support.scripts import play, report, write


async def test_the_index_is_stored_without_a_recall_and_lasts_until_gc(world, monkeypatch):
    monkeypatch.setattr(storage, "SPAN", 3)

    async def report_once_stored(_):
        await eventually(lambda: list(world.folder.glob("home/runs/*/index/[!.]*")))
        return report()

    view = await world.run(play(subagent=[write("a"), report_once_stored]), "test -f a", solo=True)

    await tidy(view)  # A follow-up would need the index.
    assert list(view.files.search_index.iterdir())

    await export(view, output := world.folder / "run.zip")
    with zipfile.ZipFile(output) as archive:
        assert not [name for name in archive.namelist() if name.startswith("index")]

    git(world.project, "branch", "-D", view.spec.branch)
    assert (await free(view, force=False)).result == "kept"
    assert view.files.repository.exists() and not view.files.search_index.exists()
