"""A real S3 store: SeaweedFS with one bucket, which can be killed and started again."""

import subprocess
from http.client import HTTPConnection

from obstore.store import S3Store

from ops.stack import programs
from tests.support.machine import wait_for
from tests.support.ports import LOOPBACK, free_ports, listens
from tests.support.server import ManagedServer

# Not 4.18, which stalls writes for the first 15 seconds after each start.
SEAWEEDFS = programs.Program("seaweedfs", ("weed",), (4, 9), below="4.16")

# Each is a process, in the order in which they start. `weed server` would sleep for two seconds
# between them, and `weed mini` opens its admin ports on every address, whatever it is told.
_PARTS = ("master", "volume", "filer", "s3")


class SeaweedServer(ManagedServer):
    """`url` names the bucket, and `environment` tells an S3 client where it is and who asks."""

    bucket, region = "perennial", "us-east-1"
    access_key, secret_key = "store-access-key", "store-secret-key-for-tests"
    url = f"s3://{bucket}"

    def __init__(self, folder, address=LOOPBACK):
        self.folder, self.address, self.processes = folder, address, []
        ports = iter(free_ports(address, 2 * len(_PARTS)))
        self._http, self._grpc = ({part: next(ports) for part in _PARTS} for _ in range(2))
        self.port = self._http["s3"]
        self.endpoint = f"http://{address}:{self.port}"
        self.environment = {
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_REGION": self.region,
            "AWS_ALLOW_HTTP": "true",
        }

    def client(self, **changes):
        """Always with keys and an endpoint: without them, obstore asks a metadata address."""
        config = {
            "endpoint": self.endpoint,
            "region": self.region,
            "access_key_id": self.access_key,
            "secret_access_key": self.secret_key,
        }
        return S3Store(
            self.bucket,
            config=config | changes,
            client_options={"allow_http": True},
            retry_config={"max_retries": 0},
        )

    def start(self):
        """Start on whatever data the folder holds, and return once it can be read and written."""
        self.folder.mkdir(parents=True, exist_ok=True)
        master, filer = self._peer("master"), self._peer("filer")
        self._launch(
            "master",
            *("-mdir=.", "-peers=none", "-telemetry=false", "-volumeSizeLimitMB=1024"),
            "-heartbeatInterval=1h",  # It has no peers to send them to.
        )
        self._wait_for("master")
        self._launch("volume", "-dir=.", f"-master={master}", "-max=16", "-minFreeSpace=0")
        self._launch("filer", "-defaultStoreDir=.", f"-master={master}", "-localSocket=filer.sock")
        self._wait_for("filer")
        self._ask("filer", "POST", f"/buckets/{self.bucket}/")
        self._launch("s3", f"-filer={filer}", "-port.iceberg=0", "-localSocket=s3.sock")
        self._wait_for("volume")
        self._wait_for("s3")
        volume = f"{self.address}:{self._http['volume']}"
        wait_for(lambda: volume in self._ask("master", "GET", "/dir/status"), "SeaweedFS's volumes")

    def kill(self):
        while self.processes:
            process = self.processes.pop()
            process.kill()
            process.wait()

    def _launch(self, part, *options):
        command = [programs.find(SEAWEEDFS), "-logtostderr", part, f"-ip.bind={self.address}"]
        command += [f"-port={self._http[part]}", f"-port.grpc={self._grpc[part]}", *options]
        if part != "s3":
            command.append(f"-ip={self.address}")
        environment = self.environment | {  # The S3 gateway admits only the keys that it finds.
            "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1",  # Or a first write makes seven volumes.
        }
        with (self.folder / f"{part}.log").open("a") as log:
            self.processes.append(
                subprocess.Popen(command, cwd=self.folder, env=environment, stdout=log, stderr=log)
            )

    def _wait_for(self, part):
        process = self.processes[_PARTS.index(part)]

        def is_up():
            assert process.poll() is None, (self.folder / f"{part}.log").read_text()[-2000:]
            return all(listens(self.address, ports[part]) for ports in (self._http, self._grpc))

        wait_for(is_up, f"SeaweedFS's {part}")

    def _peer(self, part):
        return f"{self.address}:{self._http[part]}.{self._grpc[part]}"

    def _ask(self, part, method, path):
        connection = HTTPConnection(self.address, self._http[part])  # urllib would obey a proxy.
        try:
            connection.request(method, path)
            return connection.getresponse().read().decode()
        finally:
            connection.close()
