"""Where a board is shown: a live screen on a terminal, and plain lines anywhere else."""

import logging
import os
import select
import sys
import termios
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from typing import Protocol

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from panewise.worker.logs import printable
from panewise.worker.view.board import Board, Window
from panewise.worker.view.digest import plain_lines
from panewise.worker.view.screen import frame

PLAIN_ROWS = 10
FRAME_SECONDS = 0.1
KEPT_LOGS = 20
PROMPT_LINES = 3
"""The lines that the last frame leaves for what follows it."""


class Display(Protocol):
    """Shows a board as it changes."""

    def show(self, window: Window) -> None:
        """Take note of a window that has just become whole."""

    def turn(self, status: str) -> bool:
        """Bring the display up to date. Return False once the user has had enough."""


@contextmanager
def open_display(board: Board, top: int | None) -> Iterator[Display]:
    """Open the display that suits standard output. A live screen leaves its last frame behind."""
    console = Console()
    if not sys.stdout.isatty() or console.is_dumb_terminal or console.options.ascii_only:
        yield _Plain(board, top or PLAIN_ROWS)
        return
    live = Live(console=console, screen=True, auto_refresh=False)
    with _held_logs() as logs, _single_keys() as keyboard, live:
        screen = _Screen(board, top, live, logs, keyboard)
        yield screen
    if board.windows:
        console.print(screen.frame(Text(), PROMPT_LINES))


class _Plain:
    def __init__(self, board: Board, rows: int) -> None:
        self.board, self.rows = board, rows

    def show(self, window: Window) -> None:
        sys.stdout.buffer.write("\n".join([*plain_lines(self.board, window.source, self.rows), ""]).encode())

    def turn(self, status: str) -> bool:
        sys.stdout.buffer.flush()
        # `watch | head` must end even if no further result comes.
        pipe = select.poll()
        pipe.register(1, select.POLLERR)
        return not pipe.poll(0)


class _Screen:
    def __init__(self, board: Board, top: int | None, live: Live, logs: "_HeldLogs", keyboard: int | None) -> None:
        self.board, self.top, self.live, self.logs, self.keyboard = board, top, live, logs, keyboard
        self.selected = 0
        self.drawn: object = None
        self.drawn_at = 0.0

    def show(self, window: Window) -> None:
        """Leave it to the next turn, so that a backlog is not drawn window by window."""

    def turn(self, status: str) -> bool:
        keys = b""
        if self.keyboard is not None and select.select([self.keyboard], [], [], 0)[0]:
            keys = os.read(self.keyboard, 64)
        self.selected += keys.count(b"\x1b[C") + keys.count(b"\t") - keys.count(b"\x1b[D")
        footer = self._footer(status)
        state = (self.board.results, self.selected, self.live.console.size, footer)
        if state != self.drawn and time.monotonic() - self.drawn_at >= FRAME_SECONDS:
            self.live.update(self.frame(footer), refresh=True)
            self.drawn, self.drawn_at = state, time.monotonic()
        return b"q" not in keys

    def frame(self, footer: Text, spare_lines: int = 0) -> Group:
        sources = self.board.sources()
        source = sources[self.selected % len(sources)] if sources else None
        width, height = self.live.console.size
        return frame(self.board, source, footer, width, height - spare_lines, self.top)

    def _footer(self, status: str) -> Text:
        hints = [printable(status)]
        if self.keyboard is not None:
            hints += [f"← → {len(self.board.windows)} partitions"] * (len(self.board.windows) > 1) + ["q quits"]
        footer = Text(" · ".join(hints), "dim")
        for record in self.logs.buffer[-1:]:
            if time.time() - record.created < 10:
                return Text(printable(record.getMessage()), "yellow")
        return footer


class _HeldLogs(BufferingHandler):
    def flush(self) -> None:
        del self.buffer[0:-KEPT_LOGS]


@contextmanager
def _held_logs() -> Iterator[_HeldLogs]:
    """Hold log lines back while they would tear the screen, and write the latest ones afterwards."""
    logger, held = logging.getLogger("panewise"), _HeldLogs(KEPT_LOGS)
    handlers, logger.handlers = logger.handlers, [held]
    try:
        yield held
    finally:
        logger.handlers = handlers
        for record in held.buffer:
            logger.handle(record)


def _in_background() -> bool:
    """A background job, such as one under `timeout`, would be suspended for touching the keyboard."""
    try:
        return os.tcgetpgrp(sys.stdin.fileno()) != os.getpgrp()
    except OSError:
        return False


@contextmanager
def _single_keys() -> Iterator[int | None]:
    """Yield the keyboard's file descriptor, set to give each key as it is pressed, or None if there is none."""
    if not sys.stdin.isatty() or _in_background():
        yield None
        return
    keyboard = sys.stdin.fileno()
    before = termios.tcgetattr(keyboard)
    tty.setcbreak(keyboard)
    try:
        yield keyboard
    finally:
        termios.tcsetattr(keyboard, termios.TCSAFLUSH, before)
