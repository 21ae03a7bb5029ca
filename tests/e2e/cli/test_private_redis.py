"""The home's own Redis, on a full disk, after a power cut and after a cleaning of /tmp."""

import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import psutil
import pytest
from redis import Redis

from events.errors import InputError
from ops.runs.session import open_session
from ops.settings import load
from ops.stack import append_only, embedded, programs, redis_server
from ops.stack.locks import ProcessLock, ProcessLocks
from tests.support.machine import PATIENCE, eventually, is_alive, wait_for
from tests.support.runs import ENDED, add_run


@pytest.fixture
def config(shell):
    made = load(shell.project, environment=shell.env)
    yield made
    embedded.stop(made)


def connect(config, tell=print):
    embedded.ensure_store(config, tell)
    return Redis.from_url(redis_server.url_of(config), protocol=2)


def servers(config):
    found = []
    for process in psutil.process_iter(["name"]):
        with suppress(psutil.Error):
            if "-server" in process.name() and process.cwd() == str(config.home.root / "redis"):
                found.append(process.pid)
    return found


def last_part(config):
    return max(config.home.root.glob("redis/appendonlydir/*.incr.aof"))


def test_a_torn_last_write_is_cut_off_and_kept_and_deeper_damage_is_refused(config):
    redis = connect(config)
    redis.set("first", 1)
    for _ in range(200):
        redis.incr("count")
    embedded.stop(config)
    path = last_part(config)
    whole = path.read_bytes()

    # With a damaged length, all that follows looks like one unfinished command.
    path.write_bytes(damaged := whole.replace(b"$5\r\nfirst", b"$99999\r\nfirst"))
    with pytest.raises(InputError, match=r"damaged at byte .* back-up.* truncate -s \d+ "):
        connect(config)
    assert path.read_bytes() == damaged

    path.write_bytes(whole + (tail := bytes(300) + b"*3\r\n$3\r\nSET\r\n$6\r\nsecr"))
    told = []
    assert connect(config, told.append).get("count") == b"200"
    (kept,) = path.parent.glob("torn-*")
    assert kept.read_bytes() == tail and len(told) == 1 and str(kept) in told[0]
    append_only.delete_torn_ends(config.home)
    assert not kept.exists()


def test_after_a_cleaning_of_tmp_there_is_one_redis_and_down_stops_it(config):
    locks, lasting = ProcessLocks(config.home), connect(config)
    lasting.set("kept", 1)

    shutil.rmtree(locks.folder)
    assert connect(config).get("kept") == b"1" and len(servers(config)) == 1

    shutil.rmtree(locks.folder)
    wait_for(locks.socket.exists, "the socket to come back without a command")

    supervisor = locks.store.holder()[0]
    os.kill(supervisor, signal.SIGKILL)
    wait_for(lambda: not is_alive(supervisor))
    shutil.rmtree(locks.folder)
    assert connect(config).get("kept") == b"1" and len(servers(config)) == 1

    shutil.rmtree(locks.folder)
    assert embedded.stop(config) and servers(config) == [] and not locks.store.holder()


def test_a_stack_of_the_last_release_is_found_by_its_locks_in_tmp(config):
    locks = ProcessLocks(config.home)
    earlier = ProcessLock(locks.folder / "foreground").take()

    embedded.ensure_store(config)

    assert locks.run_by_person and servers(config) == []
    os.close(earlier)


def test_down_finds_the_holder_and_spares_another_process_with_the_recorded_pid(config):
    lock = ProcessLocks(config.home).services
    descriptor = lock.take()
    with (
        subprocess.Popen(["cat"], stdin=subprocess.PIPE, pass_fds=[descriptor]) as holder,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander,
    ):
        os.close(descriptor)
        lock.write_holder(bystander.pid)

        assert embedded.stop(config)
        assert (holder.wait(), bystander.poll()) == (-signal.SIGTERM, None)


@pytest.mark.parametrize("jump", [-7200, 7200])
def test_the_time_since_a_client_came_ignores_a_jump_of_the_clock(config, monkeypatch, jump):
    locks, wall, steady = ProcessLocks(config.home), time.time(), time.monotonic()
    with locks.startup_lock(entering=True):
        monkeypatch.setattr(time, "monotonic", lambda: steady)
        assert locks.seconds_since_wanted() == 0

    monkeypatch.setattr(time, "time", lambda: wall + jump)
    monkeypatch.setattr(time, "monotonic", lambda: steady + 5)

    assert locks.seconds_since_wanted() == pytest.approx(5)


ON_A_FULL_DISK = """
trap 'perennial down' EXIT
cp -a "$1/." . && rm redis/*.lock stack.log
fill() { cat /dev/zero >> filling 2> /dev/null; }

fill; perennial status last
fill; perennial gc last --purge --force  # What the reserve gave up is eaten too.

kill "$(cut -d ' ' -f 1 redis/store.lock)"; flock redis/store.lock rm redis/reserve
printf torn >> "$(ls redis/*/*.incr.aof | tail -1)"
fill; perennial list || echo "exit $?"
"""


async def test_on_a_full_disk_status_and_gc_work_or_say_at_once_why_not(shell, config):
    async with open_session(config, print) as session:
        await add_run(session.log, "abcd1234", ENDED)
        reserve = config.home.root / "redis" / "reserve"
        await eventually(lambda: reserve.exists() and reserve.stat().st_blocks)
    embedded.stop(config)
    os.truncate(reserve, 300_000)  # As it would be on the small disk.
    copy = shell.home.rename(shell.folder / "copy")
    bwrap = [programs.find(programs.BUBBLEWRAP_WITH_OVERLAYS), "--dev-bind", "/", "/"]
    small_home = ["--size", "16000000", "--tmpfs", shell.home, "--chdir", shell.home]

    done = subprocess.run(
        [*bwrap, *small_home, "sh", "-c", ON_A_FULL_DISK, "sh", copy],
        env=shell.env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=PATIENCE,
    )

    in_order = (
        r"Run abcd1234: cancelled.*No space left on the disk that holds .*abcd1234  purged.*"
        r"Error: Redis cannot start: no space is left on the disk .*exit 2"
    )
    assert re.search(in_order, done.stdout, re.DOTALL), done.stdout
    assert "Waiting for Redis" not in done.stdout and "Traceback" not in done.stdout
