"""Where the server listens."""

import errno
import os
import socket
from collections.abc import Callable
from ipaddress import ip_address

from events.errors import InputError

DEFAULT_PORT = 7420


def listen(host: str, port: int | None, tell: Callable[[str], None]) -> socket.socket:
    """Listen on `port`. Without one, use the usual port, or any free one if that is taken."""
    wanted = _usual_port() if port is None else port
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, wanted), family=family)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise InputError(
                f"Cannot listen on {host}, port {wanted}: {error.strerror}. "
                "Give --host an address of this machine, or choose another --port."
            ) from error
        if port is not None:
            raise InputError(f"Port {port} is taken. Choose another with --port.") from error
    tell(f"Port {wanted} is taken, so a free one is used.")
    return socket.create_server((host, 0), family=family)


def is_loopback(listener: socket.socket) -> bool:
    return ip_address(listener.getsockname()[0]).is_loopback


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if ip_address(host).is_unspecified:
        host = "localhost"
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _usual_port() -> int:
    port = os.environ.get("PORT") or str(DEFAULT_PORT)
    if not (port.isdecimal() and int(port) < 2**16):
        raise InputError(f"PORT cannot be {port!r}. Use a number up to 65535, or unset it.")
    return int(port)
