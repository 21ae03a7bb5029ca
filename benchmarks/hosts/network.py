"""The bridge between hosts and services, and the firewall that partitions them."""

from pathlib import Path

from benchmarks.hosts.isolation import is_isolated
from benchmarks.hosts.tools import run

# Each service has its own address on the bridge, so that a host can lose one and keep the rest.
API, REDIS, STORE = SERVICES = ("10.99.0.1", "10.99.0.2", "10.99.0.3")
_BRIDGE, _PREFIX = "services", 16

# The stand-in API listens only on loopback, so its address is translated.
_RULES = """
table ip hosts {{
    set cut {{ type ipv4_addr . ipv4_addr; }}
    chain from_hosts {{
        type filter hook prerouting priority raw; ip saddr . ip daddr @cut drop;
    }}
    chain to_hosts {{
        type filter hook postrouting priority srcnat + 1; ip daddr . ip saddr @cut drop;
    }}
    chain api {{
        type nat hook prerouting priority dstnat; ip daddr {api} tcp dport {port} dnat to 127.0.0.1;
    }}
}}
"""


class Bridge:
    def __init__(self, api_port):
        self._rules = _RULES.format(api=API, port=api_port)

    def __enter__(self):
        if not is_isolated():
            raise RuntimeError("This would change the machine's network. Call `isolate` first.")
        _ip(
            "link set lo up",
            f"link add {_BRIDGE} address 02:00:00:00:00:00 up type bridge",
            *(f"address add {address}/{_PREFIX} dev {_BRIDGE}" for address in SERVICES),
        )
        Path(f"/proc/sys/net/ipv4/conf/{_BRIDGE}/route_localnet").write_text("1")
        run("nft", "-f", "-", input=self._rules)
        return self

    def __exit__(self, *_):
        run("nft", "delete table ip hosts")
        _ip(f"link delete {_BRIDGE}")


class Link:
    """One host's connection to the bridge. Hosts cannot reach each other."""

    def __init__(self, number):
        high, low = divmod(256 + number, 256)
        self.address, self._name = f"10.99.{high}.{low}", f"host{number}"
        self._mac = f"02:00:00:00:{high:02x}:{low:02x}"  # Fixed, or a reboot would confuse ARP.
        self._cut = set()

    def plug(self, pid):
        """Connect the network namespace that `pid` is in."""
        _ip(
            f"link add {self._name} type veth peer name eth0 address {self._mac} netns {pid}",
            f"link set {self._name} master {_BRIDGE} up",
            f"link set {self._name} type bridge_slave isolated on",
        )
        _ip(f"address add {self.address}/{_PREFIX} dev eth0", "link set eth0 up", inside=pid)

    def unplug(self):
        if self._name in run("ip", "-brief", "link").replace("@", " ").split():
            _ip(f"link delete {self._name}")

    def partition(self, services):
        for service in services:
            run("nft", f"add element ip hosts cut {{ {self.address} . {service} }}")
            self._cut.add(service)

    def heal(self):
        while self._cut:
            run("nft", f"delete element ip hosts cut {{ {self.address} . {self._cut.pop()} }}")


def _ip(*lines, inside=None):
    enter = ("nsenter", "--net", "--target", inside) if inside else ()
    run(*enter, "ip", "-batch", "-", input="\n".join(lines))
