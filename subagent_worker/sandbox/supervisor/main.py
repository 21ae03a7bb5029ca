"""Detaches, claims the job whose directory is the working directory, and supervises it."""

import marshal
import os
import sys

from . import processes, records
from .watch import Watch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .order import Order


def main() -> None:
    order: Order = marshal.loads(sys.stdin.buffer.read())  # Fails if the worker died midway.
    if os.fork():
        os._exit(0)
    # A guardian stays behind, to inherit and end the command if the supervisor is killed.
    processes.adopt_orphans()
    if supervisor := os.fork():
        _release_worker()
        os.waitpid(supervisor, 0)
        processes.end_descendants()
    elif _claim():
        _release_worker()
        processes.adopt_orphans()
        Watch(order).run()
    os._exit(0)


def _claim() -> bool:
    pid = os.getpid()
    identity = "\n".join([*processes.whereabouts(), str(pid), processes.birth_of(pid)])
    try:
        records.sync("..")  # A power failure must not forget that the command began.
        return records.create(records.CLAIM, identity.encode())
    except OSError as error:
        os.write(2, str(error.errno).encode())
        return False


def _release_worker() -> None:
    nothing = os.open(os.devnull, os.O_RDWR)
    for standard in (0, 1, 2):
        os.dup2(nothing, standard)
    os.close(nothing)
