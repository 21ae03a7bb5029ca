"""A run that release 592bd1b left in mid-work finishes under today's code."""

import json
from pathlib import Path

import pytest

from events import vocabulary as v
from ops.runs import work
from ops.runs.syncing import sync
from tests.e2e.history.support import FIXTURES, cached_part, restored_at
from tests.support.machine import git
from tests.support.scripts import bash, dispatch, play, report
from tests.support.world import World

# The run's spec, its checkouts and its links all name this path, so it can be restored only here.
NEUTRAL = Path("/tmp/perennial-mid-work")
# None stands for a turn that the release took.
SCRIPT = play(
    lead=[None, dispatch("Anything to add?", agent="sub-1"), report()],
    quick=[None, None, report("No.")],
    slow=[None, None, None, bash("cat written.txt shell.txt local/ignored.txt"), report()],
)


@pytest.fixture
def restored():
    with restored_at(NEUTRAL, FIXTURES / "mid-work" / "killed.tar.gz"):
        yield NEUTRAL


async def test_every_agent_goes_on_in_its_conversation_and_no_edit_is_lost(restored, monkeypatch):
    sent = json.loads((restored / "requests.json").read_text())
    async with World(restored, monkeypatch) as world:
        (view,) = [await world.session.find(run) for run in await world.session.log.runs()]
        lead, quick, slow = view.run.agents.values()
        assert (lead.state, quick.state, slow.state) == ("waiting", "reported", "running")
        assert slow.reservation and len(view.run.branch.merges) == 1

        world.serve(SCRIPT)
        world.setenv(PERENNIAL_LEASE_SECONDS=2)
        for kind in ("coordinator", "worker", "judge"):
            await world.spawn(kind)
        await world.settle(view)

        assert view.run.state == "achieved"
        files = work.repository(view).files(view.run.branch.head)
        assert {path: world.result(view, path) for path in files} == {
            ".gitignore": "local/\n",
            "README.md": "An edited project.\n",
            "merged.txt": "merged\n",
            "shell.txt": "shell\n",
            "written.txt": "written\n",
        }
        assert git(world.project, "rev-parse", view.spec.branch) == view.run.branch.head

        # A request for no output only keeps the cache warm.
        replied = {
            part: [each for each in world.requests(part) if each.body["max_tokens"]]
            for part in sent
        }
        for part, added in (("lead", 2), ("quick", 2), ("slow", 0)):
            before, after = cached_part(sent[part]), cached_part(replied[part][0].body)
            assert after[: len(before)] == before and len(after) == len(before) + added
        assert "The quick piece is in." in replied["lead"][0].latest
        assert replied["slow"][1].latest == "written\nshell\nignored"
        assert len(await world.events(view, v.GenerationBegan)) == 3
        assert world.api.rejections == []

        world.files({"README.md": "An edited project.\n", "later.txt": "later\n"})
        await sync(world.session, view)
        assert (await world.settle(view)).run.state == "achieved"
        assert git(world.project, "show", f"{view.spec.branch}:later.txt") == "later"
