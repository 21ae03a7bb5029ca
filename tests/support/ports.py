"""TCP ports for the servers that tests start."""

import socket
from contextlib import ExitStack

LOOPBACK = "127.0.0.1"


def free_ports(address, count):
    with ExitStack() as held:  # All at once, or the kernel could offer one twice.
        servers = [held.enter_context(socket.create_server((address, 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


def listens(address, port):
    with socket.socket() as probe:
        return probe.connect_ex((address, port)) == 0
