import os

import click

from benchmarks.speed.fleet import crowd, scaling
from benchmarks.speed.startup import demo, idle, start
from benchmarks.speed.steps import steps, storage, tools
from benchmarks.speed.store import store
from benchmarks.speed.systems import SYSTEMS

PARTS = {
    part.__name__: part
    for part in (tools, steps, storage, store, crowd, scaling, start, idle, demo)
}
SIDE_BY_SIDE = {"tools", "steps", "start"}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--only", multiple=True, type=click.Choice(SYSTEMS), help="Compare these systems.")
def main(parts, only):
    """Measure speed against a scripted model.

    Peers are installed with uv under $PEERS, or a temporary folder. $OPENHANDS_PYTHON names the
    Python 3.12 that OpenHands needs, if uv finds none.
    """
    parts, systems = parts or PARTS, [SYSTEMS[name] for name in only or SYSTEMS]
    if SIDE_BY_SIDE.intersection(parts):
        print("; ".join(system.install() for system in systems))
    for name in parts:
        print(f"{name}, from a load average of {os.getloadavg()[0]:.1f}", flush=True)
        for line in PARTS[name](systems):
            print(f"  {line}", flush=True)


if __name__ == "__main__":
    main()
