"""`python -m benchmarks.chaos`. It exits 1 if any harm was done."""

import asyncio

import click

from benchmarks.chaos.audit import HARMS, LATE
from benchmarks.chaos.storm import weather
from benchmarks.chaos.unfenced import remove_fencing


@click.command()
@click.option("--seed", default=1)
@click.option("--process-faults", default=720)
@click.option("--unfenced", is_flag=True, help="Take fencing out, to see the audit fail.")
def main(seed, process_faults, unfenced):
    prepare = remove_fencing if unfenced else None
    outcome = asyncio.run(weather(seed, process_faults, prepare=prepare))
    print(f"{outcome.runs} runs, {outcome.steps:,} model turns, {outcome.takeovers:,} takeovers")
    for name, count in outcome.happened.items():
        print(f"  {name}: {count}")
    print(f"{outcome.faults.total():,} faults:")
    for name, count in sorted(outcome.faults.items()):
        print(f"  {name}: {count}")
    for name in dict.fromkeys([*HARMS, LATE, *outcome.harm]):
        print(f"{name}: {outcome.harm[name]}")
    raise SystemExit(bool(outcome.harm.keys() - {LATE}))


main()
