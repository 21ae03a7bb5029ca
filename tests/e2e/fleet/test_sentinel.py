"""Clients of a real primary, replica and Sentinel."""

import asyncio
import signal
from contextlib import aclosing

import pytest
from redis import ConnectionPool, Redis
from redis.exceptions import AuthenticationError
from rq.connections import parse_connection

from events.store.connection import OUTAGE, connect, connect_sync
from tests.support.machine import eventually
from tests.support.ports import LOOPBACK, free_ports
from tests.support.sentinel import SentinelSet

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
            servers.sentinel.client.sentinel_set("perennial", "auth-pass", "redis-password")
            servers.sentinel.client.sentinel_set("perennial", "down-after-milliseconds", 60_000)
            assert [await redis.eval(INCREMENT, 1, "n"), sync.incr("n")] == [1, 2]


async def test_a_wrong_password_for_sentinel_is_not_retried_or_shown(servers):
    url = servers.url.replace("another", "hunter2")

    with pytest.raises(AuthenticationError, match="sentinel_password=PASSWORD") as refusal:
        async with connect(url, retries=-1) as redis:
            await redis.ping()
    with pytest.raises(AuthenticationError), connect_sync(url, retries=-1) as sync:
        sync.ping()

    assert "hunter2" not in str(refusal.value)
