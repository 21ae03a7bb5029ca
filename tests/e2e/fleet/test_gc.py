"""Freeing a run's files never costs work."""

import re
import shutil

import pytest

from events.errors import InputError
from ops.cli.shared import show_run
from ops.gc import free, purge
from ops.reports.analysis.figures import analyze
from ops.reports.markdown import markdown
from ops.runs import status, work
from ops.runs.cleanup import tidy
from ops.testing import call
from tests.e2e.fleet.support import Scrape, cancelled_run, do_jobs, finished_run
from tests.support.machine import eventually, git
from tests.support.scripts import play


async def test_a_published_run_is_freed_and_can_still_be_read(world, capsys):
    view = await finished_run(world)
    world.files({"later": "On main.\n"})
    assert "its proof is older than your branch" in await markdown(view)

    collected = await free(view, force=False)

    assert collected.result == "freed" and collected.freed_bytes > 0
    with pytest.raises(InputError, match="freed by gc"):
        await work.diff(view)
    await show_run(world.session, view, as_json=False)
    told = capsys.readouterr().out + await markdown(view)
    assert "has freed its files" in told and not re.search("perennial (diff|apply|sync)", told)
    assert status.status(view)["result"] == "Done."
    assert (await analyze(view))["usage"]["output_tokens"] > 0


async def test_work_that_is_nowhere_else_is_kept_until_it_is_applied(world):
    view = await finished_run(world)

    git(world.project, "branch", "-f", view.spec.branch, "main")
    assert (await free(view, force=False)).result == "kept"
    git(world.project, "branch", "-D", view.spec.branch)
    assert "neither applied" in (await free(view, force=False)).kept_because[0]
    with pytest.raises(InputError, match="--force"):
        await purge(world.session, view, force=False)

    await work.apply(view)
    assert (await free(view, force=False)).result == "freed"


async def test_a_checkout_with_only_an_untracked_file_is_saved_first(world):
    view = await cancelled_run(world, r"printf 'a\0b' > new.bin")

    (patch,) = (await free(view, force=False)).saved

    assert list(view.files.workspaces.iterdir()) == []
    git(world.project, "apply", patch)
    assert (world.project / "new.bin").read_bytes() == b"a\0b"
    with pytest.raises(InputError, match="unmerged work"):
        await purge(world.session, view, force=False)


async def test_a_checkout_is_kept_if_git_ignores_part_of_it_or_fails(world):
    world.files({".gitignore": "*.csv\n"})
    view = await cancelled_run(world, "echo 1 > results.csv")
    (result,) = view.files.workspaces.glob("*/files/results.csv")

    assert "ignores: results.csv" in (await free(view, force=False)).kept_because[0]
    shutil.rmtree(view.files.repository / "objects")
    assert "could not be saved" in (await free(view, force=False)).kept_because[0]
    assert result.exists()

    assert (await free(view, force=True)).result == "freed"
    assert not result.exists()


async def test_a_run_that_has_not_ended_is_left_alone_even_by_force(world):
    view = await world.run(play(subagent=[call("ask", question="Which?")]), "false", solo=True)

    with pytest.raises(InputError, match="perennial cancel"):
        await purge(world.session, view, force=True)
    assert await tidy(view) == ["It was resumed meanwhile."]


async def test_a_purge_leaves_no_trace_of_a_secret_and_keeps_the_totals(world):
    def holders():
        files = [path for top in ("home", "redis") for path in (world.folder / top).rglob("*")]
        return [path for path in files if path.is_file() and b"hunter2" in path.read_bytes()]

    # Otherwise a rewritten file could hold the secret in compressed form.
    await world.session.log.redis.config_set("rdbcompression", "no")
    view = await finished_run(world, "The password is hunter2.")
    await do_jobs(world)
    assert any(path.suffix == ".aof" for path in holders())

    collected = await purge(world.session, view, force=False)

    await eventually(lambda: not holders(), "Redis to remove its old file")
    assert await world.session.log.redis.keys(f"*{view.run.id}*") == []
    assert view.spec.branch in collected.out_of_reach[0]
    scrape = await Scrape.of(world)
    assert (scrape("tokens_total"), scrape("runs")) == (view.run.budget.tally.tokens, 0)


def test_purge_must_name_its_run(shell):
    done = shell.perennial("gc", "--purge")

    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "perennial gc RUN --purge" in done.stderr
