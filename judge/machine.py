"""Describes this machine (system, architecture, programs), to match criteria with judges."""

import hashlib
import os
import platform
from collections.abc import Iterable
from contextlib import suppress

from coordinator.needs import normalise
from events.documents import CHECKS_ONLY, Machine


def this_machine(declared: Iterable[str] = (), *, has_model: bool = True) -> Machine:
    """Machines with the same system, architecture and `declared` share a name and a queue."""
    system = normalise(f"os:{platform.system()}")
    architecture = normalise(f"arch:{platform.machine()}")
    extra = sorted({normalise(offer) for offer in declared} - {"person"})
    name = f"{system.removeprefix('os:')}-{architecture.removeprefix('arch:')}"
    if extra:
        name += "-" + hashlib.sha256(" ".join(extra).encode()).hexdigest()[:6]
    offers = {system, architecture, *extra}
    for folder in os.get_exec_path():
        with suppress(OSError), os.scandir(folder) as entries:
            offers.update(f"program:{entry.name}" for entry in entries if entry.name.isascii())
    return Machine(name if has_model else name + CHECKS_ONLY, frozenset(offers))
