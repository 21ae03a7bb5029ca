"""The stack's commands: one for each line of the Procfile, and `up` and `down` for them all."""

from typing import TYPE_CHECKING

import click

from events.errors import InputError
from ops.cli.shared import show

if TYPE_CHECKING:
    from ops.stack.embedded import Half


@click.command()
def up() -> None:
    """Run the whole stack in the foreground, and restart any process that dies.

    \b
    Example:
      perennial up
    """
    from ops.settings import load
    from ops.stack.locks import ProcessLocks
    from ops.stack.supervisor import SERVICES, Supervisor

    config = load()
    locks = ProcessLocks(config.home)
    if locks.foreground.holder() or locks.up.take() is None:
        raise InputError("A stack is up in this home already. `perennial down` stops it.")
    store = [] if config.settings.redis_url else [("redis",)]
    Supervisor([*store, *SERVICES, ("serve",)], config.inherited).run()


@click.command()
def down() -> None:
    """Stop this home's stack. Nothing is lost: `resume` carries a run on.

    \b
    Example:
      perennial down
    """
    from ops.settings import load
    from ops.stack import embedded

    show("The stack is down." if embedded.stop(load()) else "No stack was up.")


@click.command()
@click.option("--embedded", is_flag=True, hidden=True)
def redis(embedded: bool) -> None:
    """Run this home's private Redis.

    \b
    Example:
      perennial redis
    """
    from ops.settings import load
    from ops.stack.redis_server import become_server

    become_server(load(), embedded=embedded)


@click.command()
def coordinator() -> None:
    """Run a coordinator, which decides what each run does next.

    \b
    Example:
      perennial coordinator
    """
    from ops.settings import load
    from ops.stack.service import run_coordinator, run_service

    run_service("coordinator", load(), run_coordinator)


@click.command()
@click.option("--slots", metavar="N", help="Agents to carry at once: 64.")
def worker(slots: str | None) -> None:
    """Run a worker, which carries agents forward.

    \b
    Example:
      perennial worker --slots 200
    """
    from ops.settings import load
    from ops.stack.service import run_service
    from ops.stack.wiring import run_worker

    run_service("worker", load(flags={"slots": slots}), run_worker)


@click.command()
@click.option("--offer", multiple=True, metavar="NEED", help="A need that this machine meets.")
def judge(offer: tuple[str, ...]) -> None:
    """Run a judge, which examines results on this machine.

    \b
    Example:
      perennial judge --offer permission:screen-recording
    """
    from ops.settings import load
    from ops.stack.service import run_service
    from ops.stack.wiring import run_judge

    run_service("judge", load(flags={"judge_offers": offer}), run_judge)


@click.command(hidden=True)
@click.argument("half", type=click.Choice(["store", "crew"]))
def keep(half: "Half") -> None:
    """Keep one half of the embedded stack up until it is idle."""
    from ops.settings import load
    from ops.stack import embedded

    embedded.keep(half, load())
