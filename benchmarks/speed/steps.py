"""One agent reads a 2 KB file at each step: the time that a step adds, and the bytes stored."""

import statistics
from collections import defaultdict
from itertools import product

from benchmarks.speed.api import Lenient
from benchmarks.speed.systems import SYSTEMS

EARLY, LATE = 10, 500
SHORT, ROUNDS = 60, 3
AROUND = 5  # A step's figure is the median of it and of this many on either side.


def file_text(step):
    return f"File {step:04} has this line, in which there are sixty-four characters.\n" * 32


class Reader:
    """Asks for another file each time, because some systems notice a call that is repeated."""

    def __init__(self, system, steps, how="read"):
        self.system, self.steps, self.show = system, steps, getattr(system, how)
        self.gaps = []
        self.last = None

    def __call__(self, request):
        if self.last:
            self.gaps.append(request.received_at - self.last.replied_at)
        self.last = request
        step = len(self.gaps)
        return self.show(f"{step}.txt") if step < self.steps else self.system.finish()

    def milliseconds_at(self, step):
        return 1000 * statistics.median(self.gaps[step - 1 - AROUND : step + AROUND])


def read_files(api, system, steps, how="read"):
    """The script, with its timings, and the bytes that the system stored."""
    api.script = reader = Reader(system, steps, how)
    with system.place(api, {f"{step}.txt": file_text(step) for step in range(steps)}) as place:
        system.work(place)
        paths = [path for folder in system.records(place) for path in folder.rglob("*")]
        stored = sum(path.stat().st_size for path in paths if path.is_file())
    missing = [step for step in range(steps) if b"File %04d" % step not in reader.last.raw]
    assert not missing, f"{system.name} left {len(missing)} files out of its last request"
    return reader, stored


def steps(systems):
    with Lenient(None, keep_requests=False) as api:
        for system in systems:
            reader, stored = read_files(api, system, LATE + AROUND)
            early, late = map(reader.milliseconds_at, (EARLY, LATE))
            yield (
                f"{system.name}: step {EARLY} {early:.1f} ms, step {LATE} {late:.1f} ms, "
                f"{stored / 1e6:.1f} MB stored"
            )


def tools(systems):
    """The same file through the `read` tool and through the shell. The systems take turns."""
    medians = defaultdict(list)
    with Lenient(None, keep_requests=False) as api:
        for _, system, how in product(range(ROUNDS), systems, ("read", "cat")):
            reader, _ = read_files(api, system, SHORT, how)
            medians[system.name, how].append(1000 * statistics.median(reader.gaps))
    for system in systems:
        read, shell = (sorted(medians[system.name, how]) for how in ("read", "cat"))
        yield f"{system.name}: read {_spread(read)}, shell {_spread(shell)}"


def _spread(ordered):
    return f"{statistics.median(ordered):.1f} ms ({ordered[0]:.1f} to {ordered[-1]:.1f})"


def storage(_):
    with Lenient(None, keep_requests=False) as api:
        for count in (125, 250, 500):
            _, stored = read_files(api, SYSTEMS["perennial"], count)
            yield f"{count} steps: {stored / 1e6:.2f} MB, {stored / count:,.0f} bytes a step"
