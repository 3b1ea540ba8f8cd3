"""What every command shares as a process: exit codes, notes on standard error, and signals."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from panewise.errors import InputError
from panewise.worker.logs import printable

DONE, FAILED, BAD_INPUT, LIMITED, INTERRUPTED = 0, 1, 2, 3, 130


def exit_code(error: Exception) -> int:
    """Return the exit code of a command that ends in `error`."""
    return BAD_INPUT if isinstance(error, InputError) else FAILED


def say(message: str) -> None:
    """Tell the user something, on one line of standard error."""
    print(f"panewise: {printable(message)}", file=sys.stderr, flush=True)


@contextmanager
def stop_flag() -> Iterator[threading.Event]:
    """Turn SIGTERM and Ctrl-C into a flag. An exception raised inside a Kafka call would lose its batch."""
    stop = threading.Event()
    # A handler can run while the main thread holds the event's lock, so another thread has to take that lock.
    before = {
        number: signal.signal(number, lambda *_: _thread.start_new_thread(stop.set, ()))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
