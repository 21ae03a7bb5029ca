"""The person's branch moves while a run works, or after it."""

import asyncio
import subprocess
from threading import Event

import pytest

from events import vocabulary as v
from events.errors import InputError
from ops.reports.analysis.figures import analyze
from ops.reports.analysis.text import as_text
from ops.reports.markdown import markdown
from ops.runs import lag, status, steering, work
from ops.runs.syncing import sync
from ops.testing import call
from tests.support.machine import git
from tests.support.scripts import after, bash, dispatch, play, report, verdict, write
from tests.support.shell import BIN
from tests.support.world import World

CHECK = "python3 -B use.py"
USES = "import lib\nassert lib.old() == 1\n"
ADDS = play(subagent=[write("use.py", USES), report()])


async def finished(world, script=ADDS, *checks, **options):
    world.files({"lib.py": "def old(): return 1\n", "log.txt": "first\n"})
    view = await world.run(script, *checks or [CHECK], **{"solo": True} | options)
    assert view.run.state == "achieved", status.status(view)
    return view


async def synced(world, view, onto=None):
    assert await sync(world.session, view, onto)
    return await world.settle(view)


def own_work(view):
    changes = work.repository(view).changes(view.run.branch.base, view.run.branch.head)
    return [each.path for each in changes]


async def test_a_clean_sync_is_a_real_merge_that_is_checked_again_for_no_tokens(world):
    view = await finished(world)
    before, requests = git(world.project, "rev-parse", view.spec.branch), len(world.api.requests)
    assert lag.behind(view) is None
    world.files({"other.txt": "theirs\n"})
    assert lag.behind(view) == ("main", 1)

    await synced(world, view)

    assert (view.run.state, len(world.api.requests)) == ("achieved", requests)
    parents = git(world.project, "rev-parse", f"{view.spec.branch}^@").split()
    assert parents == [before, git(world.project, "rev-parse", "main")]
    assert git(world.project, "diff", "--name-only", "main", view.spec.branch) == "use.py"
    assert git(world.project, "rev-parse", "main", view.spec.branch).split() == [
        view.run.branch.base,
        view.run.verdict.commit,
    ]
    assert "the judge read the same work before" in view.run.ended.reason
    assert own_work(view) == ["use.py"]
    assert lag.behind(view) is None
    assert not await sync(world.session, view)
    assert [each.path for each in await work.apply(view)] == ["use.py"]


async def test_a_rename_on_main_breaks_the_check_and_the_work_is_mended(world):
    mends = bash("sed -i s/old/new/ use.py")
    view = await finished(world, play(subagent=[write("use.py", USES), report(), mends, report()]))
    world.files({"lib.py": "def new(): return 1\n"})

    await synced(world, view)

    assert view.run.state == "achieved"
    assert "The person's main has moved on" in world.requests("subagent")[2].text
    assert "lib.new()" in git(world.project, "show", f"{view.spec.branch}:use.py")
    assert len(world.requests("judge")) == 2  # New work is read.


def appends(**parts):
    return play(subagent=[bash("echo ours >> log.txt"), report()], **parts)


async def test_a_subagent_resolves_a_conflict_and_the_judge_reads_the_result(world):
    resolves = [
        report(),
        bash("git status -s; printf 'first\\ntheirs\\nours\\n' > log.txt"),
        report(),
    ]
    view = await finished(world, appends(Resolve=resolves), "grep ours log.txt", protect=("db/",))
    world.files({"log.txt": "first\ntheirs\n", "db/schema.sql": "new\n"})

    await synced(world, view)

    assert view.run.state == "achieved"
    _, refused, looked = world.requests("Resolve")
    assert "Both sides of a conflict are still in: log.txt" in refused.latest
    assert "UU log.txt" in looked.latest
    assert git(world.project, "show", f"{view.spec.branch}:log.txt") == "first\ntheirs\nours"
    assert git(world.project, "rev-parse", f"{view.spec.branch}^2") == git(
        world.project, "rev-parse", "main"
    )
    review = world.requests("judge")[1].opening
    assert "+ours" in review
    assert "+theirs" not in review
    assert "schema.sql" not in review
    assert "Merge main at" in await markdown(view)
    assert "merge" in as_text(await analyze(view))


async def test_a_resolver_may_not_undo_main_in_a_protected_path(world):
    resolves = [bash("echo ours > log.txt; rm db/*"), report(), bash("git checkout db"), "Stuck."]
    view = await finished(world, appends(Resolve=resolves), "grep ours log.txt", protect=("db/",))
    world.files({"log.txt": "first\ntheirs\n", "db/schema.sql": "new\n"})
    head = view.run.branch.head

    await synced(world, view)

    assert "db/schema.sql" in world.requests("Resolve")[2].latest
    assert (view.run.state, view.run.branch.head) == ("not_achieved", head)
    assert view.run.ended.reason == "The conflicts with main were not resolved."


async def test_tests_that_main_changed_or_deleted_are_no_tampering(world):
    test = "import unittest\nclass T(unittest.TestCase):\n def test_it(self): {}\n"
    world.files({"test_a.py": test.format("open('made')"), "test_b.py": test.format("pass")})
    script = play(subagent=[write("made"), write("test_c.py", test.format("pass")), report()])
    view = await finished(world, script, "python3 -B -m unittest", protect=("test_b.py",))
    requests = len(world.api.requests)
    (world.project / "test_b.py").unlink()
    world.files({"test_a.py": test.format("pass")})

    shown = status.status(await synced(world, view))

    assert (shown["state"], shown["changed_tests"], shown["findings"]) == ("achieved", [], [])
    assert [(each["id"], each["guard"]) for each in shown["criteria"]] == [("c1", False)]
    assert len(world.api.requests) == requests


JUDGED = play(
    subagent=[write("made", "all is well\n"), report()],
    judge=[verdict("pass", "It has `all is well`", "c2")],
)


async def test_what_the_judge_decided_is_carried_over_and_says_so(world):
    view = await finished(world, JUDGED, "true")  # It holds from the start, so the task is judged.
    judged, requests = view.run.branch.head, len(world.api.requests)
    for number in range(2):
        world.files({"other.txt": str(number)})
        _, criterion = status.status(await synced(world, view))["criteria"]
        assert (criterion["result"], criterion["judged_on"]) == ("pass", judged)
    assert (view.run.state, len(world.api.requests)) == ("achieved", requests)


async def test_work_that_the_person_merged_and_reverted_is_not_still_achieved(world):
    view = await finished(world, JUDGED, "true")
    git(world.project, "merge", "-q", view.spec.branch)
    git(world.project, "revert", "--no-edit", "HEAD")

    assert (await synced(world, view)).run.state != "achieved"


async def test_without_a_check_the_judge_reads_the_merge_and_a_cancelled_run_is_refused(world):
    judge = [verdict("pass", "It has `all is well`")]
    script = play(subagent=[write("made", "all is well\n"), report()], judge=judge)
    view, cancelled = await world.run(script, solo=True), await world.start(solo=True)
    await steering.cancel(cancelled)
    world.files({"other.txt": "theirs\n"})

    assert (await synced(world, view)).run.state == "achieved"
    assert "judge-2" in view.run.agents
    with pytest.raises(InputError, match="ended without a result"):
        await sync(world.session, cancelled)


async def test_a_live_run_takes_a_sync_while_a_subagent_works_from_the_old_files(world):
    go_on = Event()
    world.files({"lib.py": "def old(): return 1\n"})
    script = play(
        lead=[dispatch("Use it"), report()], Use=[write("use.py", USES), after(go_on, report())]
    )
    view = await world.start(script, CHECK, only=("use.py",))
    await world.until(view, lambda run: "sub-1" in run.agents and run.agents["sub-1"].turns)
    world.files({"other.txt": "theirs\n"})
    await sync(world.session, view)
    go_on.set()
    await world.settle(view)

    assert (view.run.state, own_work(view)) == ("achieved", ["use.py"])
    assert len(world.requests("lead")) == 2
    assert git(world.project, "diff", "--name-only", "main", view.spec.branch) == "use.py"


async def test_a_sync_during_the_verdict_has_the_merge_checked(world):
    go_on = Event()
    world.files({"lib.py": "def old(): return 1\n"})
    script = play(subagent=[write("use.py", USES), report()], judge=[after(go_on, call("verdict"))])
    view = await world.start(script, CHECK, solo=True, flags={"rounds": "1"})
    await world.until(view, lambda run: "judge" in run.agents)
    world.files({"lib.py": "def new(): return 1\n"})
    await sync(world.session, view)
    go_on.set()

    assert (await world.settle(view)).run.state == "not_achieved"


async def test_work_that_was_applied_and_committed_syncs_and_a_follow_up_sees_the_edit(world):
    turns = [write("use.py", USES), report(), bash("cat extra.txt >> use.py"), report()]
    ruling = [call("verdict")], [verdict("pass", "It has `# more`", "c2")]
    script = play(subagent=turns, judge=lambda r: ruling["c2" in r.opening][0])
    view = await finished(world, script)
    await work.apply(view)
    world.files({"extra.txt": "# more\n"})

    assert (await synced(world, view)).run.state == "achieved"
    await steering.resume(world.session, view, "Append the extra")
    await world.settle(view)

    assert git(world.project, "log", "-1", "--format=%s", view.spec.branch) == "Append the extra"
    assert [each.path for each in await work.apply(view)] == ["use.py"]
    assert (world.project / "use.py").read_text() == USES + "# more\n"


async def test_a_branch_that_the_person_merged_and_then_edited_has_no_conflict(world):
    view = await finished(world, appends(), "grep ours log.txt")
    git(world.project, "merge", "-q", view.spec.branch)
    assert lag.behind(view) is None
    world.files({"log.txt": "first\nours, edited\n"})

    await synced(world, view)

    assert (view.run.state, await world.events(view, v.SyncConflicted)) == ("achieved", [])
    assert git(world.project, "diff", "main", view.spec.branch) == ""


async def test_a_draft_gives_way_to_its_committed_version_and_other_drafts_stay(world):
    world.files({"lib.py": "def old(): return 1\n", "a.txt": "a\n", "b.txt": "b\n"})
    for name in ("a.txt", "b.txt", "untracked.txt"):
        (world.project / name).write_text("draft\n")
    view = await world.run(ADDS, CHECK, solo=True)
    (world.project / "a.txt").write_text("final\n")
    git(world.project, "commit", "-qm", "Finish a", "a.txt")

    await synced(world, view)

    files = [world.result(view, name) for name in ("a.txt", "b.txt", "untracked.txt")]
    assert (view.run.state, files) == ("achieved", ["final\n", "draft\n", "draft\n"])
    assert "main replaces your uncommitted changes in a.txt." in world.told
    assert git(world.project, "diff", "--name-only", "main", view.spec.branch) == "b.txt\nuse.py"


async def test_a_rewritten_commit_is_left_to_the_resolver(world):
    script = play(
        subagent=[write("use.py", USES), report()],
        Resolve=[bash("git checkout --theirs log.txt"), report()],
    )
    view = await finished(world, script)
    (world.project / "log.txt").write_text("amended\n")
    git(world.project, "commit", "-qa", "--amend", "--no-edit")

    await synced(world, view)

    assert (view.run.state, own_work(view)) == ("achieved", ["use.py"])
    assert world.result(view, "log.txt") == "amended\n"


async def test_main_arrives_as_a_checkout_would_have_it(world):
    inner = world.folder / "inner"
    git(world.folder, "init", "-qb", "main", "inner")
    (inner / "old.txt").write_text("old\n")
    git(inner, "add", "."), git(inner, "commit", "-qm", "Old")
    git(world.project, "-c", "protocol.file.allow=always", "submodule", "add", "-q", inner, "sub")
    git(world.project, "config", "filter.rot.clean", "tr a-z n-za-m")
    git(world.project, "config", "filter.rot.smudge", "tr a-z n-za-m")
    world.files({".gitattributes": "*.bat eol=crlf\n*.rot filter=rot\n"})
    view = await finished(world)
    git(world.project / "sub", "mv", "old.txt", "new.txt")
    git(world.project / "sub", "commit", "-qm", "New")
    world.files({"go.bat": "echo\r\n", "a.rot": "plain\n"})

    await synced(world, view)

    paths = work.repository(view).files(view.run.branch.head)
    assert [each for each in paths if each.startswith("sub")] == ["sub/new.txt"]
    assert (world.result(view, "go.bat"), world.result(view, "a.rot")) == ("echo\r\n", "plain\n")
    assert git(world.project, "diff", "--name-only", "main", view.spec.branch) == "use.py"


async def test_a_conflict_is_resolved_on_another_host(tmp_path, monkeypatch):
    (tmp_path / "store").mkdir()
    async with World(tmp_path, monkeypatch, f"file://{tmp_path}/store") as world:
        resolves = [write("log.txt", "theirs\nours\n"), report()]
        view = await finished(world, appends(Resolve=resolves), "grep ours log.txt")
        for number in range(3):
            world.files({"log.txt": f"theirs {number}\n"})
        await world.process("worker").drain()
        await world.spawn("worker")

        await synced(world, view)

        assert (view.run.state, view.run.is_published) == ("achieved", True)
        assert git(world.project, "diff", "--name-only", "main", view.spec.branch) == "log.txt"


async def test_a_run_starts_from_a_named_commit_and_follows_that_branch(world):
    git(world.project, "switch", "-qc", "release")
    world.files({"lib.py": "def old(): return 1\n", "AGENTS.md": "Rules of the release.\n"})
    git(world.project, "switch", "-q", "main")
    world.files({"AGENTS.md": "Rules of main.\n"})
    (world.project / "README.md").write_text("A draft.\n")
    (world.project / "untracked.txt").write_text("mine\n")

    view = await world.run(ADDS, CHECK, solo=True, base="release")

    assert (view.run.state, lag.behind(view)) == ("achieved", None)
    assert "Rules of the release." in world.requests("subagent")[0].system
    paths = work.repository(view).files(view.run.branch.head)
    assert paths == ["AGENTS.md", "README.md", "lib.py", "use.py"]
    assert git(world.project, "rev-parse", f"{view.spec.branch}^") == git(
        world.project, "rev-parse", "release"
    )
    for name, complaint in {"nowhere": "has no commit 'nowhere'", "--all": "no commit"}.items():
        with pytest.raises(InputError, match=complaint):
            await world.start(None, CHECK, base=name)
        with pytest.raises(InputError, match=complaint):
            await sync(world.session, view, name)


async def test_the_commands_say_that_main_has_moved_on(world):
    view = await finished(world)
    world.files({"lib.py": "def new(): return 1\n"})

    for arguments in (["apply", "last"], ["resume", "last", "Add more", "--detach"]):
        command = [BIN / "perennial", *arguments]
        done = await asyncio.to_thread(
            subprocess.run, command, cwd=world.project, capture_output=True, text=True, check=True
        )
        assert f"perennial sync {view.run.id}" in done.stderr
