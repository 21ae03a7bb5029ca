"""The real command and real processes: the embedded stack, and honcho's."""

import asyncio
import json
import os
import re
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import psutil

from events.store.connection import connect
from events.store.home import Home
from events.store.streams import members
from ops.settings import load
from ops.stack import redis_server
from ops.stack.locks import ProcessLocks
from ops.testing import HttpError, Reply, call, thinking
from tests.support.machine import RedisServer, commit_files, eventually, git, is_alive, wait_for
from tests.support.scripts import bash, dispatch, in_turn, play, report, write

RUN = ["run", "Make a", "--no-clarify", "--check", "test -f a"]
MAKES_A = [write("a"), report()]
PROCFILE = Path(__file__).parents[3] / "Procfile"


def children(pid):
    listing = subprocess.run(
        ["ps", "-o", "pid=,args=", "--ppid", str(pid)], capture_output=True, text=True
    )
    return {line.split()[-1]: int(line.split()[0]) for line in listing.stdout.splitlines()}


def wait_until_staffed(shell, workers):
    """Asking `doctor` again and again would take the processor from the stack as it starts."""

    async def wait():
        await eventually(ProcessLocks(Home(shell.home)).socket.exists, "Redis")
        url = redis_server.url_of(load(shell.project, environment=shell.env))
        async with connect(url, retries=20) as redis:

            async def is_staffed():
                kinds = Counter(member.kind for member in await members(redis))
                return kinds >= Counter(coordinator=1, judge=1, worker=workers)

            await eventually(is_staffed, "the processes to join")

    asyncio.run(wait())


def assert_the_demo_went_as_told(events, told):
    def of(kind):
        return [each for each in events if each["type"] == kind]

    workers = [each["worker"] for each in of("claimed") if each["agent"] == "sub-1"]
    killed = re.search(r"SIGKILL to process (\d+)", told)[1]
    assert f"-{killed}-" in workers[0] and f"-{killed}-" not in workers[-1]
    writes = [each["about"] for each in of("tool_started") if each["tool"] == "write"]
    assert sorted(writes) == ["reading.py", "slug.py"] and not of("files_lost")
    (regressed,) = of("regressed")
    blamed = [each["title"] for each in of("merged") if each["commit"] == regressed["commit"]]
    assert blamed == ["Add reading time"]
    found = [each["result"] for each in of("found") if each["criterion"] == "c2"]
    assert (found[0], set(found[1:-1]), found[-1]) == ("pass", {"unverifiable"}, "pass")
    explained = re.findall(r"^>> \d\. A (\w+)", told, re.MULTILINE)
    assert explained == ["worker", "regression", "cheat", "worker", "regression", "test"]


def test_the_demo_needs_no_key_even_beside_packages_named_like_ours(shell):
    commit_files(
        shell.project, {f"{name}/__init__.py": "raise SystemExit(9)" for name in ("ops", "events")}
    )

    done = shell.perennial("demo", "--json")

    shown = json.loads(done.stdout)
    assert (done.returncode, shown["state"]) == (0, "achieved") and "scripted" in done.stderr
    assert {agent["role"] for agent in shown["agents"]} == {
        "clarifier",
        "planner",
        "lead",
        "subagent",
        "judge",
    }
    assert shown["usage"]["cost_usd"] > 0 and shown["question"] is None
    assert git(shown["workspace"], "rev-parse", shown["branch"]) == shown["commit"]
    assert [run["id"] for run in shell.json("list")] == [shown["id"]]
    events = [
        json.loads(line) for line in shell.perennial("log", "last", "--json").stdout.splitlines()
    ]
    assert (events[0]["type"], events[-1]["type"]) == ("run_started", "run_ended")
    assert_the_demo_went_as_told(events, done.stderr)
    patch = shell.perennial("diff", shown["id"][:4]).stdout
    assert "test_textkit.py" not in patch and "words.py" not in patch and not shown["findings"]
    assert "+def reading_minutes" in patch and shell.json("diff", "last") == {"diff": patch}
    assert "reading.py" in shell.perennial("apply", "last").stdout
    assert (Path(shown["workspace"]) / "reading.py").exists()
    assert "**achieved**" in shell.perennial("report", "last").stdout
    assert "? c1" in shell.perennial("watch", "last", PYTHONIOENCODING="latin-1").stdout
    assert "no run 'zzz'" in shell.perennial("status", "zzz").stderr


def test_ctrl_c_cancels_the_demo_since_its_model_ends_with_it(shell):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    demo = shell.spawn("perennial", "demo", "--json", **pipes)
    assert any("clarifier started" in line for line in demo.stderr)

    demo.send_signal(signal.SIGINT)

    output, told = demo.communicate()
    assert (demo.returncode, json.loads(output)["state"]) == (130, "cancelled")
    assert "perennial resume" not in told


def test_the_embedded_stack_restarts_what_dies_and_goes_away_when_idle(shell):
    stalled = Reply(bash("true"), fault="stall")
    shell.serve(play(subagent=[in_turn(stalled, write("a")), report()]))
    shell.env |= {"PERENNIAL_IDLE_SECONDS": "2", "PERENNIAL_LEASE_SECONDS": "1"}
    shell.env["PERENNIAL_FORGE_TOKEN"] = "not-for-the-stack"
    running = shell.spawn(
        "perennial", *RUN, "--solo", stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    wait_for(lambda: shell.api.requests)
    locks = ProcessLocks(Home(shell.home))
    services = children(locks.services.holder()[0])
    assert "PERENNIAL_FORGE_TOKEN" not in psutil.Process(services["worker"]).environ()

    for pid in (services["worker"], services["coordinator"], locks.redis.holder()[0]):
        os.kill(pid, signal.SIGKILL)

    output, progress = running.communicate()
    assert running.returncode == 0 and "achieved" in output and "subagent write a" in progress
    assert "\x1b" not in output + progress
    assert shell.api.requests[0].raw == shell.api.requests[1].raw
    wait_for(lambda: not any(lock.holder() for lock in (locks.services, locks.store, locks.redis)))
    assert not is_alive(services["judge"])


def test_the_embedded_stack_stays_up_for_a_retry_that_comes_after_its_idle_time(shell):
    tries = shell.folder / "tries"
    shell.serve(play(subagent=MAKES_A))
    shell.env["PERENNIAL_IDLE_SECONDS"] = "2"
    shell.env["PERENNIAL_NOTIFY_COMMAND"] = f"echo >> {tries}; test $(wc -l < {tries}) = 3"

    assert shell.json(*RUN, "--solo")["state"] == "achieved"

    locks = ProcessLocks(Home(shell.home))
    wait_for(lambda: not (locks.services.holder() or locks.redis.holder()))
    assert tries.read_text() == "\n" * 3


def test_ctrl_c_pauses_and_after_a_reboot_resume_is_all_it_takes(shell):
    shell.serve(play(subagent=[in_turn(Reply(bash("true"), fault="stall"), write("a")), report()]))
    running = shell.spawn(
        "perennial", *RUN, "--solo", stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    wait_for(lambda: shell.api.requests)

    running.send_signal(signal.SIGINT)

    output, _ = running.communicate()
    assert running.returncode == 130 and "perennial resume" in output
    locks = ProcessLocks(Home(shell.home))
    supervisors = [lock.holder()[0] for lock in (locks.services, locks.store)]
    for pid in [
        *supervisors,
        *(child for each in supervisors for child in children(each).values()),
    ]:
        os.kill(pid, signal.SIGKILL)
    assert shell.json("status", "last")["state"] == "paused"
    assert shell.json("resume", "last", PERENNIAL_LEASE_SECONDS="1")["state"] == "achieved"


def test_another_key_restarts_an_idle_stack_and_is_refused_by_a_busy_one(shell):
    shell.serve(play(subagent=[in_turn(Reply(bash("true"), fault="stall"), HttpError(402))]))
    first = shell.json(*RUN, "--solo", "--detach")
    wait_for(lambda: shell.api.requests)
    old_api = shell.api
    shell.serve(play(subagent=MAKES_A), key="another-key")

    refused = shell.perennial(*RUN, "--solo")
    assert refused.returncode == 2 and f"Run {first['id']} is at work" in refused.stderr

    assert shell.perennial("pause", "last").returncode == 0
    assert shell.json(*RUN, "--solo")["state"] == "achieved"
    assert len(old_api.requests) == 1
    assert shell.json("cancel", first["id"])["state"] == "cancelled"
    assert shell.perennial("watch", first["id"]).returncode == 1


def test_honcho_runs_and_scales_the_same_processes(shell):
    maker = [call("ask", question="Sure?"), *MAKES_A]
    shell.serve(play(lead=[dispatch("maker"), report()], maker=maker, Say=["ok"]))
    arguments = ["-f", PROCFILE, "-d", shell.project, "start", "-c", "worker=2"]
    honcho = shell.spawn("honcho", *arguments, stdout=subprocess.DEVNULL)
    locks = ProcessLocks(Home(shell.home))
    wait_for(locks.foreground.holder)
    wait_until_staffed(shell, workers=2)
    assert "1 judge, 2 worker" in shell.perennial("doctor").stdout

    asked = shell.perennial(*RUN)
    assert asked.returncode == 3 and "sub-1 (maker) asks: Sure?" in asked.stdout
    assert "another API key" in shell.perennial(*RUN, ANTHROPIC_API_KEY="other").stderr
    assert shell.perennial("answer", "last", "Yes").returncode == 0
    assert shell.json("watch", "last")["state"] == "achieved"

    assert not locks.services.holder()
    shell.perennial("down")
    assert honcho.wait(30) is not None and not locks.redis.holder()


def test_up_stays_in_the_foreground_until_down(shell):
    up = shell.spawn("perennial", "up", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    locks = ProcessLocks(Home(shell.home))
    wait_for(locks.up.holder)
    wait_until_staffed(shell, workers=1)
    assert "1 judge, 1 worker" in shell.perennial("doctor").stdout

    locks.folder.rename(locks.folder.with_suffix(".cleaned"))  # As if /tmp had been cleaned.
    shutil.rmtree(locks.folder.with_suffix(".cleaned"))
    wait_for(lambda: locks.up.holder() and locks.socket.exists())

    assert "already" in shell.perennial("up").stderr
    assert "is down" in shell.perennial("down").stdout
    assert up.wait(30) == 0


def test_doctor_warns_of_a_redis_that_could_lose_or_evict_data(shell, tmp_path):
    options = ("--appendonly", "no", "--maxmemory-policy", "allkeys-lru")
    with RedisServer(tmp_path / "redis", *options) as redis:
        findings = shell.json("doctor", PERENNIAL_REDIS_URL=redis.url)

    warnings = " ".join(each["text"] for each in findings if each["level"] == "warning")
    assert "appendonly yes" in warnings and "noeviction" in warnings and "no API key" in warnings
    assert "redis-password" not in json.dumps(findings)


def test_a_parked_agent_wakes_elsewhere_and_its_request_extends_the_last(shell, tmp_path):
    shell.serve(play(subagent=[[thinking("Hm."), call("ask", question="Ready?")], *MAKES_A]))
    assert shell.json(*RUN, "--solo", PYTHONHASHSEED="1", TZ="Etc/GMT+12")["state"] == "waiting"
    shell.perennial("down")

    shell.perennial("answer", "last", "Yes", cwd=tmp_path, PYTHONHASHSEED="2", TZ="Etc/GMT-14")

    assert shell.json("watch", "last")["state"] == "achieved"
    first, second = (
        each.raw.replace(b',"cache_control":{"type":"ephemeral"}', b"").partition(b'"tools":')[2]
        for each in shell.api.requests[:2]
    )
    assert second.startswith(first.removesuffix(b"]}"))


def test_a_bwrap_that_lacks_permission_is_found_before_any_request(shell, tmp_path):
    broken = '#!/bin/sh\n[ "$1" = --version ] && echo 0.11 || { echo Permission denied; exit 1; }\n'
    commit_files(tmp_path / "bin", {"bwrap": broken})
    shell.env["PATH"] = f"{tmp_path}/bin:{shell.env['PATH']}"
    shell.serve(play(subagent=MAKES_A))

    insisting = shell.perennial(*RUN, "--solo", PERENNIAL_SANDBOX="bubblewrap")
    assert (
        insisting.returncode == 2 and "--no-sandbox" in insisting.stderr and not shell.api.requests
    )

    done = shell.perennial(*RUN, "--solo")
    assert done.returncode == 0
    assert "did not start: Permission denied" in done.stderr and "Sandbox: Landlock" in done.stderr
