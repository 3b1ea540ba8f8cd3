"""The thread that slides, mines and encodes, beside the one that reads and decodes."""

import threading
import time
from collections.abc import Callable

from panewise.worker.service.stage import MAX_UNSENT_BYTES
from panewise.worker.service.window import Window

TURN_SECONDS = 0.02
"""A window keeps the thread this long, so that its tree stays in the CPU's cache."""


class MiningThread:
    """Shares its time evenly among the windows that have work, however slow their slides are."""

    def __init__(self) -> None:
        self._spent: dict[Window, float] = {}
        self._clock = 0.0
        """What the window served last had spent. A window that was idle earns no credit."""
        self._changed = threading.Condition()
        self._closed = False
        self._failure: BaseException | None = None
        self._thread = threading.Thread(target=self._run, name="mining", daemon=True)
        self._thread.start()

    def add(self, window: Window) -> None:
        """Work on a window from now on."""
        with self._changed:
            self._spent[window] = self._clock

    def remove(self, window: Window) -> None:
        """Stop working on a window. A slide that is under way runs to its end, unread."""
        with self._changed:
            del self._spent[window]

    def wake(self) -> None:
        """Say that there is new work or new room for output. Raise what the thread has failed with, if it has."""
        if self._failure:
            raise self._failure
        with self._changed:
            self._changed.notify_all()

    def wait_for(self, condition: Callable[[], bool], seconds: float) -> bool:
        """Return whether `condition` is true, or the thread makes it so within `seconds`."""
        with self._changed:
            return self._changed.wait_for(condition, seconds)

    def close(self, seconds: float) -> None:
        """End the thread, giving the slide that is under way `seconds` to finish."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._thread.join(seconds)

    def _run(self) -> None:
        try:
            while self._turn():
                pass
        except BaseException as failure:
            self._failure = failure

    def _turn(self) -> bool:
        with self._changed:
            while True:
                if self._closed:
                    return False
                room = MAX_UNSENT_BYTES - sum(window.unsent for window in self._spent)
                if room > 0 and (waiting := [window for window in self._spent if window.busy]):
                    break
                self._changed.wait()
            window = min(waiting, key=self._spent.__getitem__)
            self._clock = max(self._clock, self._spent[window])
        began, limit = time.perf_counter(), window.unsent + room
        while window.busy and window.unsent < limit and time.perf_counter() - began < TURN_SECONDS:
            window.step()
        with self._changed:
            if window in self._spent:
                self._spent[window] = self._clock + time.perf_counter() - began
            self._changed.notify_all()
        return True
