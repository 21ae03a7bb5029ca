"""Commands about the set-up: checking it, and writing, explaining and approving settings."""

from pathlib import Path

import click
from click.shell_completion import shell_complete

from events.errors import InputError
from ops.cli import command
from ops.cli.shared import json_option, show, show_json
from ops.runs.doctor import examine
from ops.settings import load, mcp
from ops.settings.explaining import explain, template, toml_value
from ops.settings.loading import FILE_NAME
from ops.settings.trust import approve


@command("perennial doctor", 'perennial doctor --check "pytest -q"')
@click.option(
    "--check",
    "checks",
    multiple=True,
    metavar="CMD",
    help="Run CMD as a judge would, and say what differs from this directory. Calls no model.",
)
@json_option
def doctor(checks: tuple[str, ...], as_json: bool) -> int:
    """Test the set-up: settings, git, the sandbox, Redis, and each model with a tiny request."""
    findings = examine(checks)
    if as_json:
        show_json([finding.json() for finding in findings])
    else:
        show("\n".join(f"{each.level:<8} {each.subject:<9} {each.text}" for each in findings))
    return int(any(finding.level == "problem" for finding in findings))


@command("perennial init")
def init() -> None:
    """Write a commented perennial.toml in the current directory."""
    try:
        with Path(FILE_NAME).open("x", encoding="utf-8") as file:
            file.write(template())
    except FileExistsError:
        raise InputError(f"{FILE_NAME} exists already. Edit it, or remove it first.") from None
    show(f"Wrote {FILE_NAME}.")


@command("perennial config")
@json_option
def config(as_json: bool) -> None:
    """Show each setting's value, and where it came from."""
    loaded = load()
    values = explain(loaded)
    if as_json:
        show_json({name: {"value": value, "source": source} for name, value, source in values})
        return
    for name, value, source in values:
        show(f"{f'{name} = {toml_value(value)}':<48} # {source}")
    for request in loaded.unapproved:
        show(f"\nIgnored until you run `perennial trust`: {request.describe()}")


@command("perennial config && perennial trust")
def trust() -> None:
    """Approve what this repository's files ask for outside the sandbox. A change asks again."""
    loaded = load()
    requests = [*loaded.unapproved, *filter(None, [mcp.approval_wanted(loaded)])]
    for request in requests:
        approve(loaded.approvals, request)
        show(f"Approved: {request.describe()}")
    if not requests:
        show("Nothing here needs approval.")


@command('eval "$(perennial completion bash)"')
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands and options in your shell."""
    root = context.find_root().command
    shell_complete(root, {}, "perennial", "_PERENNIAL_COMPLETE", f"{shell}_source")
