"""Follows a run on a terminal, and does what the person types meanwhile."""

import asyncio
import sys
import time
from contextlib import aclosing
from dataclasses import replace

from rich.console import Console, RenderableType
from rich.text import Text

from events.errors import ReportableError
from events.state.view import RunView
from events.store.connection import OUTAGE
from events.text import abridge
from ops.cli.terminal import answering, event_lines, keyboard, lines, tree
from ops.cli.terminal.addressing import Addressee, TypedLine
from ops.cli.terminal.frame import frame
from ops.cli.terminal.screen import Screen, ScreenParts
from ops.runs import following, stalls, status, steering
from ops.runs.outcome import Json
from ops.runs.session import Session

FRAME_SECONDS = 0.1
STALL_SECONDS = 2.0  # Between two looks at whether anybody works on the run.


class LiveView:
    def __init__(self, session: Session, view: RunView) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        parts = ScreenParts(self._frame, self._hint, self._prompt, self._enter, self._end_input)
        self._screen = Screen(self._console, parts)
        self._session, self._view = replace(session, tell=self._screen.print), view
        self._addressee = Addressee()
        self._question: Json | None = None  # The open one, once it has been printed.
        self._stalled: str | None = None
        self._steering = asyncio.Queue[TypedLine]()
        self._asks = asyncio.Queue[TypedLine]()  # Apart, so that steering never waits for a model.
        self._is_asking = self._is_answering = self._is_editing = False
        self._has_input_ended = keyboard.can_read() and keyboard.has_input_ended()

    async def follow(self, after: int) -> None:
        helpers = [self._draw(), self._look_for_stalls(), self._steer(), self._ask()]
        tasks = [asyncio.create_task(each) for each in (self._print_events(after), *helpers)]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            await self._screen.close()
            self._leave_tree()

    @property
    def _takes_keys(self) -> bool:
        return keyboard.can_read() and not self._has_input_ended

    @property
    def _takes_answers(self) -> bool:
        return self._takes_keys and not self._view.spec.unattended

    async def _print_events(self, after: int) -> None:
        view = self._view
        async with aclosing(following.entries(self._session, view, after)) as batches:
            async for batch in batches:
                for entry in batch:
                    if line := event_lines.notable(view, entry):
                        self._screen.print(f"{status.clock(entry.at)} {line}")
                if view.run.ended or view.run.paused:
                    break
                if view.needs_person and not self._takes_answers:
                    break
                await asyncio.sleep(FRAME_SECONDS)
        await self._steering.join()
        await self._asks.join()  # An answer that is being paid for is worth the wait.

    async def _draw(self) -> None:
        drawn, drawn_at = None, 0.0
        while True:
            now = time.monotonic()
            # Until the screen is open, there is no telling what has been typed ahead.
            if self._screen.is_open and not self._is_answering:
                self._show_question()
                self._addressee.follow(self._question, self._screen.is_typing, now)
            seen = (self._view.run.position, self._prompt(), self._hint(), self._takes_keys)
            if self._is_editing or keyboard.is_in_background(sys.stderr.fileno()):
                await self._screen.close()
            elif seen != drawn or now > drawn_at + 1 or not self._screen.is_open:
                await self._screen.draw(takes_keys=self._takes_keys)
                drawn, drawn_at = seen, now
            await asyncio.sleep(FRAME_SECONDS)

    def _show_question(self) -> None:
        run = self._view.run
        oldest = next(iter(run.dialogue.open), None) if run.active and self._takes_answers else None
        if oldest is None:
            self._question = None
        elif self._question is None or self._question["id"] != oldest:
            self._question = question = status.questions(self._view)[0]
            self._screen.print(f"\n{lines.question(question)}")

    async def _look_for_stalls(self) -> None:
        while True:
            try:
                self._stalled = await stalls.stall_of(self._session, self._view.run)
            except OUTAGE:
                self._stalled = "Redis cannot be reached, so this may be out of date."
            await asyncio.sleep(STALL_SECONDS)

    def _frame(self, width: int, height: int) -> RenderableType:
        if self._question and not (self._question["agent"] or self._stalled):
            return tree.footer(self._view.run)  # Nothing goes on until it is answered.
        if self._question:  # It is printed above, and must stay in sight.
            text = Text(lines.question(self._question))
            least = 3 if self._stalled else 1
            height = max(least, height - len(text.wrap(self._console, width)))
        return frame(self._view, width, height, self._stalled)

    def _hint(self) -> str:
        if self._question and self._addressee.question is None and self._screen.is_typing:
            return "This line steers the run. Send it or clear it, then answer the question."
        if self._is_asking:
            return "Looking for the answer…"
        doing = "Answer the question above" if self._addressee.question else "Type to steer the run"
        return f"{doing}, or begin with ? to ask about it."

    def _prompt(self) -> str:
        if (question := self._addressee.question) is None:
            return "steer: "
        if self._is_answering or self._addressee.is_too_soon(time.monotonic()):
            return ""
        return answering.prompt(self._view, question)

    def _enter(self, text: str) -> bool:
        """Take a line, and return whether it stays where it was typed."""
        line = self._addressee.read(text, time.monotonic())
        if line is None:
            return False
        if line.question and (
            self._is_answering or not answering.is_open(self._view, line.question)
        ):
            self._addressee = Addressee()
            if text.strip():
                self._screen.print("That question is closed. Enter sends this line as steering.")
            return bool(text.strip())
        self._is_answering |= line.kind == "answer"
        self._screen.print(f"you: {abridge(text.strip() or line.text, 2000)}")
        (self._asks if line.kind == "ask" else self._steering).put_nowait(line)
        return False

    def _end_input(self) -> None:
        self._has_input_ended = True

    async def _steer(self) -> None:
        while line := await self._steering.get():
            try:
                if line.question:
                    await self._answer(line.question, line.text)
                else:
                    await steering.say(self._session, self._view, line.text)
                    self._screen.print(lines.say_receipt(self._view.run))
            except (ReportableError, *OUTAGE) as error:
                self._screen.print(f"Not sent. {error}")
            finally:
                self._steering.task_done()

    async def _answer(self, question: Json, text: str) -> None:
        try:
            if answering.opens_editor(self._view, question, text):
                self._is_editing = True
                await self._screen.close()
            await answering.answer(self._session, self._view, question, text)
        finally:
            self._is_answering = self._is_editing = False

    async def _ask(self) -> None:
        while line := await self._asks.get():
            from ops.ask.asking import ask  # Most runs are never asked about.

            self._is_asking = True
            try:
                answer = await ask(self._session, self._view, line.text)
                self._screen.print(f"{answer.text}\n({answer.receipt})")
            except (ReportableError, *OUTAGE) as error:
                self._screen.print(str(error))
            finally:
                self._is_asking = False
                self._asks.task_done()

    def _leave_tree(self) -> None:
        """The tree stays as the record of who did what. The summary that follows has the rest."""
        if unsent := self._screen.text.strip():
            self._screen.print(f"Not sent: {unsent}")
        agents = tree.AgentTree(self._view, bool(self._stalled))
        width, height = self._console.size
        if self._view.run.agents and not keyboard.is_in_background(sys.stderr.fileno()):
            self._console.print(agents.table(width, min(len(agents), max(1, height // 2))))
