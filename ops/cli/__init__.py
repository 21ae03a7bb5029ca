"""The `perennial` command. Only the module of the subcommand that runs is imported."""

import atexit
import gc
import importlib
import inspect
import io
import os
import sys
from collections.abc import Callable
from typing import Any

import click

from events.errors import ReportableError
from events.printable import safe

_HELP = {"help_option_names": ["-h", "--help"], "max_content_width": 100}


def command(*examples: str) -> Callable[[Callable[..., Any]], click.Command]:
    """Make a function a subcommand with these examples. It also needs a line in `SECTIONS`."""

    def decorate(function: Callable[..., Any]) -> click.Command:
        heading = "Examples:" if len(examples) > 1 else "Example:"
        text = f"{inspect.getdoc(function)}\n\n\b\n" + "\n  ".join([heading, *examples])
        return click.command(function.__name__.rstrip("_"), help=text)(function)

    return decorate


class LazyCommand(click.Command):
    """Stands in for a subcommand in help and completion. Without a summary it is hidden."""

    def __init__(self, name: str, module: str, summary: str = "") -> None:
        super().__init__(name, short_help=summary, hidden=not summary)
        self._module = f"{__name__}.{module}"

    def load(self) -> click.Command:
        members = vars(importlib.import_module(self._module)).values()
        return next(m for m in members if isinstance(m, click.Command) and m.name == self.name)


class LazyGroup(click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, found, rest = super().resolve_command(ctx, args)
        return name, found.load() if isinstance(found, LazyCommand) else found, rest

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        for heading, section in SECTIONS.items():
            shown = (each for each in section if not each.hidden)
            with formatter.section(heading):
                formatter.write_dl([(f"{c.name:<{width}}", c.short_help or "") for c in shown])


SECTIONS = {
    "Start work": [
        LazyCommand("run", "running", "Start a run in the current directory."),
        LazyCommand("demo", "demo", "Try a whole run with a scripted model."),
        LazyCommand("resume", "running", "Go on after a pause, or follow up a finished run."),
        LazyCommand("fork", "running", "Start a new run from one of the lead's turns."),
    ],
    "See how it goes": [
        LazyCommand("list", "viewing", "List the runs of this home."),
        LazyCommand("status", "viewing", "Show a run's state, criteria, agents and cost."),
        LazyCommand("watch", "running", "Follow a run to its end."),
        LazyCommand("ask", "asking", "Ask about a run without disturbing it."),
        LazyCommand("log", "viewing", "Print a run's events."),
        LazyCommand("serve", "web", "Serve the web page and the metrics."),
        LazyCommand("stream", "running"),
    ],
    "Steer a run": [
        LazyCommand("say", "steering", "Steer a live run."),
        LazyCommand("answer", "steering", "Answer a run's open question."),
        LazyCommand("amend", "steering", "Change the brief or the goal."),
        LazyCommand("pause", "steering", "Stop spending until `resume`."),
        LazyCommand("cancel", "steering", "End a run and its commands."),
        LazyCommand("accept", "steering", "Accept a result that the judge could not prove."),
    ],
    "Review and take the result": [
        LazyCommand("report", "results", "Print a run's report in Markdown."),
        LazyCommand("diff", "results", "Show a run's work as a patch."),
        LazyCommand("apply", "results", "Bring a run's work into your files."),
        LazyCommand("sync", "running", "Merge your newer commits into a run, and judge again."),
        LazyCommand("pr", "forge", "Push a run's branch, and open or update its pull request."),
        LazyCommand("attachment", "results", "Print a check's whole output, or a screenshot."),
        LazyCommand("analyze", "results", "Show where a run's context, time and money went."),
    ],
    "Set up": [
        LazyCommand("doctor", "setup", "Test the set-up."),
        LazyCommand("init", "setup", "Write a commented perennial.toml."),
        LazyCommand("config", "setup", "Show each setting and where it came from."),
        LazyCommand("trust", "setup", "Approve this repository's risky settings."),
        LazyCommand("completion", "setup", "Print the completion script for a shell."),
    ],
    "Move and clean up runs": [
        LazyCommand("export", "storage", "Write a run to one file."),
        LazyCommand("import", "storage", "Load an exported run."),
        LazyCommand("gc", "storage", "Free the files of finished runs."),
        LazyCommand("migrate", "storage", "Move this home's runs into an object store."),
    ],
    "Run the services yourself": [
        LazyCommand("up", "stack", "Run the whole stack in the foreground."),
        LazyCommand("down", "stack", "Stop this home's stack."),
        LazyCommand("redis", "stack", "Run this home's private Redis."),
        LazyCommand("coordinator", "services", "Run a coordinator process."),
        LazyCommand("worker", "services", "Run a worker process."),
        LazyCommand("judge", "services", "Run a judge process."),
        LazyCommand("jobs", "services", "Run a jobs process."),
        LazyCommand("intake", "stack", "Run a process that turns labelled issues into runs."),
        LazyCommand("keep", "stack"),
    ],
}
COMMANDS = [each for section in SECTIONS.values() for each in section]


@click.group(cls=LazyGroup, commands=COMMANDS, context_settings=_HELP)
@click.version_option(package_name="perennial-agent", message="perennial %(version)s")
def perennial() -> None:
    """Run coding agents on jobs that take hours or days, and prove the result.

    RUN is an id, a unique prefix of one, or `last`: this repository's last run.

    \b
    Examples:
      perennial demo
      perennial run "Fix the flaky login test" --check "pytest -q"
      perennial diff last && perennial apply last
    """


def main() -> None:
    gc.set_threshold(100_000)  # At the default of 700, collecting slows imports and long logs.
    atexit.register(gc.freeze)  # Collecting the SDK's classes would add half a second to the exit.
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
