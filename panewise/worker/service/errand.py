"""A call that blocks on the cluster, made on a thread of its own so that the worker's loop keeps turning."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from queue import SimpleQueue
from typing import Generic, TypeVar

Answer = TypeVar("Answer")
_Call = tuple[Callable[[], Answer], Future[Answer]]


class Errand(Generic[Answer]):
    """One call at a time. Unlike an executor's threads, one that hangs does not keep the process from ending."""

    def __init__(self, name: str) -> None:
        self.began = 0.0
        """When the latest call was started."""
        self._future: Future[Answer] | None = None
        self._calls: SimpleQueue[_Call[Answer] | None] = SimpleQueue()
        # One thread for all the calls allocates from one heap, whose pages are then already mapped.
        threading.Thread(target=_serve, args=[self._calls], name=name, daemon=True).start()

    @property
    def out(self) -> bool:
        """Whether a call has been started and not yet collected."""
        return self._future is not None

    def due(self, seconds: float) -> bool:
        """Whether no call is out, and the latest was started at least `seconds` ago."""
        return not self.out and time.monotonic() - self.began >= seconds

    def start(self, call: Callable[[], Answer]) -> None:
        """Make the call."""
        self.began, self._future = time.monotonic(), Future()
        self._calls.put((call, self._future))

    def collect(self, seconds: float = 0) -> Answer | None:
        """Return what the call returned, or raise what it raised, once. Return None if it is not over in `seconds`."""
        future = self._future
        if future is None or not (future.done() or (seconds > 0 and wait([future], seconds).done)):
            return None
        self._future = None
        return future.result()

    def close(self) -> None:
        """End the thread, once any call that is out has returned."""
        self._calls.put(None)


def _serve(calls: SimpleQueue[_Call[Answer] | None]) -> None:
    while errand := calls.get():
        call, future = errand
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)
        # A call holds its records, which must not stay in memory until the next one.
        del errand, call, future
