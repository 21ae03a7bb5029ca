"""`python -m benchmarks.relay`. It exits 2 if a command was refused."""

import signal
import sys
from contextlib import suppress
from pathlib import Path

import click

from benchmarks.relay import replies
from benchmarks.relay.folder import Folder, RelayError
from benchmarks.relay.script import PATIENT_SETTINGS, Relay
from ops.testing import StandIn

in_folder = click.argument(
    "folder",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    callback=lambda _context, _parameter, path: Folder(path),
)
waits = click.option(
    "--wait",
    type=click.FloatRange(0),
    default=100,
    show_default=True,
    help="Seconds to wait for a request.",
)


@click.group()
def main():
    """Play perennial's model by hand: read each request with `next`, and answer with `reply`."""


@main.command()
@in_folder
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default, a free one.")
def serve(folder, port):
    """Serve the Messages API on loopback, until interrupted."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    api = StandIn(Relay(folder), keep_requests=False, port=port)
    with suppress(KeyboardInterrupt), folder.served(), api:
        click.echo(f"export ANTHROPIC_BASE_URL={api.url} ANTHROPIC_API_KEY={api.key}")
        hint = "A resent request is shown once. To avoid the resending, put this in perennial.toml:"
        click.echo(f"{hint}\n{PATIENT_SETTINGS}", err=True)
        signal.pause()


@main.command("next")
@in_folder
@waits
def show(folder, wait):
    """Print the request that waits for a reply."""
    _print_next(folder, wait)


@main.command(epilog=replies.FORMAT)
@in_folder
@waits
def reply(folder, wait):
    """Answer with what is on standard input, and print the next request."""
    folder.answer(replies.parse(sys.stdin.buffer.read().decode(errors="surrogateescape")))
    click.echo("Sent.")
    _print_next(folder, wait)


def _print_next(folder, seconds):
    if path := folder.take(seconds):
        click.echo(path.read_bytes())
        # A player's shell may cut long output, so say where the whole is.
        click.echo(f"\n===== Your turn: use `reply`. This request is also in {path} =====")
    elif folder.is_finished():
        click.echo("All is finished.")
    elif not folder.path.exists():
        click.echo(f"No relay has started in {folder.path} yet. Use `next` again.")
    else:
        click.echo("No request yet. Use `next` again.")


try:
    main()
except (RelayError, OSError) as error:
    click.echo(f"Error: {error}", err=True)
    raise SystemExit(2) from None
