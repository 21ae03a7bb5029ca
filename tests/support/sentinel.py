"""A real Redis primary with a replica, and a Sentinel that fails over between them."""

import subprocess
from contextlib import ExitStack, suppress

from redis import Redis, RedisError

from ops.stack import programs
from tests.support.machine import wait_for
from tests.support.ports import LOOPBACK, free_ports, listens

NAME, PASSWORD = "perennial", "redis-password"

_SERVER = f"""
masterauth {PASSWORD}
appendonly yes
appendfsync always
save ""
repl-diskless-sync-delay 0
"""
# By default Sentinel looks at its servers every 10 s, and takes 8 s to demote an old primary.
# It promotes only a replica heard from within five pings, and asks a cut-off one once a second.
_HURRY = ("info-period", 100, "ping-period", 250, "publish-period", 100)


class Node:
    """One `redis-server` on TCP. Its file keeps its role, so it can be killed and started again."""

    def __init__(self, folder, address, port, password, settings, *options):
        self.folder, self.address, self.port, self._options = folder, address, port, options
        self.client = Redis.from_url(
            f"redis://:{password}@{address}:{port}", protocol=2, decode_responses=True
        )
        folder.mkdir(parents=True)
        (folder / "redis.conf").write_text(
            f'bind {address}\nbind-source-addr {address}\nport {port}\nrequirepass "{password}"\n'
            f'protected-mode no\ndir "{folder}"\nlogfile redis.log\n{settings}'
        )

    def start(self):
        command = [programs.find(programs.REDIS), self.folder / "redis.conf", *self._options]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_for(self._is_up, "Redis")

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.client.connection_pool.disconnect()

    def _is_up(self):
        assert self.process.poll() is None, f"Redis exited. See {self.folder}."
        return listens(self.address, self.port)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if hasattr(self, "process"):
            self.kill()


class SentinelSet:
    """`url` is for PERENNIAL_REDIS_URL. A primary that is silent for `down_after` s is replaced.

    `settings` are more lines for the two servers' files.
    """

    def __init__(
        self, folder, address=LOOPBACK, *, down_after=1.0, sentinel_password=PASSWORD, settings=""
    ):
        first, second, third = free_ports(address, 3)
        settings = f"{_SERVER}{settings}\n"
        self.servers = [
            Node(folder / "a", address, first, PASSWORD, settings),
            Node(folder / "b", address, second, PASSWORD, f"{settings}replicaof {address} {first}"),
        ]
        watch = (
            f"sentinel monitor {NAME} {address} {first} 1\n"
            f"sentinel auth-pass {NAME} {PASSWORD}\n"
            f"sentinel down-after-milliseconds {NAME} {round(down_after * 1000)}\n"
            f"sentinel failover-timeout {NAME} 3000\n"
        )
        self.sentinel = Node(
            folder / "sentinel", address, third, sentinel_password, watch, "--sentinel"
        )
        query = "" if sentinel_password == PASSWORD else f"?sentinel_password={sentinel_password}"
        self.url = f"redis+sentinel://:{PASSWORD}@{address}:{third}/{NAME}{query}"

    @property
    def primary(self):
        port = self.sentinel.client.sentinel_master(NAME)["port"]
        return next(server for server in self.servers if server.port == port)

    @property
    def replica(self):
        primary = self.primary
        return next(server for server in self.servers if server is not primary)

    def fail_over(self):
        """Kill the primary, and return it once the replica has its place. `rejoin` takes it."""
        self.wait_until_ready()
        old = self.primary
        old.kill()
        wait_for(lambda: self.primary is not old, "the fail-over")
        return old

    def rejoin(self, server):
        server.start()
        self.wait_until_ready()

    def wait_until_ready(self):
        """Wait until the replica is in step, and Sentinel knows that it could promote it."""

        def is_ready():
            with suppress(RedisError):
                replicas = self.sentinel.client.sentinel_slaves(NAME)
                states = [(each["flags"], each["master-link-status"]) for each in replicas]
                primary = self.primary.client
                primary.publish("ready", "")  # Something to replicate, so that WAIT waits.
                return states == [("slave", "ok")] and primary.wait(1, 100) == 1

        wait_for(is_ready, "the replica")

    def __enter__(self):
        with ExitStack() as exits:
            for node in (*self.servers, self.sentinel):
                exits.enter_context(node).start()
            self.sentinel.client.execute_command("SENTINEL", "DEBUG", *_HURRY)
            self.wait_until_ready()
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *_):
        self._exits.close()
