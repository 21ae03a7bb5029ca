"""Follows a run until it ends, pauses, or needs a person who is not there. It prints to stderr."""

import os
import sys

from events.state.view import RunView
from ops.cli.terminal import plain
from ops.runs import work
from ops.runs.session import Session


async def watch(session: Session, view: RunView, after: int) -> None:
    if sys.stderr.isatty() and os.environ.get("TERM", "").lower() not in ("dumb", "unknown"):
        from ops.cli.terminal.live import LiveView  # Its libraries would slow down other starts.

        await LiveView(session, view).follow(after)
    else:
        await plain.follow(session, view, after)
    await work.publish_if_paused(view)
