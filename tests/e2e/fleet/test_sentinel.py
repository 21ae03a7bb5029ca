"""Clients of a real primary, replica and Sentinel."""

import asyncio
import signal
import subprocess
from contextlib import aclosing

import pytest
from redis import ConnectionPool, Redis
from redis.exceptions import AuthenticationError
from rq.connections import parse_connection

from events import vocabulary as v
from events.store import scripts
from events.store.connection import OUTAGE, connect, connect_sync
from events.store.home import Home
from events.store.log import Log
from tests.support.machine import RedisServer, eventually
from tests.support.ports import LOOPBACK, free_ports
from tests.support.sentinel import Node, SentinelSet

INCREMENT = "return redis.call('INCR', KEYS[1])"


@pytest.fixture
def servers(tmp_path):
    with SentinelSet(tmp_path / "redis", down_after=0.5, sentinel_password="another") as made:
        yield made


async def test_commands_under_way_go_on_at_the_new_primary(servers):
    [closed] = free_ports(LOOPBACK, 1)
    url = servers.url.replace("@", f"@{LOOPBACK}:{closed},").replace("?", "/3?")
    old, new = servers.primary, servers.replica
    async with aclosing(connect(url, retries=-1)) as redis:
        with connect_sync(url, retries=-1) as sync:
            _, connection_class, options = parse_connection(sync)  # As RQ's scheduler does.
            scheduler = Redis.from_pool(ConnectionPool(connection_class, **options))
            assert [await redis.incr("n"), sync.incr("n"), scheduler.incr("n")] == [1, 2, 3]
            reading = asyncio.create_task(redis.xread({"stream": 0}, block=0))
            await eventually(lambda: old.client.info()["blocked_clients"])

            await asyncio.to_thread(servers.fail_over)

            assert [await redis.incr("n"), sync.incr("n"), scheduler.incr("n")] == [4, 5, 6]
            await redis.xadd("stream", {"after": "the fail-over"})
            assert "the fail-over" in str(await reading)
            assert new.client.info("keyspace").keys() == {"db3"}
            scheduler.close()


async def test_a_demoted_primary_is_an_outage_and_is_left(servers):
    async with aclosing(connect(servers.url, retries=0)) as redis:
        with connect_sync(servers.url, retries=0) as sync:
            await redis.ping()
            sync.ping()
            old, new = servers.primary, servers.replica
            # Sentinel would close the connections, as it does when it can reach a server.
            servers.sentinel.process.send_signal(signal.SIGSTOP)
            new.client.replicaof("NO", "ONE")
            old.client.replicaof(new.address, new.port)

            with pytest.raises(OUTAGE, match="read only"):
                await redis.eval(INCREMENT, 1, "n")
            with pytest.raises(OUTAGE, match="read only"):
                sync.pipeline().incr("n").execute()

            servers.sentinel.process.send_signal(signal.SIGCONT)
            servers.sentinel.client.sentinel_remove("perennial")
            with pytest.raises(OUTAGE, match="No Sentinel knows a primary named perennial"):
                await redis.ping()
            servers.sentinel.client.sentinel_monitor("perennial", new.address, new.port, 1)
            assert [await redis.eval(INCREMENT, 1, "n"), sync.incr("n")] == [1, 2]


async def test_idle_connections_leave_a_primary_that_still_takes_writes_but_was_replaced(servers):
    old, new = servers.primary, servers.replica
    async with aclosing(connect(servers.url, retries=1)) as redis:
        await asyncio.gather(*(redis.ping() for _ in range(4)))
        servers.sentinel.client.sentinel_remove("perennial")
        new.client.replicaof("NO", "ONE")
        servers.sentinel.client.sentinel_monitor("perennial", new.address, new.port, 1)

        old.client.config_set("min-replicas-to-write", 2)
        await redis.incr("n")  # One connection is refused, and learns of the new primary.
        old.client.config_set("min-replicas-to-write", 0)
        await asyncio.gather(*(redis.incr("n") for _ in range(4)))

    assert (old.client.get("n"), new.client.get("n")) == (None, "5")


async def test_tls_reaches_both_sentinel_and_the_primary(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    tls = ["--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"]
    primary, plain, port = free_ports(LOOPBACK, 3)
    watch = f"tls-port {port}\nsentinel monitor main {LOOPBACK} {primary} 1"
    url = f"rediss+sentinel://:redis-password@{LOOPBACK}:{port}/main"
    with (
        RedisServer(tmp_path / "a", "--bind", LOOPBACK, "--tls-port", str(primary), *tls),
        Node(tmp_path / "b", LOOPBACK, plain, "redis-password", watch, "--sentinel", *tls) as node,
    ):
        node.start()
        with connect_sync(f"{url}?ssl_ca_certs={certificate}", retries=-1) as sync:
            assert sync.incr("n") == 1
        async with connect(f"{url}?ssl_ca_certs={certificate}", retries=0) as redis:
            assert await redis.incr("n") == 2
        with pytest.raises(OUTAGE, match="certificate verify failed"):
            await connect(url, retries=0).ping()


async def test_a_wrong_password_for_sentinel_is_not_retried_or_shown(servers):
    url = servers.url.replace("another", "hunter2")

    with pytest.raises(AuthenticationError, match="sentinel_password=PASSWORD") as refusal:
        async with connect(url, retries=-1) as redis:
            await redis.ping()
    with pytest.raises(AuthenticationError), connect_sync(url, retries=-1) as sync:
        sync.ping()

    assert "hunter2" not in str(refusal.value)


async def test_an_append_can_wait_for_a_replica(servers, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(scripts, "_REPLICA_WAIT_MILLISECONDS", 50)
    started, replica = v.RunStarted(v.FORMAT, "A task", "spec", "base"), servers.replica
    async with aclosing(connect(servers.url, retries=-1)) as redis:
        log = Log(redis, Home(tmp_path), replicas=1)
        replica.process.send_signal(signal.SIGSTOP)
        appending = asyncio.create_task(log.append("r", [started], seen=0))
        await eventually(lambda: caplog.text.count("0 of 1 have answered") > 1)
        assert not appending.done()

        replica.process.send_signal(signal.SIGCONT)

        assert len(await appending) == replica.client.xlen("perennial:log:r") == 1
