"""Where the untracked items occur, so that one that becomes frequent is found without reading the whole tree."""

import numpy as np

from panewise.arrays import Flags, Ints, Longs
from panewise.jit import leaf
from panewise.miners.miner import Pane
from panewise.miners.pairs import UNTRACKED

_TAKEN = -1
_LAST_NUMBER = 1 << 30


class Sightings:
    """An unordered log of items and transaction numbers. Entries that have left the window go when it is full."""

    def __init__(self) -> None:
        self._items = self._numbers = np.zeros(0, np.int32)
        self._size = 0
        self._oldest = 0

    def expire(self, transactions: int) -> None:
        """Move the start of the window on."""
        self._oldest += transactions

    def note(self, pane: Pane, positions: Longs, slots: Ints, with_slot: bool) -> None:
        """Log the items that have, or that lack, one of the `slots`. `positions` count from the start of the window."""
        if self._size + len(pane.items) >= len(self._items) or self._oldest > _LAST_NUMBER:
            live = self._numbers[: self._size] >= self._oldest
            items, numbers = self._items[: self._size][live], self._numbers[: self._size][live] - self._oldest
            self._size, self._oldest = len(items), 0
            self._items, self._numbers = np.empty((2, len(items) * 3 // 2 + 2 * len(pane.items) + 1), np.int32)
            self._items[: self._size], self._numbers[: self._size] = items, numbers
        self._size = _note(pane, positions + self._oldest, slots, with_slot, self._items, self._numbers, self._size)

    def take(self, slots: Ints, transactions: int) -> Longs:
        """Forget the items that have one of the `slots`, and return the positions of the transactions that hold any."""
        found: Flags = np.zeros(transactions, np.bool_)
        _take(self._items[: self._size], self._numbers, slots, self._oldest, found)
        return np.flatnonzero(found)


@leaf
def _note(pane: Pane, own: Longs, slots: Ints, with_slot: bool, items: Ints, numbers: Ints, size: int) -> int:
    for t in range(len(own)):
        for i in range(pane.starts[t], pane.starts[t + 1]):
            item = pane.items[i]
            items[size], numbers[size] = item, own[t]
            size += (slots[item] != UNTRACKED) == with_slot
    return size


@leaf
def _take(items: Ints, numbers: Ints, slots: Ints, oldest: int, found: Flags) -> None:
    for i in range(len(items)):
        if slots[items[i]] != UNTRACKED and numbers[i] >= oldest:
            found[numbers[i] - oldest] = True
            numbers[i] = _TAKEN
