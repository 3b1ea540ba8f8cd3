"""A call that blocks on the cluster, made on a thread of its own so that the worker's loop keeps turning."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

Answer = TypeVar("Answer")


class Errand(Generic[Answer]):
    """One call at a time. Unlike an executor's threads, one that hangs does not keep the process from ending."""

    def __init__(self, name: str) -> None:
        self.began = 0.0
        """When the latest call was started."""
        self._name = name
        self._future: Future[Answer] | None = None

    @property
    def out(self) -> bool:
        """Whether a call has been started and not yet collected."""
        return self._future is not None

    def due(self, seconds: float) -> bool:
        """Whether no call is out, and the latest was started at least `seconds` ago."""
        return not self.out and time.monotonic() - self.began >= seconds

    def start(self, call: Callable[[], Answer]) -> None:
        """Make the call."""
        future: Future[Answer] = Future()

        def run() -> None:
            try:
                future.set_result(call())
            except BaseException as error:
                future.set_exception(error)

        self.began, self._future = time.monotonic(), future
        threading.Thread(target=run, name=self._name, daemon=True).start()

    def collect(self, seconds: float = 0) -> Answer | None:
        """Return what the call returned, or raise what it raised, once. Return None if it is not over in `seconds`."""
        future = self._future
        if future is None or not (future.done() or (seconds > 0 and wait([future], seconds).done)):
            return None
        self._future = None
        return future.result()
