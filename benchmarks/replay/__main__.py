"""`python -m benchmarks.replay`. It exits 1 if a case went wrong or could not be played."""

import re
from pathlib import Path

import click

from benchmarks.replay import cache, cases
from benchmarks.replay.modes import Plain, Scripted
from benchmarks.replay.product import SANDBOXES
from benchmarks.replay.real_model import RealModel
from benchmarks.replay.shell import ReplayError
from benchmarks.replay.table import play_all

_OPTIONS = (
    click.option("--sandbox", type=click.Choice(list(SANDBOXES)), default="full"),
    click.option("--plain", is_flag=True, help="Only prepare and validate, with no perennial."),
    click.option("--model", metavar="NAME", help="Give the task to this model, with your key."),
    click.option(
        "--budget",
        type=click.FloatRange(0, min_open=True),
        default=5.0,
        show_default=True,
        help="Dollars that the model may spend on each case.",
    ),
    click.option("--network", is_flag=True, help="Let the model reach the network."),
    click.option("--hide", type=Path, multiple=True, help="Another copy to keep from the model."),
    click.option("--cache", "folder", type=Path, default=cache.DEFAULT, show_default=True),
)


def shared_options(command):
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@click.group()
def main():
    """Replay real changes through perennial, each with a broken twin that must not be achieved.

    A case's own commands also run outside any sandbox, so replay only code that you trust.
    """


@main.command()
@click.argument("path", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("commit")
@click.option("--check", required=True, metavar="CMD", help="The project's tests.")
@click.option("--prepare", default="", metavar="CMD", help="Installs and builds.")
@click.option("--needs", multiple=True, metavar="TOOL", help="Such as uv, which is then installed.")
@click.option("--may-change", multiple=True, metavar="PATH", help="Check configuration it alters.")
@shared_options
def commit(path, commit, check, prepare, needs, may_change, **options):
    """One commit of a local git repository."""
    path = path.resolve()
    name = re.sub(r"\W+", "-", f"{path.name}-{commit[:12]}").strip("-")
    case = cases.Case(name, check, prepare, str(path), commit, needs=needs, may_change=may_change)
    replay([case], (), **options)


@main.command()
@click.argument("names", nargs=-1)
@shared_options
def releases(names, **options):
    """The shipped set of consecutive source releases, or the named cases of it."""
    replay(cases.load(cases.RELEASES), names, **options)


@main.command("list")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("names", nargs=-1)
@shared_options
def listed(file, names, **options):
    """The cases in a TOML file, or the named ones. cases.py has the fields."""
    replay(cases.load(file), names, **options)


def replay(known, names, sandbox, plain, model, budget, network, hide, folder):
    if plain and model:
        raise click.UsageError("--plain uses no model. Leave one of them out.")
    if model:
        repositories = tuple({case.repository for case in known if case.repository})
        mode = RealModel(model, budget, sandbox, network, hide, repositories)
    else:
        mode = Plain() if plain else Scripted(sandbox)
    raise SystemExit(not play_all(cases.select(known, names), mode, cache.Cache(folder)))


if __name__ == "__main__":
    try:
        main()
    except ReplayError as error:
        click.echo(f"Error: {error}", err=True)
        raise SystemExit(2) from None
