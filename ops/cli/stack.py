"""Commands that start and stop the whole stack, or its Redis."""

import click

from events.errors import InputError
from ops.cli import command
from ops.settings import load
from ops.stack import embedded, redis_server
from ops.stack.locks import ProcessLocks
from ops.stack.supervisor import SERVICES, Supervisor


@command("perennial up")
def up() -> None:
    """Run the whole stack in the foreground, and restart any process that dies."""
    config = load()
    locks = ProcessLocks(config.home)
    if locks.foreground.holder() or locks.up.take() is None:
        raise InputError("A stack is up in this home already. `perennial down` stops it.")
    store = [] if config.settings.redis_url else ["redis"]
    Supervisor([*store, *SERVICES, "serve"], config.inherited).run()


@command("perennial down")
def down() -> None:
    """Stop this home's stack. Nothing is lost: `resume` continues a run."""
    click.echo("The stack is down." if embedded.stop(load()) else "No stack was up.")


@command("perennial redis")
@click.option("--embedded", is_flag=True, hidden=True)
def redis(embedded: bool) -> None:
    """Run this home's private Redis."""
    redis_server.become_server(load(), embedded=embedded)


@command("perennial keep store")
@click.argument("part", type=click.Choice(["store", "crew"]))
def keep(part: embedded.Part) -> None:
    """Supervise the embedded Redis (store) or the other processes (crew) until they are idle."""
    embedded.supervise(part, load())
