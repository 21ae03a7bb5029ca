"""The `perennial` command. Only the module of the subcommand that runs is imported."""

import ast
import gc
import importlib
import inspect
import io
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import click

from events.errors import ReportableError
from events.printable import safe

HIDDEN = ("keep", "stream")


def command(*examples: str) -> Callable[[Callable[..., Any]], click.Command]:
    """Make a function in a module of this package a subcommand, with these examples in its help."""

    def decorate(function: Callable[..., Any]) -> click.Command:
        heading = "Examples:" if len(examples) > 1 else "Example:"
        text = f"{inspect.getdoc(function)}\n\n\b\n" + "\n  ".join([heading, *examples])
        return click.command(function.__name__.rstrip("_"), help=text)(function)

    return decorate


class LazyCommand(click.Command):
    """Stands in for a subcommand in help and completion. It is made from the source text."""

    def __init__(self, module: str, function: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        name = function.name.rstrip("_")
        super().__init__(name, help=ast.get_docstring(function), hidden=name in HIDDEN)
        self._module, self._function = module, function.name

    def load(self) -> click.Command:
        return cast(click.Command, getattr(importlib.import_module(self._module), self._function))


class LazyGroup(click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, found, rest = super().resolve_command(ctx, args)
        return name, found.load() if isinstance(found, LazyCommand) else found, rest


COMMANDS = [
    LazyCommand(f"{__name__}.{path.stem}", node)
    for path in sorted(Path(__file__).parent.glob("[a-z]*.py"))
    for node in ast.parse(path.read_bytes()).body
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    and any(ast.unparse(decorator).startswith("command(") for decorator in node.decorator_list)
]


@click.group(
    cls=LazyGroup,
    commands=COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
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


def main() -> None:
    gc.set_threshold(100_000)  # At the default of 700, collecting slows imports and long logs.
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
