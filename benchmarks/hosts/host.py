"""A host with its own user, processes, network and disk, and what can happen to it."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.harness import serve_as
from benchmarks.hosts.disk import Disk
from benchmarks.hosts.isolation import programs_for_hosts
from benchmarks.hosts.namespaces import DISK, Namespaces
from benchmarks.hosts.network import SERVICES, Link
from benchmarks.hosts.processes import HostProcess, Login
from benchmarks.hosts.tools import run
from tests.support.machine import wait_for

HOME, PERENNIAL_HOME = DISK / "user", DISK / "perennial"  # As the host sees them.
_FIRST_UID = 20_000
_AWAKE = (psutil.STATUS_RUNNING, psutil.STATUS_SLEEPING)


class Host:
    """`Cluster.add_host` makes one. Its methods block, most for some tens of milliseconds."""

    def __init__(self, number, folder, environment, log_file, disk_megabytes):
        self.name, self.uid, self.processes = f"host-{number}", _FIRST_UID + number, []
        folders = [Path(path).parent for path in (sys.executable, *programs_for_hosts().values())]
        self.environment = environment | {
            "PATH": os.pathsep.join(dict.fromkeys(map(str, [*folders, "/usr/bin", "/bin"]))),
            "LANG": "C.UTF-8",
            "HOME": str(HOME),
            "USER": self.name,
            "PERENNIAL_HOME": str(PERENNIAL_HOME),
        }
        self._folder, self._log_file = folder / self.name, log_file
        self._folder.mkdir()
        self.disk, self.link = Disk(self._folder, disk_megabytes, self.uid), Link(number)
        self._namespaces, self._frozen = None, set()

    def install(self, settings):
        """Boot for the first time, and give the user a home with `settings`, which is TOML."""
        self._boot()
        self.call(_make_home, settings, cwd=DISK)
        run("sync", "--file-system", self.disk.root)

    def spawn(self, kind, environment=None, *, cwd=HOME, prepare=None):
        """Start `perennial KIND`, with more variables if given. `prepare` runs in it first."""
        process = HostProcess(kind, self._login(cwd, environment), serve_as, kind, prepare)
        self.processes.append(process)
        return process

    def call(self, function, *arguments, cwd=HOME):
        """Call a function in a new process inside. It must not be from `__main__`."""
        return HostProcess(function.__name__, self._login(cwd), function, *arguments).result()

    def run(self, *command, cwd=HOME):
        """Run a program inside, and return its `CompletedProcess`."""
        return self.call(_run, command, cwd=cwd)

    def kill(self, process):
        process.kill()
        process.join()
        self.processes.remove(process)

    def freeze(self):
        """Stop every process, also the sandboxes and agents' commands."""
        wait_for(self._stop_the_awake, f"{self.name} to freeze")

    def thaw(self):
        while self._frozen:
            with suppress(psutil.NoSuchProcess):
                self._frozen.pop().resume()

    def partition(self, *services):
        """Drop all packets to and from these of `network.SERVICES`, or by default all of them."""
        self.link.partition(services or SERVICES)

    def heal(self):
        self.link.heal()

    def power_cut(self):
        """Lose every process, /tmp and whatever was not synced. Then boot, and run nothing."""
        self._lose_power()
        self._boot()

    def destroy(self):
        self._lose_power()
        self.heal()
        shutil.rmtree(self._folder)

    def all_processes(self):
        """Every `psutil.Process` of the host's user."""
        found = psutil.process_iter(["uids"])
        return [each for each in found if each.info["uids"] and each.info["uids"].real == self.uid]

    def _boot(self):
        self.disk.mount()
        self._namespaces = Namespaces(self.name, self.disk.root)
        self.link.plug(self._namespaces.pid)

    def _lose_power(self):
        if self._namespaces:
            # In this order no process sees an error, and no server sees a connection close.
            self.freeze()
            self.link.unplug()
            self.disk.lose_power()
            self._namespaces.close()
        self._namespaces, self._frozen = None, set()
        while self.processes:
            self.processes.pop().join()
        self.disk.unmount()

    def _stop_the_awake(self):
        """Return whether there were none: until it stops, a process can start another."""
        is_still = True
        for process in self.all_processes():
            with suppress(psutil.NoSuchProcess):
                status = process.status()
                is_new = process not in self._frozen and status != psutil.STATUS_STOPPED
                if is_new or status in _AWAKE:
                    process.suspend()
                    self._frozen.add(process)
                    is_still = False
        return is_still

    def _login(self, cwd, environment=None):
        environment = self.environment | (environment or {})
        return Login(self._namespaces.pid, self.uid, cwd, environment, self._log_file)


def _make_home(settings):
    path = HOME / ".config" / "perennial" / "config.toml"
    path.parent.mkdir(parents=True)
    path.write_text(settings)


def _run(command):
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
