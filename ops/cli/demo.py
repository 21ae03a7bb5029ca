"""The command that shows a whole run with a scripted model."""

import sys

from ops.cli import command
from ops.cli.running import start_and_follow
from ops.cli.shared import json_option, tell
from ops.demo import staged
from ops.demo.narrator import INTRODUCTION


@command("perennial demo && perennial report last")
@json_option
def demo(as_json: bool) -> int:
    """A whole run on a sample project, with a scripted model. Needs no key.

    A worker is killed with nothing lost, a regression is traced, and a cheat is caught.
    """
    with staged(_tell_above_live_view) as (config, options, narrator):
        tell(f"{INTRODUCTION}\nThe sample project is in {config.directory}.\n")
        status = start_and_follow(config, options, detach=False, as_json=as_json)
        if status == 0:
            tell(f"\n{narrator.summary()}")
        return status


def _tell_above_live_view(text: str) -> None:
    sys.stderr.write(f"{text}\n")  # The view replaces this stream, and click would go around it.
    sys.stderr.flush()
