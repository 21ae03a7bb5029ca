"""`python -m benchmarks.chaos`. It exits 1 if any harm was done."""

import asyncio
from pathlib import Path

import click

from benchmarks.chaos import audit, storm
from benchmarks.chaos.fleet import storm as fleet_storm
from benchmarks.chaos.unfenced import remove_fencing
from benchmarks.hosts.isolation import isolate

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.option("--seed", default=1)
@click.option("--process-faults", default=720, help="How many faults, besides the API's.")
@click.option("--unfenced", is_flag=True, help="Take fencing out, to see the audit fail.")
@click.option("--hosts", is_flag=True, help="Use several hosts, and fail them too. Needs root.")
@click.option("--trusting", is_flag=True, help="Let hosts trust any disk, to see the audit fail.")
@click.option("--no-replica-wait", is_flag=True, help="Let a fail-over lose hosts' events.")
@click.option("--keep", type=_FOLDER, help="Save the hosts' log and harmed runs' events here.")
def main(seed, process_faults, unfenced, hosts, trusting, no_replica_wait, keep):
    if unfenced if hosts else trusting or no_replica_wait or keep:
        raise click.UsageError("--unfenced is for one machine, and the last three need --hosts.")
    if hosts:
        isolate()
        options = {"is_trusting": trusting, "replicas": int(not no_replica_wait), "keep": keep}
        outcome = asyncio.run(fleet_storm.weather(seed, process_faults, **options))
    else:
        prepare = remove_fencing if unfenced else None
        outcome = asyncio.run(storm.weather(seed, process_faults, prepare=prepare))
    show(outcome, fleet_storm.HARMS if hosts else (*audit.HARMS, audit.LATE))
    raise SystemExit(bool(outcome.harm.keys() - {audit.LATE}))


def show(outcome, harms):
    print(f"{outcome.runs} runs, {outcome.steps:,} model turns, {outcome.takeovers:,} takeovers")
    for name, count in outcome.happened.items():
        print(f"  {name}: {count}")
    print(f"{outcome.faults.total():,} faults:")
    for name, count in sorted(outcome.faults.items()):
        print(f"  {name}: {count}")
    for name in dict.fromkeys([*harms, *outcome.harm]):
        print(f"{name}: {outcome.harm[name]}")


main()
