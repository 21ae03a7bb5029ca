"""The command that shows a whole run with a scripted model."""

import io
import sys
from functools import partial

from prompt_toolkit.application import get_app_or_none, run_in_terminal

from events.state.view import RunView
from ops.cli import command
from ops.cli.running import start_and_follow
from ops.cli.shared import json_option, tell
from ops.demo import staged
from ops.demo.narrator import INTRODUCTION
from ops.runs import steering


@command("perennial demo && perennial report last")
@json_option
def demo(as_json: bool) -> int:
    """A whole run on a sample project, with a scripted model. Needs no key.

    A worker is killed with nothing lost, a regression is traced, and a cheat is caught.
    """
    sys.stdin = io.StringIO()  # A script cannot be steered, so the view offers no line to type in.
    with staged(_tell_above_live_view) as (config, options, narrator):
        tell(f"{INTRODUCTION}\nThe sample project is in {config.directory}.\n")
        # The scripted API ends with this process, so a paused demo could never be resumed.
        status = start_and_follow(config, options, False, as_json, on_interrupt=_cancel)
        if status == 0:
            tell(f"\n{narrator.summary()}")
        return status


async def _cancel(view: RunView) -> None:
    if not view.run.ended:
        await steering.cancel(view)


def _tell_above_live_view(text: str) -> None:
    """The narrator runs in the thread of the scripted API."""
    if (view := get_app_or_none()) and (loop := view.loop):
        loop.call_soon_threadsafe(run_in_terminal, partial(tell, text), context=view.context)
    else:
        tell(text)
