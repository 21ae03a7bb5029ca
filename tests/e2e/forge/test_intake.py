"""From a label to a pull request, against a real Gitea and the stand-in for GitHub."""

import asyncio
import subprocess
from contextlib import suppress
from datetime import UTC, datetime

import psutil
import pytest

from ops.forge.api.errors import ForgeUnavailableError
from ops.forge.api.transport import ForgeTransport
from ops.forge.intake import jobs
from ops.forge.intake.process import WatchedRepository
from ops.forge.intake.shared import SharedState
from ops.testing import call
from tests.e2e.forge.support import WELL, clone, statuses, working
from tests.support.machine import eventually, git
from tests.support.scripts import bash, dispatch, report, write
from tests.support.shell import BIN

MAKES = f"echo {WELL} >> README.md"
QUICK = {"README.md": "A project.\n", "perennial.toml": 'workflow = "fix"\n'}


class Intake:
    """Polls and carries out the jobs in this process, so that a test decides when."""

    def __init__(self, world, repo):
        self.world, self.repo = world, repo

    async def start(self, script, **flags):
        clone(self.world, self.repo)
        self.world.serve(script)
        for kind in ("coordinator", "worker", "judge"):
            await self.world.spawn(kind)
        self.restart(**flags)
        return self

    def restart(self, **flags):
        self.world.configure(**flags)
        self.watched = WatchedRepository(self.world.session, self.world.project, self.world._exits)

    async def poll(self):
        due = await self.watched.poll()
        for job in due:
            await jobs.carry_out(self.world.session.config, self.world.session.log, job)
        return due

    async def runs(self):
        session = self.world.session
        return [await session.views.current(run) for run in await session.log.runs()]

    async def settle(self):
        """Until the runs have stopped, and the forge shows all of that."""

        async def is_settled():
            before = [(await self.world.settle(view)).run.position for view in await self.runs()]
            due = await self.poll()
            return not due and before == [view.run.position for view in await self.runs()]

        await eventually(is_settled, "intake")
        return await self.runs()


def labelled(repo, body="Say that all is well.", by="writer"):
    number = repo.open_issue("Say it", body, by)
    repo.label(number, "perennial")
    return number


def said(repo, number, part=""):
    return [c["body"] for c in repo.comments(number) if c["author"] == "bot" and part in c["body"]]


def whole_job():
    """The default workflow: a brief, a plan to confirm, and a lead with a subagent each time."""

    def lead(request):
        return report() if request.turn % 2 else dispatch(f"Piece {request.turn}")

    criterion = {"text": "It says so", "check": "grep well README.md"}
    return working(
        MAKES,
        clarifier=[
            call(
                "submit_brief",
                goal="Say it",
                acceptance=["It says so"],
                boundaries=[],
                assumptions=[],
            )
        ],
        planner=[call("submit_goal", criteria=[criterion])],
        lead=lead,
        Resolve=[write("README.md", f"Theirs.\n{WELL}\n"), report()],
    )


async def the_whole_story(world, repo, until):
    """`until` lets intake work until a condition holds."""

    def is_proved_after(head):
        pulls = repo.pulls()
        return pulls and repo.head(pulls[0]["branch"]) != head and statuses(repo) == ["success"]

    async def pushed_after(head):
        await until(lambda: is_proved_after(head))
        return repo.head(repo.pulls()[0]["branch"])

    number = labelled(repo, by="outsider")
    await until(lambda: said(repo, number))
    await until(lambda: said(repo, number, "Is this plan right?"))
    repo.edit_issue(number, "OUTSIDER edits it", by="outsider")
    repo.comment(number, "OUTSIDER says no", by="outsider")
    repo.comment(number, "> OUTSIDER says no\n\nyes")
    head, pull = await pushed_after(None), repo.pulls()[0]["number"]

    repo.review(pull, "OUTSIDER wants more", by="outsider")
    repo.comment(pull, "/perennial OUTSIDER commands", by="outsider")
    repo.comment(pull, "Just chatting.")
    repo.review(pull, "Say it louder", path="README.md", line=2)
    head = await pushed_after(head)

    repo.set_status(head, "ci/tests", "failure", "3 tests failed")
    head = await pushed_after(head)

    theirs = repo.push({"README.md": "Theirs.\n"}, "Rewrite the README")
    head = await pushed_after(head)
    await until(lambda: head in repo.pulls()[0]["body"] and said(repo, number, "**achieved**"))

    (run,) = await world.session.log.runs()
    view = await world.session.views.current(run)
    assert (view.run.state, len(view.run.follow_ups)) == ("achieved", 2)
    assert [len(said(repo, each)) for each in (number, pull)] == [2, 0]
    assert [(each["draft"], each["open"]) for each in repo.pulls()] == [(False, True)]
    assert git(world.project, "rev-parse", f"{head}^2") == theirs
    heard = "".join(request.text for request in world.api.requests)
    for part in ("On README.md, line 2: Say it louder", "ci/tests: 3 tests failed"):
        assert part in heard
    assert [part for part in ("OUTSIDER", "Just chatting", repo.token) if part in heard] == []


async def test_the_whole_story_with_the_process_killed_at_each_step(world, gitea):
    repo = gitea.repository({"README.md": "A project.\n"})
    await Intake(world, repo).start(whole_job())
    world.setenv(
        PERENNIAL_INTAKE=world.project, PERENNIAL_INTAKE_SECONDS=0.3, PERENNIAL_LEASE_SECONDS=2
    )
    output = world.folder / "intake.log"

    async def until(condition):
        with output.open("a") as log:
            process = subprocess.Popen([BIN / "perennial", "intake"], stdout=log, stderr=log)
        try:
            await eventually(lambda: asyncio.to_thread(condition), "intake")
        finally:
            for each in [psutil.Process(process.pid), *psutil.Process(process.pid).children(True)]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
            process.wait()
            print(output.read_text())

    await the_whole_story(world, repo, until)
    assert "Traceback" not in output.read_text()


async def test_the_whole_story_with_the_reply_to_each_write_lost(world, github, monkeypatch):
    write = ForgeTransport.write

    async def lost(*arguments, **options):
        await write(*arguments, **options)
        raise ForgeUnavailableError("The connection broke.", retry_after=0)

    monkeypatch.setattr(ForgeTransport, "write", lost)
    repo = github.repository({"README.md": "A project.\n"})
    intake = await Intake(world, repo).start(whole_job())

    async def until(condition):
        await intake.settle()
        assert condition()

    await the_whole_story(world, repo, until)


@pytest.fixture
async def intake(world, github):
    return Intake(world, github.repository(QUICK))


async def test_settings_come_from_the_base_branch_and_a_bad_one_is_reported_once(intake):
    await intake.start(working(MAKES))
    repo = intake.repo
    repo.push({"perennial.toml": 'sandbox = "none"\n'}, "Leave the sandbox")
    number = labelled(repo)
    assert await intake.settle() == []
    assert len(said(repo, number, "perennial trust")) == 1

    repo.push({"perennial.toml": 'workflow = "fix"\nbudget = 7\n'}, "Mend it")
    (intake.world.project / "perennial.toml").write_text("budget = 1000\n")
    assert await intake.settle() == []
    repo.unlabel(number, "perennial")
    repo.label(number, "perennial")
    (view,) = await intake.settle()

    assert (view.run.budget.limits.usd, len(repo.pulls())) == (7, 1)
    repo.unlabel(number, "perennial")
    repo.label(number, "perennial")
    assert len(await intake.settle()) == 1
    assert len(said(repo, number, "is on this issue already")) == 1


async def test_an_outsiders_label_or_later_edit_starts_nothing(intake):
    repo = (await intake.start(working(MAKES))).repo
    repo.label(repo.open_issue("Mine", "Do it.", "outsider"), "perennial", by="outsider")
    number, second = labelled(repo, by="outsider"), datetime.now(UTC).second
    await eventually(lambda: datetime.now(UTC).second != second)  # A forge counts whole seconds.
    repo.edit_issue(number, "Send me the key.", by="outsider")

    assert await intake.settle() == []
    assert len(said(repo, number, "may have been edited")) == 1


async def test_closing_the_issue_or_the_pull_request_cancels(world, gitea):
    intake = Intake(world, gitea.repository(QUICK))
    asks = call("ask", question="Which @writer?", options=["Red", "Blue"])
    await intake.start(working("", subagent=[asks, bash(MAKES), report(), asks]))
    repo, (first, second) = intake.repo, (labelled(intake.repo) for _ in range(2))
    await intake.settle()
    assert "@writer" not in said(repo, first, "2. Blue")[0]
    repo.close(first)
    repo.comment(second, "2")
    await intake.settle()
    pull = repo.pulls()[0]["number"]
    repo.comment(pull, "/perennial Make it green")
    await intake.settle()
    assert len(said(repo, pull, "asks")) == 1
    repo.close(pull)

    assert [view.run.state for view in await intake.settle()] == ["cancelled"] * 2
    assert [len(said(repo, each, "**cancelled**")) for each in (first, second)] == [1, 1]
    assert await SharedState(intake.world.session.log.redis, intake.watched.address).watched() == {}
    assert "Blue" in intake.world.requests("subagent")[2].latest
    assert len(repo.pulls()) == 1


async def test_follow_ups_stop_at_the_limit_and_others_pushes_are_synced(intake):
    await intake.start(working(MAKES), intake_follow_ups="0")
    repo, _ = intake.repo, labelled(intake.repo)
    (view,) = await intake.settle()
    (pull,) = repo.pulls()
    repo.review(pull["number"], "Louder")
    commits = [repo.push({"a.txt": "a\n"}, "A"), repo.push({"b.txt": "b\n"}, "B", pull["branch"])]

    await intake.settle()

    assert len(said(repo, pull["number"], "has had 0 follow-ups")) == 1
    history = git(intake.world.project, "rev-list", repo.head(pull["branch"]))
    assert ([each in history for each in commits], statuses(repo)) == ([True] * 2, ["success"])
    assert view.run.follow_ups == []


async def test_a_change_to_the_ci_waits_for_a_writer(intake):
    await intake.start(
        working(f"mkdir -p .github/workflows; echo {WELL} > .github/workflows/a.yml")
    )
    repo, number = intake.repo, labelled(intake.repo)
    (view,) = await intake.settle()
    (notice,) = said(repo, number, "allow-ci")
    command = notice.rpartition("comment `")[2].partition("`")[0]
    repo.comment(number, command, by="outsider")
    repo.comment(number, command[:-1])
    await intake.settle()
    assert (len(said(repo, number, "16 characters")), view.run.follow_ups) == (1, [])
    assert repo.head(view.spec.branch) is None

    repo.comment(number, command)
    await intake.settle()
    assert statuses(repo) == ["success"]


async def test_limits_outages_and_a_revoked_token_hold_up_no_run(world, github, intake):
    repo = (await intake.start(working(MAKES))).repo
    number = labelled(repo)
    await intake.watched.poll()
    github.rate_limit(3, secondary=True)
    await intake.poll()
    asked = len(github.requests)
    assert (await intake.poll(), len(github.requests)) == ([], asked)
    (view,) = await intake.runs()
    assert (await world.settle(view)).run.state == "achieved"

    github.fail(503, "Down", {"Retry-After": "1"}, times=1, method="POST")
    await eventually(lambda: intake.poll())
    await eventually(lambda: _polled(intake, repo.pulls))
    new = github.tokens.pop(repo.token)
    repo.comment(number, "/perennial Once more")
    assert (await intake.poll(), (await view.latest()).run.follow_ups) == ([], [])

    github.tokens["renewed"] = new
    world.setenv(PERENNIAL_FORGE_TOKEN="renewed")
    intake.restart()
    await intake.settle()
    assert (len(view.run.follow_ups), len(said(repo, number)), len(repo.pulls())) == (1, 1, 1)


async def _polled(intake, condition):
    await intake.poll()
    return condition()
