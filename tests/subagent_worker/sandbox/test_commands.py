"""A command runs once, outlives its worker, and ends whole."""

import asyncio
import os
import signal
import subprocess
import sys
from dataclasses import replace

import pytest
from msgspec import structs

from events.store.log import ClaimLost
from subagent_worker.sandbox import CommandOutcome, Limits, ShellCommand, stop_commands
from subagent_worker.sandbox import shell as shell_module
from subagent_worker.sandbox import shell_command as command_module

LIMITS = Limits(seconds=60)
WAIT_FOR_GO = "until [ -e go ]; do sleep 0.01; done"


class Stray:
    """A child in a session of its own, without a parent. It holds a FIFO open while it lives."""

    command = (
        "(setsid sh -c 'echo > alive; exec sleep 600' 7> life &); until [ -s alive ]; do :; done"
    )

    def __init__(self, folder):
        self.has_begun = (folder / "alive").exists
        os.mkfifo(folder / "life")
        self.fifo = os.open(folder / "life", os.O_RDONLY | os.O_NONBLOCK)

    def has_ended(self):
        try:
            return self.has_begun() and os.read(self.fifo, 1) == b""
        except BlockingIOError:
            return False


@pytest.fixture
def stray(world):
    stray = Stray(world.checkout)
    yield stray
    os.close(stray.fifo)


def supervisor_of(started):
    return int((started.directory / "claim").read_text().split("\n")[3])


async def test_output_and_status_are_seen_by_whoever_attaches(world, shell):
    started = await world.start(shell, r"echo out; echo err >&2; cat; printf '\xff'; exit 3")
    outcome = await ShellCommand(started.directory).wait(30)
    assert (outcome.ending, outcome.status) == ("exited", 3)
    assert ShellCommand(started.directory).output() == "out\nerr\n\ufffd"
    assert {
        path.stat().st_mode & 0o077 for path in (started.directory, *started.directory.iterdir())
    } == {0}


async def test_signals_work_as_in_any_shell(world, shell):
    outcome, output = await world.run(shell, "yes | head -1; kill -TERM $$")
    assert (outcome.status, output) == (143, "y\n")


async def test_a_command_may_be_longer_than_an_argument(world, bare_shell):
    output = await world.output(bare_shell, f"wc -c <<'END'\n{'é' * 100_000}\nEND")
    assert int(output) == 200_001


async def test_a_command_with_a_nul_does_not_run_in_part(world, bare_shell):
    outcome, output = await world.run(bare_shell, "touch a\0b")
    assert (outcome.status, "NUL" in output) == (126, True)
    assert list(world.checkout.iterdir()) == []


async def test_modules_in_the_checkout_do_not_reach_the_supervisor(world, bare_shell, monkeypatch):
    for name in ("select.py", "supervisor.py", "ctypes.py"):
        (world.checkout / name).write_text("raise SystemExit")
    monkeypatch.chdir(world.checkout)
    monkeypatch.setenv("PYTHONPATH", str(world.checkout))
    assert await world.output(bare_shell, "echo hello") == "hello\n"


async def test_many_starts_run_a_command_once(world, bare_shell):
    def start():
        return bare_shell.start(world.commands_dir / "one", "echo ran >> count", LIMITS)

    started, *_ = await asyncio.gather(*(start() for _ in range(8)))
    await started.wait(30)
    await start()
    assert (world.checkout / "count").read_text() == "ran\n"


async def test_a_start_that_crashed_before_its_claim_is_made_again(world, bare_shell):
    started = ShellCommand(world.commands_dir / "one")
    started.prepare()
    (started.directory / "claim.0123").write_text("half a dra")
    assert started.outcome() is None
    await bare_shell.start(started.directory, "true", LIMITS)
    assert (await started.wait(30)).status == 0


async def test_a_stop_prevents_a_later_start(world, bare_shell):
    ShellCommand(world.commands_dir / "one").stop()
    started = await bare_shell.start(world.commands_dir / "one", "touch ran", LIMITS)
    assert started.outcome() == CommandOutcome("stopped", None, 0.0)
    assert not started.has_processes()
    assert not (world.checkout / "ran").exists()


async def test_a_cancelled_start_is_found_by_stop_commands(world, bare_shell):
    starting = asyncio.create_task(
        bare_shell.start(world.commands_dir / "a/b", "sleep 600", LIMITS)
    )
    await asyncio.sleep(0)
    starting.cancel()
    await stop_commands(world.commands_dir)
    assert (await ShellCommand(world.commands_dir / "a/b").wait(30)).ending == "stopped"


async def test_a_wait_that_ends_or_is_cancelled_leaves_the_command_running(world, bare_shell):
    started = await world.start(bare_shell, f"printf early; {WAIT_FOR_GO}")
    await world.until(lambda: started.output() == "early")
    assert await started.wait(0.01) is None
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(started.wait(60), 0.01)
    (world.checkout / "go").touch()
    assert (await started.wait(30)).status == 0


async def test_output_is_capped_after_the_workers_process_group_is_killed(world):
    worker = f"""
import asyncio, os, pathlib
from subagent_worker.sandbox import *
here = pathlib.Path({str(world.checkout)!r})
env = {{"PATH": os.defpath}}
shell = Shell(Sandbox("none"), AccessPolicy(), here, env, here.parent / "jobs/w", here)
limits = Limits(60, output_bytes=1 << 20, kept_bytes=1000)
asyncio.run(shell.start(here.parent / "jobs/one", "{WAIT_FOR_GO}; yes", limits))
os.killpg(0, 9)
"""
    died = subprocess.run([sys.executable, "-c", worker], start_new_session=True)
    assert died.returncode == -signal.SIGKILL
    (world.checkout / "go").touch()
    started = ShellCommand(world.commands_dir / "one")
    assert (await started.wait(30)).ending == "too_much_output"
    assert len(started.output()) < 1100


async def test_long_output_keeps_its_head_and_tail(world, bare_shell):
    outcome, output = await world.run(bare_shell, "seq 100000", kept_bytes=20)
    assert outcome.status == 0
    assert output == "1\n2\n3\n4\n5\n\n[588875 bytes left out]\n99\n100000\n"


async def test_no_secret_reaches_the_disk_and_nothing_is_inherited(world, shell, monkeypatch):
    monkeypatch.setenv("WORKER_ONLY", "1")
    shell.env["TOKEN"] = world.secret
    output = await world.output(shell, f"env; echo {world.secret}")
    assert "TOKEN=[masked]" in output
    assert "WORKER_ONLY" not in output
    stored = b"".join(path.read_bytes() for path in world.commands_dir.rglob("*") if path.is_file())
    assert world.secret.encode() not in stored


async def test_a_later_command_can_list_and_kill_what_an_earlier_one_left(world, shell, stray):
    await world.output(shell, stray.command.replace("echo >", "echo $$ >"))
    assert "sleep 600" in await world.output(shell, "ps -ww -o args= -p $(cat alive)")
    assert not stray.has_ended()
    await world.output(shell, "kill $(cat alive)")
    await world.until(stray.has_ended)


async def test_a_time_limit_spares_what_other_commands_left(world, shell, stray):
    await world.output(shell, stray.command)
    outcome, _ = await world.run(shell, "sleep 600", seconds=0.2)
    assert (outcome.ending, stray.has_ended()) == ("timed_out", False)


async def test_a_time_limit_ends_the_whole_tree(world, shell, stray):
    outcome, _ = await world.run(shell, f"trap '' TERM; {stray.command}; sleep 600", seconds=1)
    assert (outcome.ending, outcome.status) == ("timed_out", None)
    assert os.read(stray.fifo, 1) == b""


async def test_a_stop_ends_the_whole_tree_and_no_other_process(world, shell, stray):
    bystander = await world.start(shell, WAIT_FOR_GO)
    started = await world.start(shell, f"{stray.command}; sleep 600")
    await world.until(stray.has_begun)
    ShellCommand(started.directory).stop()
    assert (await started.wait(30)).ending == "stopped"
    assert stray.has_ended()
    (world.checkout / "go").touch()
    assert (await bystander.wait(30)).status == 0


async def test_a_killed_supervisor_takes_the_tree_along(world, shell, stray):
    started = await world.start(shell, f"{stray.command}; sleep 600")
    await world.until(stray.has_begun)
    os.kill(supervisor_of(started), signal.SIGKILL)
    assert (await started.wait(30)).ending == "lost"
    await world.until(stray.has_ended)
    assert (await shell.start(started.directory, "true", LIMITS)).outcome().ending == "lost"


async def test_what_is_left_running_lives_until_the_sandbox_is_stopped(world, shell, stray):
    command = f"{stray.command}; ({WAIT_FOR_GO}; echo later) & exit 4"
    started = await world.start(shell, command)
    assert (await started.wait(30)).status == 4
    (world.checkout / "go").touch()
    await world.until(lambda: started.output() == "later\n")
    assert not stray.has_ended()
    await stop_commands(world.home)
    assert stray.has_ended()
    assert started.outcome().status == 4


async def test_an_idle_sandbox_ends_and_the_next_command_finds_its_files(world, shell, monkeypatch):
    monkeypatch.setattr(shell_module, "IDLE_SECONDS", 0.2)
    await world.output(shell, "echo kept > $TMPDIR/note")
    (first,) = shell.commands_dir.glob("sandbox/*")
    await world.until(lambda: not ShellCommand(first).has_processes())
    assert await world.output(shell, "cat $TMPDIR/note") == "kept\n"


async def test_a_wider_policy_takes_a_new_sandbox(world, sandbox):
    (world.root / "opened").mkdir()
    await world.output(world.shell(sandbox), f"! touch {world.root}/opened/a")
    policy = structs.replace(world.policy, writable=(*world.policy.writable, world.root / "opened"))
    await world.output(world.shell(sandbox, policy=policy), f"touch {world.root}/opened/a")


async def test_a_worker_that_lost_its_claim_starts_nothing(world, bare_shell):
    await world.output(bare_shell, "true")
    with pytest.raises(ClaimLost):
        await world.start(replace(bare_shell, fence=world.root / "renamed"), "touch ran")
    assert list(world.checkout.iterdir()) == []


async def test_what_is_left_running_counts_against_the_limits(world, shell, stray):
    await world.run(shell, f"{stray.command}; for _ in {{1..9}}; do sleep 600 & done", processes=9)
    await world.until(stray.has_ended)


async def test_too_many_processes(world, shell):
    outcome, output = await world.run(
        shell, "for _ in {1..20}; do sleep 600 & done; wait", processes=9
    )
    assert (outcome.status, "more than 9 processes" in output) == (137, True)


async def test_too_much_memory(world, shell):
    hog = "python -c 'import signal; held = b\"x\" * (64 << 20); signal.pause()'"
    outcome, output = await world.run(shell, hog, memory_bytes=32 << 20)
    assert (outcome.status, "more than 32 MiB" in output) == (137, True)


async def test_a_frozen_supervisor_on_this_host_is_not_lost(world, bare_shell, monkeypatch):
    monkeypatch.setattr(command_module, "SILENCE_SECONDS", 0)
    started = await world.start(bare_shell, WAIT_FOR_GO)
    os.kill(supervisor_of(started), signal.SIGSTOP)
    seen = [started.outcome() for _ in range(3)]
    os.kill(supervisor_of(started), signal.SIGCONT)
    assert seen == [None] * 3


def test_another_hosts_supervisor_is_lost_only_once_its_heartbeat_stands_still(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(command_module, "SILENCE_SECONDS", 0)
    (tmp_path / "claim").write_text("elsewhere\nits boot\nits namespace\n1\n1")
    for beat in "123":
        (tmp_path / "heartbeat").write_text(beat)
        assert ShellCommand(tmp_path).outcome() is None
    assert ShellCommand(tmp_path).outcome().ending == "lost"
    assert (tmp_path / "stop").exists()


def test_a_reboot_loses_a_command_at_once(tmp_path):
    machine, _, namespace = command_module.host_identity()
    (tmp_path / "claim").write_text(f"{machine}\nan earlier boot\n{namespace}\n1\n1")
    assert ShellCommand(tmp_path).outcome().ending == "lost"


@pytest.mark.parametrize("torn", ["outcome.json", "output"])
async def test_a_result_that_a_power_cut_has_torn_is_lost_and_not_wrong(world, bare_shell, torn):
    started = await world.start(bare_shell, "echo hello")
    await started.wait(30)
    (started.directory / torn).write_bytes(b"")
    assert started.outcome().ending == "lost"
