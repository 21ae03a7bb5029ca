"""`python -m benchmarks.long_job PATH RANGE --check CMD`. It exits 1 if a target is missed."""

import asyncio
import os
import random
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.long_job import showing
from benchmarks.long_job.plan import make_plan
from benchmarks.long_job.playing import play
from benchmarks.long_job.seeds import Sower
from benchmarks.long_job.upstream import Upstream
from benchmarks.replay import cache
from benchmarks.replay.shell import ReplayError, Shell
from tests.support.machine import clean_environment

_COUNT = click.IntRange(0)


@click.command(context_settings={"show_default": True})
@click.argument("path", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("commits", metavar="RANGE")
@click.option("--check", required=True, metavar="CMD", help="Runs unittest or pytest.")
@click.option("--may-change", multiple=True, metavar="PATH", help="Check configuration it alters.")
@click.option("--milestones", type=click.IntRange(1), default=5)
@click.option("--regressions", type=_COUNT, default=10)
@click.option("--clashes", type=_COUNT, default=2)
@click.option("--flaky", type=click.FloatRange(0, 1), default=0.25, help="How often it fails.")
@click.option("--random-seed", default=0, help="Places the seeds, and decides the flaky test.")
@click.option("--eager", is_flag=True, help="The lead dispatches in the background.")
@click.option("--compare/--no-compare", default=True, help="Run it again with following off.")
@click.option("--cache", "folder", type=Path, default=cache.DEFAULT)
def main(path, commits, folder, **options):
    """Replay a range of a Python project's commits, such as v1.0..v2.0, as one job.

    The suite also runs outside any sandbox, so replay only code that you trust.
    """
    sys.stdout.reconfigure(line_buffering=True)
    kept = cache.Cache(folder)
    (answers := kept.root / "answers").mkdir(exist_ok=True)
    log = kept.logs / f"long-job-{os.getpid()}.log"
    print(f"The log is {log}")
    with log.open("w", errors="backslashreplace") as file, tempfile.TemporaryDirectory() as scratch:
        upstream = Upstream(Shell(clean_environment(Path(scratch)), file), Path(scratch), answers)
        try:
            missed = measure(upstream, upstream.load(path.resolve(), commits), **options)
        except ReplayError as error:
            click.echo(f"Error: {error}", err=True)
            raise SystemExit(2) from None
    print("", *[f"MISSED: {each}" for each in missed] or ["No target is missed."], sep="\n")
    raise SystemExit(bool(missed))


def measure(upstream, pieces, check, may_change, milestones, regressions, clashes, compare, **how):
    plan = make_plan(upstream, pieces, check, milestones, may_change)
    showing.show_plan(plan)
    seeds = Sower(upstream, plan, random.Random(how["random_seed"])).sow(regressions, clashes)

    def run(follow):
        print(f"\nfollowing {'on' if follow else 'off'}")
        played = asyncio.run(play(upstream, plan, seeds, follow=follow, **how))
        of_run = showing.show_run(played, seeds, plan, upstream)
        of_seeds = showing.show_seeds(played, seeds)
        return played, of_run + of_seeds + (showing.show_flaky(played) if how["flaky"] else [])

    on, missed = run(follow=True)
    if compare:  # The targets are not for this run.
        showing.show_overhead(on, run(follow=False)[0], plan)
    return missed


if __name__ == "__main__":
    main()
