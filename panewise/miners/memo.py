"""The counts that one slide's search leaves for the next."""

import numpy as np

from panewise.arrays import Words
from panewise.miners.cofi_search import MEMO_COLUMNS, MEMO_KEY, NO_KEY, Carry
from panewise.miners.index import MAX_SLOTS, NO_ROWS
from panewise.vectors import bit_rows, row_words

_FIRST_LIST = 1 + MAX_SLOTS
_MOST_ENTRIES = 8_000_000
_EMPTY = np.array([[NO_KEY, 0, 0]], np.int32)


class Memo:
    """Two tables of counts that take turns. The older is of use only if exactly one slide lies between them."""

    def __init__(self) -> None:
        self._before, self._now = _EMPTY, _EMPTY
        self._changes = self._change_rows = NO_ROWS
        self._moves = 0
        self._noted = 0
        self._written = False
        self.usable = False
        """The older table holds counts of the last window."""

    def expiring(self, slots: int, pane_size: int) -> Words:
        """Return the rows for the bits of a pane that leaves and of the next that comes, if they will be of use."""
        self._written &= not self._moves
        self._moves += 1
        self._changes = bit_rows(slots, 2 * row_words(pane_size)) if self._written else NO_ROWS
        return self._changes

    def adding(self, pane_size: int) -> Words:
        """Return the same rows, for the pane that comes."""
        self._written &= self._moves == 1 and 2 * row_words(pane_size) <= self._changes.shape[1]
        self._moves += 1
        return self._changes if self._written else NO_ROWS

    def turn(self) -> None:
        """Make the last search's table the older one, if the window has moved since."""
        if self._moves:
            self.usable = self._written and self._moves == 2
            self._before, self._now = self._now, self._before
            self._moves, self._written = 0, False

    def open(self, noting: bool, depth: int) -> tuple[Carry, int]:
        """Return the tables for a search, and where its first list goes: 0 if it is to note nothing."""
        if noting:
            entries = min(max(2 * self._noted, 1 << 18), _MOST_ENTRIES)
            if 4 * len(self._now) < 3 * entries:
                self._now = np.empty((entries, MEMO_COLUMNS), np.int32)
            self._now[:_FIRST_LIST, MEMO_KEY] = NO_KEY
        if len(self._change_rows) < depth or self._change_rows.shape[1] != self._changes.shape[1]:
            self._change_rows = bit_rows(2 * depth, self._changes.shape[1], np.empty)
        return Carry(
            self._before if self.usable else _EMPTY, self._now, self._changes, self._change_rows
        ), _FIRST_LIST * noting

    def close(self, noted: int) -> None:
        """Record how much of the newer table a search has used."""
        self._noted, self._written = noted, noted > 0
