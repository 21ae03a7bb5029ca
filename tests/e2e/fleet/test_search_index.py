"""Workers store recall's index unasked. A fork shares it, an export omits it, `gc` frees it."""

import zipfile

from judge.tools import TOOLS
from ops.archive.exporting import export
from ops.gc import free
from ops.runs.cleanup import tidy
from ops.runs.forking import fork
from subagent_worker.context.recall import storage
from subagent_worker.context.recall.index import SearchIndex
from subagent_worker.context.recall.records import unsearchable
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


async def test_a_fork_shares_the_index_and_finds_only_its_own_past(world, monkeypatch):
    monkeypatch.setattr(storage, "SPAN", 3)

    async def found(view):
        index = SearchIndex(view, unsearchable(TOOLS.traits))
        await index.catch_up()
        return [word for word in ("kiwi", "plum", "fig") if await index.search(word, 6000)]

    def second(request):
        return write("a", "fig" if "Again" in request.latest else "plum")

    script = play(subagent=[write("b", "kiwi"), second, report()])
    parent = await world.run(script, "test -f a", solo=True)
    assert await found(parent) == ["kiwi", "plum"]

    child = await world.settle(await fork(world.session, parent, "Again", turn=2))

    assert await found(child) == ["kiwi", "fig"]
    assert any(file.stat().st_nlink > 1 for file in child.files.search_index.glob("[!.]*"))
