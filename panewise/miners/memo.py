"""The counts that one slide's search leaves for the next."""

import numpy as np

from panewise.arrays import Longs, Words
from panewise.miners.cofi_search import MEMO_KEY, NO_KEY, Carry
from panewise.miners.index import MAX_SLOTS
from panewise.vectors import BLOCK, bit_rows

_FIRST_LIST = 1 + MAX_SLOTS
_MOST_ENTRIES = 4_000_000
_EMPTY = np.array([[NO_KEY, 0, 0]], np.int64)
_NO_ROWS = bit_rows(0, BLOCK)


class Memo:
    """Two tables of counts that take turns. The older is of use only if exactly one slide lies between them."""

    def __init__(self) -> None:
        self._before, self._now = _EMPTY, _EMPTY
        self._changed, self._left = _NO_ROWS, 0
        self._changes: list[Words | None] = []
        self._noted = 0
        self._written = False
        self.usable = False
        """The older table holds counts of the last window."""

    def expired(self, rows: Words | None) -> None:
        """Take the bit rows of a pane that has left, or None if they were not worth making."""
        self._written &= not self._changes
        self._changes = [rows]

    def added(self, rows: Words | None) -> None:
        """Take the bit rows of a pane that has come, likewise."""
        self._written &= len(self._changes) == 1
        self._changes = [*self._changes[-1:], rows]

    def turn(self) -> None:
        """Make the last search's table the older one, if the window has moved since."""
        if self._changes:
            changes = [rows for rows in self._changes if rows is not None]
            self.usable = self._written and len(changes) == 2
            if self.usable:
                left, came = changes
                self._changed, self._left = bit_rows(len(came), came.shape[1] + left.shape[1], np.empty), came.shape[1]
                np.concatenate((came, left), axis=1, out=self._changed)
            self._before, self._now = self._now, self._before
            self._changes, self._written = [], False

    def open(self, noting: bool, depth: int) -> tuple[Carry, int]:
        """Return the tables for a search, and where its first list goes: 0 if it is to note nothing."""
        if noting:
            entries = min(max(2 * self._noted, 1 << 18), _MOST_ENTRIES)
            if 4 * len(self._now) < 3 * entries:
                self._now = np.empty((entries, 3), np.int64)
            self._now[:_FIRST_LIST, MEMO_KEY] = NO_KEY
        change_rows = bit_rows(depth, self._changed.shape[1], np.empty)
        before: Longs = self._before if self.usable else _EMPTY
        return Carry(before, self._now, self._changed, self._left, change_rows), _FIRST_LIST * noting

    def close(self, noted: int) -> None:
        """Record how much of the newer table a search has used."""
        self._noted, self._written = noted, noted > 0
