"""Hosts around a Redis with a replica and Sentinel, a SeaweedFS and the stand-in API."""

import itertools
import tempfile
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.hosts import network
from benchmarks.hosts.host import Host
from ops.testing import StandIn
from tests.support.seaweed import SeaweedServer
from tests.support.sentinel import SentinelSet


class Cluster:
    """Use it in a `with` block, after `isolate`. The benchmark itself is the person's machine.

    Each new host gets `environment`, and `settings`, which is TOML. All log to `log_file`.
    """

    def __init__(self, script, settings="", **sentinel_options):
        self.api, self.hosts = StandIn(script, keep_requests=False), []
        self.settings = f'budget = "none"\n{settings}'
        self._sentinel_options, self._numbers = sentinel_options, itertools.count(1)

    def __enter__(self):
        with ExitStack() as exits:
            enter = exits.enter_context
            self.folder = Path(enter(tempfile.TemporaryDirectory()))
            self.log_file = self.folder / "hosts.log"
            enter(network.Bridge(enter(self.api).port))
            redis = SentinelSet(self.folder / "redis", network.REDIS, **self._sentinel_options)
            self.redis = enter(redis)
            self.store = enter(SeaweedServer(self.folder / "store", network.STORE))
            self.environment = self.store.environment | {
                "PERENNIAL_REDIS_URL": self.redis.url,
                "ANTHROPIC_API_KEY": self.api.key,
                "ANTHROPIC_BASE_URL": f"http://{network.API}:{self.api.port}",
            }
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *_):
        with self._exits:
            for host in self.hosts:
                self._exits.callback(host.destroy)

    @property
    def store_url(self):
        """For PERENNIAL_STORE_URL. It has the keys and the endpoint, so that none is looked for."""
        store = self.store
        login, options = f"{store.access_key}:{store.secret_key}", f"region={store.region}"
        return f"s3://{login}@{store.bucket}?endpoint={store.endpoint}&{options}"

    def log(self, text):
        with self.log_file.open("a") as file:
            print(datetime.now(UTC).isoformat(timespec="milliseconds"), text, file=file)

    def add_host(self, disk_megabytes=2048):
        """Boot a host with an empty disk, and a name, user and address that none has had."""
        number = next(self._numbers)
        host = Host(number, self.folder, self.environment, self.log_file, disk_megabytes)
        self.hosts.append(host)
        host.install(self.settings)
        return host

    def replace(self, host):
        """Destroy a host with its disk, and return a new one."""
        self.hosts.remove(host)
        host.destroy()
        return self.add_host(host.disk.megabytes)
