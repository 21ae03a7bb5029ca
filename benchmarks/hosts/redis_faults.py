"""What can happen to a `SentinelSet`. Each function blocks until the replica is in step again."""

import shutil
import signal
import time

from tests.support.machine import wait_for

_BASE = "appendonly.aof.1.base.rdb"


def fail_over_to_a_lagging_replica(redis, lag):
    """Kill the primary with `lag` seconds of writes that only it has.

    On one machine a replica is otherwise never behind, and waiting for it would prove nothing.
    """
    redis.wait_until_ready()
    old, new = redis.primary, redis.replica
    new.process.send_signal(signal.SIGSTOP)
    old.client.client_kill_filter(_type="replica")
    time.sleep(lag)
    old.kill()
    new.process.send_signal(signal.SIGCONT)
    wait_for(lambda: redis.primary is new, "the fail-over")
    redis.rejoin(old)


def back_up(redis):
    primary = redis.primary
    primary.client.save()
    return (primary.folder / "dump.rdb").read_bytes()


def restore(redis, dump):
    """Put a dump back as docs/operations.md says. Return the time at which Redis had stopped."""
    servers = [redis.primary, redis.replica]
    for server in servers:
        server.kill()
    stopped = time.time()
    for server in servers:
        shutil.rmtree(folder := server.folder / "appendonlydir")
        folder.mkdir()
        (folder / _BASE).write_bytes(dump)
        (folder / "appendonly.aof.manifest").write_text(f"file {_BASE} seq 1 type b\n")
        server.start()
    redis.wait_until_ready()
    return stopped
