"""Follows a run in plain lines, where nothing can be redrawn: in a pipe, or on a dumb terminal."""

import asyncio
import os
import sys
from contextlib import aclosing

import click

from events.errors import InputError
from events.printable import safe
from events.state.view import RunView
from ops.cli.terminal import answering, event_lines, keyboard, lines
from ops.runs import following, status
from ops.runs.outcome import Json
from ops.runs.session import Session


async def follow(session: Session, view: RunView, after: int) -> None:
    async with aclosing(following.entries(session, view, after)) as batches:
        async for batch in batches:
            for entry in batch:
                if line := event_lines.detailed(view, entry):
                    click.echo(safe(f"{status.clock(entry.at)} {line}"), err=True)
            if view.run.ended or view.run.paused:
                return
            if view.run.dialogue.open and keyboard.can_read() and not view.spec.unattended:
                if not await _ask(session, view):
                    return
            elif view.needs_person:
                return


async def _ask(session: Session, view: RunView) -> bool:
    """Prompt until the open question is answered, here or elsewhere. False at the end of input."""
    question = status.questions(view)[0]
    click.echo(safe(f"\n{lines.question(question)}"), err=True)
    while answering.is_open(view, question):
        click.echo(answering.prompt(view, question), nl=False, err=True)
        line = await _read_line(view, question)
        if not line:
            click.echo(err=True)
            return line is None
        try:
            if text := line.strip() or ("yes" if question["topic"] == "confirm" else ""):
                await answering.answer(session, view, question, text)
        except InputError as error:
            click.echo(safe(str(error)), err=True)
    return True


async def _read_line(view: RunView, question: Json) -> str | None:
    """Read a line. None if the question is answered elsewhere first; empty at the end of input."""
    loop, stdin = asyncio.get_running_loop(), sys.stdin.fileno()
    typed = asyncio.Event()
    loop.add_reader(stdin, typed.set)
    closed = answering.until_closed(view, question)
    waits = [asyncio.create_task(typed.wait()), asyncio.create_task(closed)]
    try:
        done, _ = await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
    finally:
        loop.remove_reader(stdin)
        for task in waits:
            task.cancel()
    return os.read(stdin, 65536).decode(errors="replace") if typed.is_set() else None
