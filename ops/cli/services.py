"""Commands that each run one long-lived process of the stack, as the Procfile does."""

import click

from ops.cli import command
from ops.jobs.process import run_jobs
from ops.runs.cache import keeping_cache
from ops.settings import load
from ops.stack.service import run_coordinator, run_service
from ops.stack.wiring import run_judge, run_worker


@command("perennial coordinator")
def coordinator() -> None:
    """Run a coordinator, which decides what each run does next."""
    run_service("coordinator", load(), keeping_cache(run_coordinator))


@command("perennial worker --slots 200")
@click.option("--slots", metavar="N", help="Agents to run at once: 64.")
def worker(slots: str | None) -> None:
    """Run a worker, which makes agents' model requests and runs their tools."""
    import uvloop  # It saves a seventh of a step's processor time, and only workers are busy.

    config = load(flags={"slots": slots})
    run_service("worker", config, keeping_cache(run_worker), uvloop.new_event_loop)


@command("perennial judge --offer permission:screen-recording")
@click.option("--offer", multiple=True, metavar="NEED", help="A need that this machine meets.")
def judge(offer: tuple[str, ...]) -> None:
    """Run a judge, which examines results on this machine."""
    run_service("judge", load(flags={"judge_offers": offer}), keeping_cache(run_judge))


@command("PERENNIAL_NOTIFY_COMMAND='cat >> ~/perennial.jsonl' perennial jobs")
def jobs() -> None:
    """Run a jobs process: notifications, reports, clean-up and archiving."""
    run_service("jobs", load(), keeping_cache(run_jobs))
