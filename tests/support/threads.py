"""Work that goes on beside a test."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event


@contextmanager
def in_background(work: Callable[[Event], object]) -> Iterator[None]:
    """Run `work` on a thread. When the block ends, set its event, wait for it, and raise what it raised."""
    done = Event()
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(work, done)
        try:
            yield
        finally:
            done.set()
    future.result()
