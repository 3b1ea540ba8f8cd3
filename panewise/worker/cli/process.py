"""What every command shares as a process: exit codes, notes on standard error, output and signals."""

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


def emit(chunk: bytes) -> None:
    """Write all of `chunk` to standard output. Unbuffered, as under `python -u`, one write may take only a part."""
    rest = memoryview(chunk)
    while rest:
        rest = rest[sys.stdout.buffer.write(rest) :]


@contextmanager
def stop_flag(patience: int = 0) -> Iterator[threading.Event]:
    """Turn SIGTERM and Ctrl-C into a flag, since an exception raised inside a Kafka call would lose its batch.

    With `patience`, a command that is still blocked so many seconds later, as on a pipe, is interrupted after all.
    """
    stop = threading.Event()

    def on_signal(*_: object) -> None:
        # This can run while the main thread holds the event's lock, so another thread has to take that lock.
        _thread.start_new_thread(stop.set, ())
        if patience:
            signal.signal(signal.SIGALRM, signal.default_int_handler)
            signal.alarm(patience)

    before = {number: signal.signal(number, on_signal) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        if stop.is_set():
            signal.alarm(0)
        for number, handler in before.items():
            signal.signal(number, handler)
