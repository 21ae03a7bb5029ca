"""Commands that account for runs and tidy up after them."""

from typing import TYPE_CHECKING

import click

from events.errors import InputError, ReportableError
from ops.cli.shared import in_session, json_option, on_run, run_argument, show, show_json, tell

if TYPE_CHECKING:
    from ops.cli.gc import GcResult
    from ops.runs.session import Session


@click.command()
@run_argument
@json_option
def analyze(run: str, as_json: bool) -> None:
    """Show where a run's context, time and money went.

    \b
    Example:
      perennial analyze last --json
    """
    from ops.reports import analysis
    from ops.reports.analysis.text import as_text

    figures = on_run(run, lambda _, view: analysis.analyze(view))
    if as_json:
        show_json(figures)
    else:
        show(as_text(figures))


@click.command()
@click.argument("run", required=False)
@click.option("--purge", is_flag=True, help="Remove RUN whole, with its log, as after a leak.")
@click.option("--force", is_flag=True, help="Remove even work that you have nowhere else.")
@json_option
def gc(run: str | None, purge: bool, force: bool, as_json: bool) -> None:
    """Free the files of one finished run, or of all. Logs, transcripts and reports stay.

    A run is kept while its work is neither applied nor on its branch in your repository. A freed
    run can no longer be diffed, applied, forked or resumed.

    \b
    Examples:
      perennial gc
      perennial gc last --purge
    """
    if purge and run is None:
        raise InputError("--purge takes one run. Name it: perennial gc RUN --purge")
    import msgspec

    from ops.cli import gc

    async def main(session: "Session") -> "list[GcResult]":
        if run is not None:
            view = await session.find(run)
            if purge:
                return [await gc.purge(session, view, force=force)]
            return [await gc.free(view, force=force)]
        results = []
        for each in await session.log.runs():
            try:
                view = await session.views.current(each)
                if view.run.ended and view.files.repository.exists():
                    results.append(await gc.free(view, force=force))
            except (ReportableError, OSError) as error:
                results.append(gc.GcResult(each, "kept", 0, [str(error)]))
        return results

    results = in_session(main)
    if as_json:
        return show_json(msgspec.to_builtins(results))
    for result in results:
        show(_describe(result))
    if any(result.kept_because for result in results):
        tell("`perennial apply RUN` takes a run's work; `perennial gc RUN --force` drops it.")
    return None if results else tell("There is nothing to free.")


def _describe(result: "GcResult") -> str:
    lines = [
        f"{result.id}  {result.result}; {result.freed_bytes / 1e6:.1f} MB removed",
        *result.kept_because,
        *(f"Unmerged work is saved in {patch}" for patch in result.saved),
        *(f"Not reached: {place}" for place in result.out_of_reach),
    ]
    return "\n  ".join(lines)


@click.command()
def jobs() -> None:
    """Run a jobs process: notifications, reports, clean-up and archiving.

    \b
    Example:
      PERENNIAL_NOTIFY_COMMAND='cat >> ~/perennial.jsonl' perennial jobs
    """
    from ops.jobs.process import run_jobs
    from ops.settings import load
    from ops.stack.service import run_service

    run_service("jobs", load(), run_jobs)
