"""Numbers for the cells of a table, such that equal cells get the same one."""

import os
from typing import NamedTuple

import numpy as np

from panewise.arrays import Bytes, Ints, Longs, grown
from panewise.jit import inner, leaf
from panewise.scanning import STRIDE, copy_span, hash_of, same_bytes

_SLOTS_A_NAME = 4


class _Table(NamedTuple):
    """Name `i` is `text[bounds[i]:bounds[i + 1]]`. A slot of the hash table holds a name's number, or -1."""

    text: Bytes
    bounds: Longs
    slots: Ints
    seed: int


class Numbering:
    """Numbers names from 0, in the order of their first appearance."""

    def __init__(self) -> None:
        seed = int.from_bytes(os.urandom(7))
        self._table = _Table(np.zeros(STRIDE, np.uint8), np.zeros(1, np.int64), np.zeros(0, np.int32), seed)
        self.size = 0

    def of(self, text: Bytes, begins: Longs, ends: Longs) -> Ints:
        """Return the number of each span of a padded text."""
        numbers = np.empty(len(begins), np.int32)
        done = 0
        while done < len(begins):
            self._make_room(len(text))
            done, self.size = _number(self._table, self.size, text, begins, ends, done, numbers)
        return numbers

    def spans(self) -> tuple[Bytes, Longs, Longs]:
        """Return all the names: their text, where each begins and where each ends."""
        return self._table.text, self._table.bounds[: self.size], self._table.bounds[1 : self.size + 1]

    def name(self, number: int) -> str:
        """Return the name that has a number."""
        text, bounds, _, _ = self._table
        return text[bounds[number] : bounds[number + 1]].tobytes().decode()

    def _make_room(self, text_bytes: int) -> None:
        text, bounds, slots, seed = self._table
        text = grown(text, int(bounds[self.size]) + text_bytes + STRIDE)
        if self.size + 1 == len(bounds):
            bounds = grown(bounds, 2 * self.size + 256)
            slots = np.full(_SLOTS_A_NAME * len(bounds), -1, np.int32)
            # Numbered afresh, each name is copied onto itself.
            table, numbers = _Table(text, bounds, slots, seed), np.empty(self.size, np.int32)
            _number(table, 0, text, bounds[: self.size], bounds[1:], 0, numbers)
        self._table = _Table(text, bounds, slots, seed)


@inner
def _slot(table: _Table, text: Bytes, begin: int, end: int) -> int:
    """Return the slot that holds a name, or the empty one where it belongs."""
    slots, bounds = table.slots, table.bounds
    slot: int = np.int64(hash_of(text, begin, end, table.seed) >> np.uint64(34)) * len(slots) >> 30  # type: ignore[assignment]
    while slots[slot] >= 0:
        number = slots[slot]
        if same_bytes(text, begin, end, table.text, bounds[number], bounds[number + 1]):
            break
        slot = slot + 1 if slot + 1 < len(slots) else 0
    return slot


@leaf
def _number(
    table: _Table, size: int, text: Bytes, begins: Longs, ends: Longs, first: int, numbers: Ints
) -> tuple[int, int]:
    """Number the spans from `first` on, until the table is full. Return how many are done, and its new size."""
    slots, bounds = table.slots, table.bounds
    for span in range(first, len(begins)):
        slot = _slot(table, text, begins[span], ends[span])
        if slots[slot] < 0:
            if size + 1 == len(bounds):
                return span, size
            bounds[size + 1] = copy_span(text, begins[span], ends[span], table.text, bounds[size])
            slots[slot] = size
            size += 1
        numbers[span] = slots[slot]
    return len(begins), size
