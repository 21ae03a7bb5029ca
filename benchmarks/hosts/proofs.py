"""Each function shows that a host, or one of its faults, is what it claims to be."""

import json
import os
import socket
import time
from pathlib import Path

import psutil

from benchmarks.hosts.host import HOME, PERENNIAL_HOME
from benchmarks.hosts.network import API, REDIS, SERVICES, STORE
from tests.support.machine import commit_files, wait_for
from tests.support.scripts import bash, play, report, write
from tests.support.slow_proxy import SlowProxy

PROJECT = HOME / "project"
KINDS = ("coordinator", "worker", "judge")
# In bubblewrap's sandbox this cannot write to the home, and has a PID namespace of its own.
_IN_SANDBOX = f"touch {HOME}/escaped; readlink /proc/self/ns/pid > namespace"
SCRIPT = play(subagent=[[write("a"), bash(_IN_SANDBOX)], report()])


def hosts_are_separate(cluster, host):
    other = cluster.add_host()
    commit_files(cluster.folder / "project", {"README.md": "The person's.\n"})
    assert other.run("touch", "/tmp/other", HOME / "other").returncode == 0
    hidden = [cluster.folder / "project", other.disk.root, "/tmp/other", HOME / "other"]
    assert all(host.run("test", "-e", path).returncode for path in hidden)
    for look in ("id -u", "hostname", *(f"readlink /proc/self/ns/{n}" for n in ("pid", "net"))):
        seen = {each.run("sh", "-c", look).stdout.strip() for each in (host, other)}
        assert len(seen | {os.popen(look).read().strip()}) == 3, look


def a_run_is_achieved(cluster, host):
    host.call(commit_files, PROJECT, {"README.md": "A project.\n"})
    for kind in KINDS:
        host.spawn(kind, {"PERENNIAL_SANDBOX": "bubblewrap"})
    _achieve(cluster, host)
    assert host.run("test", "-e", HOME / "escaped").returncode


def the_same_processes_work_after_a_fail_over(cluster, host):
    cluster.redis.rejoin(cluster.redis.fail_over())
    _achieve(cluster, host)
    assert all(process.is_alive() for process in host.processes)


def a_killed_process_is_the_only_one(cluster, host):
    victim, *others = host.processes
    host.kill(victim)
    assert victim.exitcode == -9 and all(process.is_alive() for process in others)
    host.spawn(victim.name)


def a_freeze_stops_the_whole_tree(cluster, host):
    host.run("sh", "-c", "setsid -f sh -c 'while :; do echo; sleep 0.01; done' > ticks 2>&1")
    ticks = host.disk.root / HOME.name / "ticks"
    host.freeze()
    size = ticks.stat().st_size
    time.sleep(0.5)
    assert ticks.stat().st_size == size
    assert {psutil.Process(each.pid).status() for each in host.processes} == {"stopped"}
    host.thaw()
    wait_for(lambda: ticks.stat().st_size > size)


def a_partition_cuts_only_what_it_names(cluster, host):
    ports = {API: cluster.api.port, REDIS: cluster.redis.sentinel.port, STORE: cluster.store.port}
    for cut in ([REDIS], [STORE], SERVICES):
        host.partition(*cut)
        assert host.call(_reachable, ports) == set(SERVICES) - set(cut)
        assert cluster.hosts[-1].call(_reachable, ports) == set(SERVICES)
        host.heal()
    assert host.call(_reachable, ports) == set(SERVICES)


def the_proxy_delays_and_counts(cluster, host):
    with SlowProxy(cluster.store, 0.08, STORE) as proxy:
        seconds = host.call(_time_a_put, cluster.store.client(endpoint=proxy.endpoint))
    assert seconds > 0.08 and [each.method for each in proxy.requests] == ["PUT"]


def a_power_cut_loses_only_what_was_not_synced(cluster, host):
    boot_id = ("cat", "/proc/sys/kernel/random/boot_id")
    before = host.run(*boot_id).stdout
    host.call(_write_three_files)
    host.power_cut()
    assert host.call(_read_three_files) == {"synced": "data", "emptied": "", "unsynced": None}
    assert host.run(*boot_id).stdout != before and not host.all_processes()


def a_run_is_achieved_after_the_power_cut(cluster, host):
    project = HOME / "another"  # Nobody synced the first.
    host.call(commit_files, project, {"README.md": "A project.\n"})
    for kind in KINDS:
        host.spawn(kind)
    _achieve(cluster, host, project)


def a_new_host_has_nothing_of_the_destroyed_one(cluster, host):
    new = cluster.replace(host)
    assert not host.all_processes() and not host.disk.root.exists()
    assert new.run("test", "-e", PERENNIAL_HOME).returncode


PROOFS = [
    hosts_are_separate,
    a_run_is_achieved,
    the_same_processes_work_after_a_fail_over,
    a_killed_process_is_the_only_one,
    a_freeze_stops_the_whole_tree,
    a_partition_cuts_only_what_it_names,
    the_proxy_delays_and_counts,
    a_power_cut_loses_only_what_was_not_synced,
    a_run_is_achieved_after_the_power_cut,
    a_new_host_has_nothing_of_the_destroyed_one,
]


def _achieve(cluster, host, project=PROJECT):
    hosts = host.run("readlink", "/proc/self/ns/pid").stdout.strip()
    check = f"test -f a && grep -vF '{hosts}' namespace"
    options = ("--no-clarify", "--solo", "--json", "--check", check)
    done = host.run("timeout", "60", "perennial", "run", "Make a", *options, cwd=project)
    status = json.loads(done.stdout or "{}")
    is_done = status.get("state") == "achieved" and status["published"]
    assert is_done, f"{done.stdout}{done.stderr}{cluster.log_file.read_text()}"


def _reachable(ports):
    def answers(address):
        with socket.socket() as probe:
            probe.settimeout(0.3)
            return probe.connect_ex((address, ports[address])) == 0

    return set(filter(answers, ports))


def _time_a_put(store):
    began = time.monotonic()
    store.put("name", b"data")
    return time.monotonic() - began


def _write_three_files():
    Path("emptied").write_text("data")  # The next sync commits its name, but not its data.
    with Path("synced").open("w") as file:
        file.write("data")
        file.flush()
        os.fsync(file.fileno())
    Path("unsynced").write_text("data")


def _read_three_files():
    paths = map(Path, ("synced", "emptied", "unsynced"))
    return {path.name: path.read_text() if path.exists() else None for path in paths}
