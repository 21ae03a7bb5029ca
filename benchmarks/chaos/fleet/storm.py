"""Keeps runs going while hosts, Redis and the store fail, then audits every run."""

import asyncio
import random
import shutil
from collections import Counter
from functools import partial

from benchmarks.chaos.fleet import audit, receipts, workload
from benchmarks.chaos.fleet.faults import LEASE, Faults
from benchmarks.chaos.fleet.person import person_at
from benchmarks.chaos.fleet.preparing import prepare
from benchmarks.chaos.storm import Outcome, count_takeovers
from benchmarks.hosts.cluster import Cluster
from events import vocabulary as v
from events.store.log import to_lines

HOSTS, RUNS, API_FAULT_RATE, PATIENCE = 3, 6, 0.08, 120
SETTINGS = f"""
lease_seconds = {LEASE}
drain_seconds = 3
rounds = 1
[models."claude-opus-5-5"]
silence_seconds = 3
"""
DIED, HUNG = "processes that died by themselves", "drains that hung"
REFUSED = "requests that the API refused"
HARMS = (*audit.HARMS, receipts.LOST, DIED, HUNG, REFUSED)

# Each card has a name, what it strikes, and the fault. They are dealt as in the other storm.
DECK = [
    ("fail-over", "redis", Faults.fail_over),
    ("restore", "redis", Faults.restore),
    ("store outage", "store", Faults.store_outage),
    *[("host destroyed", "host", Faults.destroy)] * 2,
    *[("power cut", "host", Faults.power_cut)] * 4,
    *[("host frozen", "host", Faults.freeze)] * 2,
    *[("partition", "host", Faults.partition)] * 2,
    *[
        (f"{fault.__name__} {kind}", "host", partial(fault, kind=kind))
        for fault in (Faults.kill, Faults.drain)
        for kind in ("worker", "worker", "coordinator", "judge")
    ],
]


class Storm:
    """Faults overlap, but no two strike the same thing at once."""

    def __init__(self, cluster, seed, is_trusting):
        self.counts, self.deaths = Counter(), 0
        self._cluster, self._chance, self._struck = cluster, random.Random(seed), set()
        self.faults = Faults(cluster, self._chance, partial(prepare, is_trusting))

    async def rage(self, faults):
        async with asyncio.TaskGroup() as lasting:
            deck = []
            while self.counts.total() < faults:
                deck = deck or self._chance.sample(DECK, len(DECK))
                name, kind, fault = deck.pop()
                await asyncio.sleep(self._chance.uniform(0.2, 1.4))
                victim = await self._victim(kind)
                self.replace_the_dead()
                self._struck.add(victim)
                self.counts[name] += 1
                lasting.create_task(self._strike(name, fault, victim))

    def replace_the_dead(self):
        for host in set(self._cluster.hosts) - self._struck:
            for process in [each for each in host.processes if not each.is_alive()]:
                print(f"A {process.name} on {host.name} exited with {process.exitcode}.")
                self.deaths += 1
                host.kill(process)
                self.faults.staff(host, [process.name])

    async def _victim(self, kind):
        cluster = self._cluster
        things = {"host": cluster.hosts, "redis": [cluster.redis], "store": [cluster.store]}[kind]
        while not (spared := [each for each in things if each not in self._struck]):
            await asyncio.sleep(0.05)
        return self._chance.choice(spared)

    async def _strike(self, name, fault, victim):
        name += f" on {victim.name}" if victim in self._cluster.hosts else ""
        self._cluster.log(f"Began: {name}")
        await fault(self.faults, victim)
        self._cluster.log(f"Ended: {name}")
        self._struck.remove(victim)


async def weather(seed, faults, *, is_trusting=False, replicas=1, keep=None):
    """`keep` is a folder for the hosts' log, and for the events of each run that was harmed."""
    model = workload.Model(seed, API_FAULT_RATE)
    with Cluster(model, SETTINGS) as cluster:
        cluster.environment["PERENNIAL_STORE_URL"] = cluster.store_url
        cluster.environment["PERENNIAL_REDIS_REPLICAS"] = str(replicas)
        storm = Storm(cluster, seed, is_trusting)
        for _ in range(HOSTS):
            storm.faults.staff(cluster.add_host())
        try:
            async with person_at(cluster) as person:
                raging = asyncio.create_task(storm.rage(faults))
                await asyncio.gather(raging, person.keep_busy(RUNS, raging))
                model.fault_rate = 0
                await person.settle(PATIENCE)
                storm.replace_the_dead()
                outcome = await _audit_all(cluster, person, storm.faults.restores, keep)
        finally:
            if keep:
                shutil.copy(cluster.log_file, keep)
    outcome.faults += storm.counts + model.faults
    refused = len(cluster.api.rejections)
    outcome.harm += {DIED: storm.deaths, HUNG: storm.faults.hung_drains, REFUSED: refused}
    return outcome


async def _audit_all(cluster, person, restores, keep):
    given = receipts.read_receipts(cluster.log_file.read_text())  # Before the logs, which may grow.
    harm, happened, logs = Counter(), Counter({"acknowledged events": len(given)}), {}
    for view in await person.views():
        entries = logs[view.run.id] = await view.log.read(view.run.id)
        if found := audit.audit(entries, view.blobs, person.branch_of(view)):
            print(f"Run {view.run.id}: {dict(found)}; {view.run.paused or view.run.ended}")
            if keep:
                (keep / f"{view.run.id}.jsonl").write_bytes(to_lines(entries))
        harm += found
        happened += _happened(view, entries)
    happened += receipts.missing(given, logs, restores)
    happened["runs undone by a restore"] = len({each.run for each in given} - logs.keys())
    harm[receipts.LOST] = happened.pop(receipts.LOST, 0)
    turns = sum(isinstance(each.event, v.Replied) for log in logs.values() for each in log)
    takeovers = sum(map(count_takeovers, logs.values()))
    return Outcome(Counter(), harm, happened, len(logs), turns, takeovers)


def _happened(view, entries):
    ledgers = audit.ledgers(entries, view.blobs)
    return {
        f"runs {view.run.state.replace('_', ' ')}": 1,
        "workspaces rebuilt": sum(isinstance(each.event, v.FilesLost) for each in entries),
        "effects made": sum(len(each.effects) for each in ledgers),
        "effects that the model was told are gone": sum(each.told_gone for each in ledgers),
    }
