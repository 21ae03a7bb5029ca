"""What can happen to a cluster. Each fault lasts a while, and then puts right what it broke."""

import asyncio
import os
import signal
import time

from benchmarks.chaos.fleet.receipts import Restore
from benchmarks.hosts import redis_faults
from benchmarks.hosts.network import API, REDIS, SERVICES, STORE

LEASE = 2.0
KINDS = ("worker", "coordinator", "judge")
LONGEST_DRAIN = 30.0


class Faults:
    def __init__(self, cluster, chance, prepare):
        self.restores, self.hung_drains = [], 0
        self._cluster, self._chance, self._prepare = cluster, chance, prepare

    def staff(self, host, kinds=KINDS):
        for kind in kinds:
            host.spawn(kind, prepare=self._prepare)

    async def destroy(self, host):
        self.staff(self._cluster.replace(host))

    async def power_cut(self, host):
        host.power_cut()
        await self._lasts(0, 1)  # Back this soon, it often gets its own agents again.
        self.staff(host)

    async def freeze(self, host):
        host.freeze()
        await self._lasts(0.2, 3)
        host.thaw()

    async def partition(self, host):
        host.partition(*self._chance.choice([SERVICES, SERVICES, [REDIS], [STORE], [API]]))
        await self._lasts(0.2, 3)
        host.heal()

    async def kill(self, host, kind):
        host.kill(_process(host, kind))
        self.staff(host, [kind])

    async def drain(self, host, kind):
        process, has_heir = _process(host, kind), self._chance.random() < 0.5
        self.staff(host, [kind] * has_heir)
        os.kill(process.pid, signal.SIGTERM)
        deadline = time.monotonic() + LONGEST_DRAIN
        while process.is_alive() and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        self.hung_drains += process.is_alive()
        host.kill(process)
        self.staff(host, [kind] * (not has_heir))

    async def store_outage(self, store):
        store.kill()
        await self._lasts(0, 2)
        await asyncio.to_thread(store.start)

    async def fail_over(self, redis):
        await asyncio.to_thread(redis_faults.fail_over_to_a_lagging_replica, redis, 0.3)

    async def restore(self, redis):
        copied = time.time()
        dump = await asyncio.to_thread(redis_faults.back_up, redis)
        await self._lasts(0.2, 2.5)
        stopped = await asyncio.to_thread(redis_faults.restore, redis, dump)
        self.restores.append(Restore(copied, stopped))

    async def _lasts(self, fewest_leases, most_leases):
        await asyncio.sleep(self._chance.uniform(fewest_leases, most_leases) * LEASE)


def _process(host, kind):
    return next(each for each in host.processes if each.name == kind)
