"""Several repositories in one home: `last`, `list`, and taking a part of the work."""

import asyncio
import shutil

import pytest
from msgspec import structs

import perennial
from events import vocabulary as v
from events.errors import InputError
from events.spec import Spec
from ops.runs import steering, syncing, work
from ops.runs.person import who_is_here
from tests.support.commands import printed_json, typed
from tests.support.machine import commit_files, git
from tests.support.runs import ENDED, add_run
from tests.support.scripts import bash, play, report
from tests.support.world import World

TEXT = "".join(f"line {n}\n" for n in range(20))


async def run_in(world, root, run, *, by="ann@desk", in_place=False, then=ENDED):
    """A run of that project, which no agent has worked on."""
    log = world.session.log
    files = await add_run(log, run, in_place=in_place)
    spec = files.blobs.load((await log.read(run))[0].event.spec, Spec)
    moved = structs.replace(spec, directory=str(root), origin=spec.origin | {"root": str(root)})
    await log.append(run, [v.Forked(run, files.blobs.save(moved), by), then], seen=1)
    return files


async def last(directory):
    done = await typed(directory, "log", "last", "--json")
    return done.stdout.split('"Task ')[1][:2], done.stderr


async def test_last_is_the_nearest_repositorys_and_changes_no_other(world):
    shop, folder = world.project, world.folder
    inner, twin, plain, empty = shop / "inner", folder / "twin", folder / "plain", folder / "empty"
    for each in (inner, empty):
        commit_files(each, {"a": "a"})
    git(shop, "worktree", "add", "-q", twin)
    for each in (shop / "src", plain / "deep"):
        each.mkdir(parents=True)
    (folder / "link").symlink_to(shop / "src")
    await run_in(world, shop, "a1")
    await run_in(world, shop, "a2")
    await run_in(world, plain, "b1")
    for n in range(30):
        await run_in(world, "/other", f"c{n}")
    await run_in(world, "/other", "d1", in_place=True)

    for directory in (shop, shop / "src", folder / "link"):
        assert await last(directory) == ("a2", "")
    assert await last(plain / "deep") == ("b1", "")
    assert await last(twin) == ("a2", f"No run was started here, so `last` is a2, of {shop}.\n")
    for directory in (inner, empty):
        assert await last(directory) == (
            "d1",
            "No run was started here, so `last` is d1, of /other.\n",
        )
    for command in ("apply", "sync", "pr", "resume", "fork", "say", "answer", "amend"):
        with pytest.raises(InputError, match=r"run of /other.*write d1 in place of `last`"):
            await typed(empty, command, "last", *["words"] * (command in ("say", "answer")))
    with pytest.raises(InputError, match="write d1 in place"):
        await typed(empty, "gc", "last", "--purge")
    with pytest.raises(InputError, match="write a2 in place"):
        await typed(twin, "apply", "last")
    with pytest.raises(InputError, match="write d1 in place"):
        await typed(inner, "run", "Go on", "--after", "last")

    damaged = await run_in(world, shop, "a3")
    for blob in damaged.blobs.folder.iterdir():
        blob.unlink()
    assert await last(shop) == ("a2", "`last` passes over what cannot be read: a3.\n")
    with pytest.raises(InputError, match="may be run a3"):
        await typed(shop, "gc", "last", "--purge", "--force")


async def test_list_names_the_repository_and_filters(world):
    shop = world.project
    await run_in(world, shop, "a1", by=who_is_here())
    await run_in(world, "/x/商店", "b1", then=v.RunPaused("Later."))
    await run_in(world, "/y/project", "c1", by="ann@laptop")

    async def ids(*filters):
        return [each["id"] for each in await printed_json(shop, "list", *filters)]

    assert await ids() == ["a1", "b1", "c1"]
    assert await ids("--here") == await ids("--mine") == await ids("--repository", shop) == ["a1"]
    assert await ids("--repository", "project") == ["a1", "c1"]
    assert await ids("--owner", "ann", "--state", "cancelled") == ["c1"]
    assert await ids("--owner", "ann@desk") == await ids("--state", "paused") == ["b1"]
    rows = (await typed(shop, "list")).stdout.splitlines()
    assert [row.split()[5] for row in rows] == [str(shop), "商店", "/y/project"]
    assert "shows all 3" in (await typed(shop, "list", "--state", "failed")).stderr
    with pytest.raises(InputError, match="Give one"):
        await ids("--mine", "--owner", "ann")
    (listed,) = await perennial.AsyncClient(shop).runs(state=["paused", "failed"], owner="ann")
    assert (listed.id, listed.repository, listed.stalled) == ("b1", "/x/商店", None)


async def test_diff_and_apply_take_paths_and_a_later_apply_brings_the_rest(world):
    world.files({"src/a.py": TEXT, "src/b.py": "b\n", "old.md": TEXT.upper(), "gone": "x\n"})
    first = "sed -i 's/line 3/first/' src/a.py; echo 2 >> src/b.py; mv old.md src/new.md; rm gone"
    again = "sed -i 's/first/second/' src/a.py"
    world.serve(play(subagent=[bash(first), report(), bash(again), report()]))
    view = await world.run(None, "test -f src/new.md", solo=True)
    project, src, client = (
        world.project,
        world.project / "src",
        perennial.AsyncClient(world.project),
    )

    async def applied(directory, *arguments):
        changes = (await printed_json(directory, "apply", *arguments))["changes"]
        return [each["path"] for each in changes]

    patch = (await typed(src, "diff", "last", "new.md", "../gone")).stdout
    assert "rename from old.md" in patch and "deleted file" in patch and ".py" not in patch
    assert "2 files changed" in (await typed(project, "diff", "last", "*.py", "--stat")).stdout
    for path, says in [
        ("../README.md", "nothing in README.md"),
        ("../..", "outside"),
        ("", "empty"),
    ]:
        for command in ("diff", "apply"):
            with pytest.raises(InputError, match=says):
                await typed(src, command, "last", "a.py", path)
    assert git(project, "status", "--short") == ""

    assert await applied(src, "last", "a.py") == ["src/a.py"]
    assert await applied(src, "last", "a.py") == []
    run = await client.attach("last")
    renamed, stat = await asyncio.gather(run.apply("old.md"), run.diff("gone", stat=True))
    assert renamed == {"old.md": "deleted", "src/new.md": "added"} and "1 file changed" in stat
    assert "Take it: perennial apply" in (await typed(project, "status", "last")).stdout

    (src / "new.md").write_text("Rewritten by the person.\n")
    await steering.resume(world.session, view, "Once more")
    await world.settle(view)
    elsewhere = await typed(world.folder, "apply", view.run.id)
    assert elsewhere.stdout.split() == [
        "deleted",
        "gone",
        "modified",
        "src/a.py",
        "modified",
        "src/b.py",
    ]
    assert f"These files are in {project}" in elsewhere.stderr
    assert "second" in (src / "a.py").read_text() and "Rewritten" in (src / "new.md").read_text()


async def test_a_part_that_was_taken_outlasts_a_sync_and_this_machines_cache(tmp_path, monkeypatch):
    (tmp_path / "store").mkdir()
    async with World(tmp_path, monkeypatch, f"file://{tmp_path}/store") as world:
        script = play(subagent=[bash("echo a > a; echo b > b"), report()])
        view = await world.run(script, "test -f a", solo=True)
        world.files({"theirs": "1\n"})
        await syncing.sync(world.session, view)
        await world.settle(view)

        assert [each.path for each in await work.apply(view, paths=["a"])] == ["a"]
        (world.project / "a").write_text("The person's own.\n")
        (world.project / "theirs").write_text("2\n")
        shutil.rmtree(view.files.root)

        assert [each.path for each in await work.apply(view)] == ["b"] and view.is_delivered
