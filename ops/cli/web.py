"""The command that serves the web page and the metrics."""

import click

from ops.cli import command
from ops.settings import load
from ops.web import server


@command("perennial serve --port 8080")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="Else $PORT, or 7420.")
@click.option("--host", default="127.0.0.1", metavar="H", help="Address to listen on: 127.0.0.1.")
@click.option("--allow-host", multiple=True, metavar="NAME", help="Another name for this server.")
def serve(port: int | None, host: str, allow_host: tuple[str, ...]) -> None:
    """Serve the web page, and /metrics for Prometheus."""
    server.serve(load(), host, port, allow_host)
