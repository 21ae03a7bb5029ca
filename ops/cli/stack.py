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


@command("PERENNIAL_INTAKE=~/src/shop perennial intake")
def intake() -> None:
    """Watch a forge: a label on an issue starts a run, which ends in a pull request.

    The setting `intake` names the clones. Without it, this process idles.
    """
    config = load()
    if not config.settings.intake:
        return foreground.idle("The setting intake names no clone, so no forge is watched.")
    from ops.forge.intake.process import directories, run_intake  # An idle one stays small.
    from ops.stack.service import run_service

    directories(config)
    if not config.settings.redis_url:
        embedded.ensure_store(config)
    return run_service("intake", config, run_intake)


@command("perennial keep store")
@click.argument("part", type=click.Choice(["store", "crew"]))
@click.option("--report-to", type=int, default=1, metavar="FD", help="Is told how the start went.")
def keep(part: embedded.Part, report_to: int) -> None:
    """Supervise the embedded Redis (store) or the other processes (crew) until they are idle."""
    if part == "store":
        embedded.supervise_store(load(), report_to)
    else:
        embedded.supervise_services(load())
