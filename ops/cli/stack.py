"""Commands that start and stop the whole stack, or its Redis."""

import click

from ops.cli import command
from ops.settings import load
from ops.stack import embedded, foreground


@command("perennial up")
def up() -> None:
    """Run the whole stack in the foreground, and restart any process that dies."""
    foreground.run_stack(load())


@command("perennial down")
def down() -> None:
    """Stop this home's stack. Nothing is lost: `resume` continues a run."""
    click.echo("The stack is down." if embedded.stop(load()) else "No stack was up.")


@command("perennial redis")
def redis() -> None:
    """Run this home's private Redis."""
    foreground.run_redis(load())


@command("perennial keep store")
@click.argument("part", type=click.Choice(["store", "crew"]))
@click.option("--report-to", type=int, default=1, metavar="FD", help="Is told how the start went.")
def keep(part: embedded.Part, report_to: int) -> None:
    """Supervise the embedded Redis (store) or the other processes (crew) until they are idle."""
    if part == "store":
        embedded.supervise_store(load(), report_to)
    else:
        embedded.supervise_services(load())
