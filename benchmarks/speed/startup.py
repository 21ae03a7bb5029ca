"""How soon things answer, and what the stack costs while nothing happens."""

import statistics
import time

from benchmarks.speed.api import Lenient
from benchmarks.speed.processes import cpu_seconds, session_of
from benchmarks.speed.systems import SYSTEMS
from events.store.home import Home
from ops.stack.locks import ProcessLocks
from ops.stack.supervisor import PERENNIAL

FILES = {"README.md": "A project.\n"}
ROUNDS = 3
SETTLE_SECONDS, IDLE_SECONDS = 3, 20


def spread(seconds):
    return f"{statistics.median(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})"


def until_first_request(api, system, place):
    arrivals = []

    def script(request):
        arrivals.append(request.received_at)
        return system.finish()

    api.script, began = script, time.perf_counter()
    system.work(place)
    return arrivals[0] - began


def start(systems):
    """From the command to its first model request: in a new home, then again in the same one."""
    times = {system.name: ([], []) for system in systems}
    with Lenient(None, keep_requests=False) as api:
        for _ in range(ROUNDS):
            for system in systems:
                with system.place(api, FILES) as place:
                    for each in times[system.name]:
                        each.append(until_first_request(api, system, place))
    for name, (cold, warm) in times.items():
        yield f"{name}: cold {spread(cold)}, warm {spread(warm)}"


def idle(_):
    perennial = SYSTEMS["perennial"]
    with Lenient(lambda _: perennial.finish()) as api, perennial.place(api, FILES) as place:
        perennial.work(place)
        time.sleep(SETTLE_SECONDS)
        posts = ProcessLocks(Home(place.store))
        stack = [
            pid for post in (posts.store, posts.services) for pid in session_of(post.holder()[0])
        ]
        before = sum(map(cpu_seconds, stack))
        time.sleep(IDLE_SECONDS)
        share = (sum(map(cpu_seconds, stack)) - before) / IDLE_SECONDS
        yield f"idle: {share:.2%} of a core, in {len(stack)} processes"
        for arguments in (["--help"], ["status", "last"]):
            seconds = [_timed(place.run, *PERENNIAL, *arguments) for _ in range(11)]
            yield f"{arguments[0]}: {spread(seconds)}"


def demo(_):
    """All of `perennial demo`, each time in a new home."""
    seconds = []
    with Lenient(None) as api:  # The demo brings its own.
        for _ in range(ROUNDS):
            with SYSTEMS["perennial"].place(api, FILES) as place:
                seconds.append(_timed(place.run, *PERENNIAL, "demo"))
    yield f"demo: {spread(seconds)}"


def _timed(action, *arguments):
    began = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - began
