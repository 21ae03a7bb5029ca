"""Follows a run in the terminal until it ends, pauses, or needs a person who is not there."""

import asyncio
import os
import sys
from contextlib import aclosing

import click
from rich.console import Console
from rich.live import Live

from events.errors import InputError
from events.printable import safe
from events.state.view import RunView
from events.vocabulary import Entry
from ops.cli.terminal import editing, event_lines, lines
from ops.cli.terminal.tree import tree
from ops.runs import following, status, steering, work
from ops.runs.outcome import Json
from ops.runs.session import Session

FRAME_SECONDS = 0.1
_HINTS = {"confirm": "Enter for yes", "baseline": "yes, or Ctrl-D to leave it", "verdict": "accept"}


class _Screen:
    """A live tree on a terminal, plain lines anywhere else. All of it goes to stderr."""

    def __init__(self, view: RunView) -> None:
        self._view = view
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._live: Live | None = None
        self.is_live = sys.stderr.isatty() and not self._console.is_dumb_terminal

    def show(self, batch: list[Entry]) -> None:
        describe = event_lines.notable if self.is_live else event_lines.detailed
        for entry in batch:
            if line := describe(self._view, entry):
                self._console.print(safe(f"{status.clock(entry.at)} {line}"), soft_wrap=True)
        if self.is_live:
            if self._live is None:
                self._live = Live(console=self._console, auto_refresh=False)
                self._live.start()
            self._live.update(tree(self._view.run), refresh=True)

    def stop_tree(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None


async def watch(session: Session, view: RunView, after: int) -> None:
    screen = _Screen(view)
    interactive = sys.stdin is not None and sys.stdin.isatty() and not view.spec.unattended
    try:
        async with aclosing(following.entries(session, view, after)) as batches:
            async for batch in batches:
                screen.show(batch)
                if view.run.ended or view.run.paused:
                    return await work.publish_if_paused(view)
                if view.needs_person or (interactive and view.run.dialogue.open):
                    screen.stop_tree()
                    if not (interactive and await _ask(session, view)):
                        return None
                if screen.is_live:
                    await asyncio.sleep(FRAME_SECONDS)
    finally:
        screen.stop_tree()


async def _ask(session: Session, view: RunView) -> bool:
    """Prompt until the open question is answered, here or elsewhere. False at the end of input."""
    shown = status.status(view)["question"]
    step = view.spec.workflow.step(view.run.attempts[-1].step)
    editable = shown["topic"] == "confirm" and step.produces is not None
    prompt = _HINTS.get(shown["topic"], "") + ", or edit" * editable
    click.echo(safe(f"\n{lines.question(shown)}"), err=True)
    while _is_open(view, shown):
        click.echo(f"[{prompt}] > " if prompt else "> ", nl=False, err=True)
        line = await _read_line(view, shown)
        if not line:
            click.echo(err=True)
            return line is None
        text = line.strip() or ("yes" if shown["topic"] == "confirm" else "")
        try:
            if editable and text.lower() == "edit":
                await steering.amend(session, view, brief=editing.edit_brief(view))
                await _until_closed(view, shown)
            elif text:
                await steering.answer(session, view, text, shown["id"])
        except InputError as error:
            click.echo(safe(str(error)), err=True)
    return True


def _is_open(view: RunView, shown: Json) -> bool:
    return shown["id"] in view.run.dialogue.open and view.run.active


async def _until_closed(view: RunView, shown: Json) -> None:
    while _is_open(view, shown):
        await view.log.wait(view.run.id, view.run.position)
        await view.refresh()


async def _read_line(view: RunView, shown: Json) -> str | None:
    """Read a line. None if the question is answered elsewhere first; empty at the end of input."""
    loop, stdin = asyncio.get_running_loop(), sys.stdin.fileno()
    typed = asyncio.Event()
    loop.add_reader(stdin, typed.set)
    waits = [asyncio.create_task(typed.wait()), asyncio.create_task(_until_closed(view, shown))]
    try:
        done, _ = await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
    finally:
        loop.remove_reader(stdin)
        for task in waits:
            task.cancel()
    return os.read(stdin, 65536).decode(errors="replace") if typed.is_set() else None
