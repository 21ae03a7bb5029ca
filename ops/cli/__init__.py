"""The `perennial` command. A command imports what it needs when it runs, to start quickly."""

import io
import os
import sys

import click

from events.errors import ReportableError
from events.printable import safe
from ops.cli import history, keeping, processes, running, setup, steering, viewing, web


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="perennial-agent", message="perennial %(version)s")
def perennial() -> None:
    """Run coding agents on jobs that take hours or days, and prove the result.

    RUN is an id, a unique prefix of one, or `last`.

    \b
    Examples:
      perennial demo
      perennial run "Fix the flaky login test" --check "pytest -q"
      perennial diff last && perennial apply last
    """


for module in (running, viewing, steering, history, keeping, setup, processes, web):
    for command in vars(module).values():
        if isinstance(command, click.Command):
            perennial.add_command(command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # The locale may lack a character that we print.
        sys.stdout.reconfigure(errors="replace")
    try:
        status = perennial.main(prog_name="perennial", standalone_mode=False)
    except ReportableError as error:
        click.echo(safe(f"Error: {error}"), err=True)
        status = error.exit_status
    except click.ClickException as error:
        error.show()
        status = error.exit_code
    except click.Abort:
        status = 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    except OSError as error:
        click.echo(safe(f"Error: {error}"), err=True)
        status = 1
    sys.exit(status)
