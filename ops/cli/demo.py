"""The command that shows a whole run with a scripted model."""

from ops.cli import command
from ops.cli.running import start_and_follow
from ops.cli.shared import json_option, tell
from ops.demo import staged


@command("perennial demo && perennial diff last")
@json_option
def demo(as_json: bool) -> int:
    """A whole run on a sample project, with a scripted model. Needs no key."""
    with staged() as (config, options):
        tell("The model is scripted, and its tokens and dollars are simulated. All else is real.")
        tell(f"The sample project is in {config.directory}.")
        return start_and_follow(config, options, detach=False, as_json=as_json)
