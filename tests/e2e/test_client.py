"""`import perennial`, against the real command."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import perennial
from ops.testing import call
from tests.support.machine import PATIENCE
from tests.support.scripts import play, report, write
from tests.support.shell import BIN

ASKING = play(subagent=[call("ask", question="Which?", options=["x"]), write("a"), report("Made.")])
PROGRAM = """
import events, ops, perennial

run = perennial.Client().start("@home", check=["test -f a"], no_clarify=True, solo=True)
question = run.result().question
run.answer("-")
types = [event.type for event in run.follow()]
status = run.result()
only_news = "answered" in types and "asked" not in types
print(events.OWNER, ops.OWNER, question.text, only_news, status.state, status.result)
"""


async def staffed(world):
    world.serve(ASKING)
    for kind in ("coordinator", "worker", "judge"):
        await world.spawn(kind)


def own_packages(folder):
    for name in ("events", "ops"):
        (folder / name).mkdir(parents=True)
        (folder / name / "__init__.py").write_text("OWNER = 'mine'\n")
    return folder


def test_a_program_with_its_own_events_and_ops_drives_a_run(shell):
    shell.serve(ASKING)
    app = own_packages(shell.folder / "app")
    (app / "main.py").write_text(PROGRAM)

    program = shell.spawn(
        "python", app / "main.py", env=shell.env | {"PYTHONPATH": str(app)}, stdout=subprocess.PIPE
    )

    assert program.stdout.read() == "mine mine Which? True achieved Made.\n"
    assert "<task>\n@home\n" in shell.api.requests[0].opening
    assert shell.api.requests[1].latest == "The person answers: -"


def test_a_copy_of_the_package_drives_the_command_on_the_path(shell):
    app = own_packages(shell.folder / "app")
    shutil.copytree(Path(perennial.__file__).parent, app / "perennial")

    done = subprocess.run(
        [sys.executable, "-S", "-c", "import perennial; perennial.Client().attach('last')"],
        cwd=app,
        env=shell.env | {"PYTHONPATH": str(app)},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )

    assert "UsageError: There is no run yet." in done.stderr


async def test_the_async_client_steers_follows_and_cancels(world):
    await staffed(world)
    client = perennial.AsyncClient(world.project, executable=BIN / "perennial")

    run = await client.start("--help", check=["test -f a"], no_clarify=True, solo=True, budget=5)
    events = [event async for event in run.follow()]
    waiting = await (await client.attach(run.id[:4])).say("--json")
    cancelled = await run.cancel()

    assert (events[0].data["title"], events[1].data) == ("--help", {"usd": 5.0})
    assert [event.position for event in events] == list(range(1, len(events) + 1))
    assert (waiting.state, waiting.question.options) == ("waiting", ["x"])
    assert waiting.usage.cost_usd > 0 and waiting.agents[0].turns == 1
    assert (cancelled.state, cancelled.succeeded) == ("cancelled", False)
    with pytest.raises(perennial.UsageError, match=r"^Run \w+ has no such open question\."):
        await run.answer("x")


async def test_the_client_stops_at_the_plan_waits_out_a_question_and_applies_the_work(world):
    await staffed(world)
    client = perennial.AsyncClient(world.project, executable=BIN / "perennial")
    options = {"no_clarify": True, "solo": True, "plan_only": True, "ask_timeout": 0.001}

    run = await client.start("Make a", check=["test -f a"], **options)
    planned = await run.result()
    await run.resume()

    assert (planned.state, [each.state for each in planned.milestones]) == ("paused", ["pending"])
    assert (await run.result()).state == "achieved"
    assert await run.apply(last_good=True) == {"a": "added"}


def test_a_missing_command_is_a_usage_error(tmp_path):
    with pytest.raises(perennial.UsageError, match="Cannot run perennial"):
        perennial.Client(executable=tmp_path / "absent").attach("last")


async def test_doctor_returns_a_problem_as_a_finding(world):
    blocking = perennial.Client(world.project).doctor(check=["true"])
    awaited = await perennial.AsyncClient(world.project).doctor(check=["no-such-tool"])

    assert (blocking[-1].subject, blocking[-1].level, awaited[-1].level) == (
        "check",
        "ok",
        "problem",
    )
