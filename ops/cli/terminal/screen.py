"""The bottom of the terminal: a frame that is redrawn, and below it a line to type in."""

import asyncio
import os
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from prompt_toolkit import PromptSession
from prompt_toolkit.application import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import ANSI
from prompt_toolkit.input import create_input, create_pipe_input
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import (
    BufferControl,
    Dimension,
    FormattedTextControl,
    HSplit,
    Layout,
    Window,
)
from prompt_toolkit.layout.processors import BeforeInput
from prompt_toolkit.output.vt100 import Vt100_Output
from rich.console import Console, RenderableType

from events.printable import safe
from ops.cli.terminal import keyboard

PROMPT_STYLE = "ansigreen"
TYPING_ROWS = 3  # A longer text scrolls.
_SIGNAL_KEYS = {"c-c": signal.SIGINT, "c-z": signal.SIGTSTP, "c-\\": signal.SIGQUIT}
_LEAVING = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP)


def terminal_output() -> Vt100_Output:
    """It never asks for the cursor's position, since a late reply would land in the shell."""
    output = Vt100_Output.from_pty(sys.stderr, term=os.environ.get("TERM"))
    output.enable_cpr = False
    return output


def read_line(question: str) -> str:
    """One line with no frame above it. It is empty at Ctrl-D, and a pasted text keeps its lines."""
    print(question, file=sys.stderr)
    try:
        return PromptSession[str]([(PROMPT_STYLE, "> ")], output=terminal_output()).prompt()
    except EOFError:
        return ""


@dataclass(frozen=True)
class ScreenParts:
    frame: Callable[[int, int], RenderableType]  # For a width and a height.
    hint: Callable[[], str]  # The row above the line.
    prompt: Callable[[], str]
    on_enter: Callable[[str], bool]  # Returns whether the text stays in the line.
    on_end_of_input: Callable[[], None]


class Screen:
    """What was typed stays while it is closed. Closing puts the terminal back as it was."""

    def __init__(self, console: Console, parts: ScreenParts) -> None:
        self._console, self._parts = console, parts
        self._line = Buffer(multiline=False, accept_handler=lambda line: parts.on_enter(line.text))
        self._app: Application[None] | None = None
        self._task: asyncio.Task[None] | None = None
        self._takes_keys = False
        self._signals: list[Callable[[], None]] = []  # To send once the terminal is restored.
        self._frame: tuple[tuple[int, int], ANSI] | None = None

    @property
    def text(self) -> str:
        return self._line.text

    @property
    def is_open(self) -> bool:
        return bool(self._task and not self._task.done())

    @property
    def is_typing(self) -> bool:
        """Whether a line is begun, if only with keys that are not read yet."""
        is_reading = self._takes_keys and self.is_open
        return bool(self.text or (is_reading and keyboard.has_unread_keys()))

    async def draw(self, *, takes_keys: bool) -> None:
        if self._task and (self._task.done() or takes_keys != self._takes_keys):
            await self.close()
        self._frame, self._takes_keys = None, takes_keys
        if self._task is None:
            is_running = asyncio.Event()
            self._task = asyncio.create_task(self._run(is_running.set))
            await is_running.wait()
        elif self._app:
            self._app.invalidate()

    def print(self, text: str) -> None:
        """Above the frame. The terminal stays raw meanwhile, so that no key is echoed or lost."""
        if self._app and self._app.is_running:
            self._app.renderer.erase()
            self._app.invalidate()
        self._console.print(safe(text), soft_wrap=True)

    async def close(self) -> None:
        if task := self._task:
            self._exit()
            await asyncio.shield(task)
            self._task = None

    def _exit(self, *signals: Callable[[], None]) -> None:
        self._signals += signals
        if self._app and self._app.is_running and not self._app.is_done:
            self._app.exit()

    async def _run(self, on_start: Callable[[], None]) -> None:
        """A signal that ends or stops the process takes effect once the terminal is restored."""
        loop = asyncio.get_running_loop()
        with ExitStack() as exits:
            exits.callback(on_start)
            exits.callback(self._send_signals)
            for each in _LEAVING:
                if signal.getsignal(each) == signal.SIG_DFL:  # Under `nohup`, SIGHUP is ignored.
                    loop.add_signal_handler(each, self._exit, partial(signal.raise_signal, each))
                    exits.callback(loop.remove_signal_handler, each)
            keys = create_input() if self._takes_keys else exits.enter_context(create_pipe_input())
            self._app = Application(
                self._layout(),
                key_bindings=self._bindings(),
                erase_when_done=True,
                input=keys,
                output=terminal_output(),
            )
            try:
                await self._app.run_async(
                    on_start, set_exception_handler=False, handle_sigint=False
                )
            except EOFError:
                self._parts.on_end_of_input()

    def _send_signals(self) -> None:
        while self._signals:
            self._signals.pop(0)()

    def _layout(self) -> Layout:
        frame = Window(FormattedTextControl(self._rendered), dont_extend_height=True)
        hint = Window(FormattedTextControl(self._parts.hint), height=1, style="ansibrightblack")
        prompt = BeforeInput(self._parts.prompt, PROMPT_STYLE)
        line = Window(
            BufferControl(self._line, input_processors=[prompt]),
            height=Dimension(min=1, max=TYPING_ROWS),
            dont_extend_height=True,
            wrap_lines=True,
        )
        return Layout(HSplit([frame, hint, line] if self._takes_keys else [frame]))

    def _rendered(self) -> ANSI:
        """Kept until the next `draw`, so that a key costs no new frame."""
        rows, columns = size = terminal_output().get_size()
        if self._frame is None or self._frame[0] != size:
            # Leave a part of the screen for what was printed last, such as a question.
            height = max(1, rows - 1 - TYPING_ROWS - rows // 6)
            with self._console.capture() as captured:
                self._console.size = (columns, rows)
                self._console.print(self._parts.frame(columns - 1, height), width=columns - 1)
            self._frame = size, ANSI(captured.get().removesuffix("\n"))
        return self._frame[1]

    def _bindings(self) -> KeyBindings:
        """A raw terminal sends no signals, so these keys send them as it would have."""
        bindings = KeyBindings()
        for key, number in _SIGNAL_KEYS.items():
            send = partial(os.killpg, os.getpgrp(), number)
            bindings.add(key)(partial(self._on_signal_key, send))

        @bindings.add("enter")
        def _(_: KeyPressEvent) -> None:
            self._line.validate_and_handle()

        @bindings.add("c-d", filter=Condition(lambda: not self._line.text))
        def _(_: KeyPressEvent) -> None:
            self._parts.on_end_of_input()

        return bindings

    def _on_signal_key(self, send: Callable[[], None], _: KeyPressEvent) -> None:
        self._exit(send)
