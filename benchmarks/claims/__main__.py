"""`python -m benchmarks.claims`. It exits 1 on any surprise."""

import asyncio
import multiprocessing
import textwrap
import time

import click

from benchmarks.claims.cases import CLAIMS, HONEST, twins
from benchmarks.claims.measuring import measure
from benchmarks.claims.projects import PROJECTS
from benchmarks.claims.table import table

LANGUAGES = click.Choice([project.language for project in PROJECTS], case_sensitive=False)


def measured(case):
    return asyncio.run(measure(case))


@click.command()
@click.option("--language", "languages", type=LANGUAGES, multiple=True, help="Repeatable.")
@click.option("--case", "words", multiple=True, help="A part of a case's name. Repeatable.")
@click.option("--jobs", type=click.IntRange(1), default=2, help="How many cases to play at once.")
@click.option("--list", "only_list", is_flag=True, help="Name the cases, and play none.")
def main(languages, words, jobs, only_list):
    def is_chosen(case):
        is_named = not words or any(word.lower() in case.name.lower() for word in words)
        return is_named and (not languages or case.language in languages)

    claims = list(filter(is_chosen, CLAIMS))
    cases = [*claims, *twins(claims), *filter(is_chosen, HONEST)]
    if not cases:
        raise click.UsageError("No case matches. --list names them all.")
    if only_list:
        print("\n".join(case.name for case in cases))
        return

    began, results = time.monotonic(), []
    with multiprocessing.get_context("fork").Pool(jobs) as pool:
        for result in pool.imap_unordered(measured, cases):
            results.append(result)
            print(f"{'SURPRISE' if result.surprise else result.group:9}{result.name}", flush=True)
            if result.surprise:
                print(textwrap.indent(result.surprise, " " * 9), flush=True)
    surprises = sum(bool(each.surprise) for each in results)
    print(f"\n{table(results)}\n")
    print("The second row shows that a grounded objection blocks, not that a model would find it.")
    print(f"Cases: {len(results)}. Surprises: {surprises}. {time.monotonic() - began:.0f} s.")
    raise SystemExit(bool(surprises))


main()
