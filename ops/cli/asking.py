"""The command that asks about a run."""

import click

from ops.ask import asking
from ops.cli import command
from ops.cli.shared import in_session, json_option, show, show_json, tell, text_argument
from ops.runs.session import Session
from ops.settings import load
from ops.settings.parsing import parse_value


@command('perennial ask last "Why did the first round fail?"')
@click.argument("run")
@text_argument("question")
@click.option("--budget", metavar="USD", help="The most that it may cost; else `ask_budget`.")
@click.option("--model", metavar="NAME", help="Ask this one; else the run's own.")
@json_option
def ask(run: str, text: str, budget: str | None, model: str | None, as_json: bool) -> None:
    """Have a read-only agent answer a question from a run's log and files.

    TEXT is the question, or `-` for standard input. The run never hears of it, and pays nothing.
    """
    usd = None if budget is None else parse_value("ask_budget", budget, "--budget")

    async def main(session: Session) -> asking.RunAnswer:
        # Not `with_run`, which may publish the run's branch and record that.
        return await asking.ask(session, await session.find(run), text, model)

    answer = in_session(load(flags={"ask_budget": usd}), main)
    if as_json:
        return show_json(answer.json())
    show(answer.text)
    return tell(answer.receipt)
