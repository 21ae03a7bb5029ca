"""`python -m benchmarks.judging`. It exits 1 if a case was misjudged or could not be played."""

import re
import sys
from contextlib import nullcontext
from pathlib import Path

import click

from benchmarks.judging import cases
from benchmarks.judging.mode import Judged
from benchmarks.relay.folder import Folder, RelayError
from benchmarks.relay.script import Relay
from benchmarks.replay.cache import DEFAULT, Cache
from benchmarks.replay.cases import select
from benchmarks.replay.shell import ReplayError
from benchmarks.replay.table import play_all

FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)
CACHE = DEFAULT.with_name("perennial-judging")


def read_shard(_context, _parameter, text):
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    if not (found and 1 <= int(found[1]) <= int(found[2])):
        raise click.BadParameter("write it as 1/2 or 2/2.")
    return int(found[1]), int(found[2])


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("names", nargs=-1)
@click.option("--relay", type=FOLDER, help="A new folder, for the player who is the judge.")
@click.option("--approve", is_flag=True, help="Use a scripted judge that approves everything.")
@click.option("--shard", default="1/1", metavar="I/N", callback=read_shard, help="Play one share.")
@click.option("--seed", default=0, show_default=True, help="Decides the order and the shares.")
@click.option("--results", type=FOLDER, help="For statuses and transcripts. Default: in the cache.")
@click.option("--network", is_flag=True, help="Let the checks and the judge reach the network.")
@click.option("--hide", type=Path, multiple=True, help="Another path to keep from the judge.")
@click.option("--cache", "kept", type=FOLDER, default=CACHE, show_default=True)
def main(file, names, relay, approve, shard, seed, results, network, hide, kept):
    """Have a judge review the cases in FILE, or the named ones. cases.py has the fields.

    The judge is played with `python -m benchmarks.relay next DIR`. What this command prints shows
    the labels, so keep it from the player. A case's own commands also run outside any sandbox.
    """
    if approve == bool(relay):
        raise click.UsageError("Give either --relay DIR or --approve.")
    known = cases.load(file)
    chosen = cases.dealt(select(known, names), seed, *shard)
    if not chosen:
        raise click.UsageError("That share has no case.")
    cache = Cache(kept)
    results = results or cache.logs / ("approved" if approve else "relayed")
    if relay and any(path.is_relative_to(relay) for path in (results, kept)):
        raise click.UsageError("The player reads --relay, so keep --results and --cache out of it.")
    results.mkdir(parents=True, exist_ok=True)

    telling = [file, *(Path(case.patch) for case in known if case.patch)]
    hide = (*hide, results, *(_with_neighbours(path.resolve(), kept) for path in telling))
    repositories = tuple({case.repository for case in known if case.repository})
    folder = Folder(relay) if relay else None
    with folder.served() if folder else nullcontext():
        mode = Judged(Relay(folder) if folder else None, results, network, hide, repositories)
        raise SystemExit(not play_all(chosen, mode, cache))


def _with_neighbours(file, kept):
    """Its whole folder, which may hold notes on the cases, unless a run needs what is in there."""
    needed = (kept, Path.home(), Path(sys.prefix))
    return file if any(path.is_relative_to(file.parent) for path in needed) else file.parent


try:
    main()
except (ReplayError, RelayError) as error:
    click.echo(f"Error: {error}", err=True)
    raise SystemExit(2) from None
