"""Sends plain values, and open files with them, over a Unix socket."""

import marshal
import os
import socket
from collections.abc import Sequence
from typing import Any

_HEADER_BYTES = 4
_MOST_FILES = 2


def send(channel: socket.socket, value: Any, files: Sequence[int] = ()) -> None:
    body = marshal.dumps(value)
    message = len(body).to_bytes(_HEADER_BYTES) + body
    sent = socket.send_fds(channel, [message], files) if files else 0
    if sent < len(message):
        channel.sendall(message[sent:])


def receive(channel: socket.socket) -> tuple[Any, list[int]]:
    """Raises `ConnectionError` if the other side has gone."""
    header, files, _, _ = socket.recv_fds(channel, _HEADER_BYTES, _MOST_FILES)
    if len(header) < _HEADER_BYTES:
        raise ConnectionResetError
    for file in files:
        os.set_inheritable(file, False)
    size, body = int.from_bytes(header), bytearray()
    while len(body) < size:
        if not (part := channel.recv(size - len(body))):
            raise ConnectionResetError
        body += part
    return marshal.loads(body), files
