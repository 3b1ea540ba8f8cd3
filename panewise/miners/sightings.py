"""Where the untracked items occur, so that one that becomes frequent is found without reading the whole tree."""

from collections import deque
from typing import NamedTuple

import numpy as np

from panewise.arrays import Ints, Words, grown
from panewise.jit import inner, leaf
from panewise.miners.miner import Pane
from panewise.miners.pairs import SPARE_BITS, UNTRACKED, bit, list_bits
from panewise.miners.runs import fill_run
from panewise.vectors import assume_columns

_BIT, _EARLIER = range(_COLUMNS := 2)


class _Log(NamedTuple):
    """A ring of entries, whose number is a power of two. Each has a transaction's bit, and the item's entry before."""

    entries: Ints
    latest: Ints
    """By item. Entries are numbered modulo 2^32."""


class Sightings:
    """Each untracked item has a chain of entries, newest first. As many of them as its count are in the window."""

    def __init__(self) -> None:
        self._log = _Log(np.empty((1024, _COLUMNS), np.int32), np.zeros(0, np.int32))
        self._end = 0
        self._batches: deque[tuple[int, int]] = deque()
        """Where each batch of entries starts, and the number of the transaction after its last."""

    def expire(self, oldest: int) -> None:
        """Let go of the entries that are about transactions before the `oldest`."""
        while self._batches and self._batches[0][1] <= oldest:
            self._batches.popleft()

    def note(self, pane: Pane, first: int, ring: int, slots: Ints) -> None:
        """Log the items that lack one of the `slots`. The pane starts with transaction number `first`."""
        self._open(len(pane.items), first + pane.size, len(slots))
        self._end = _note(self._log, self._end, pane, first % ring, ring, slots, np.empty_like(pane.items))

    def note_rows(self, items: Ints, counts: Ints, rows: Words, slots: Ints, oldest: int, stop: int) -> None:
        """Log some items that are about to lose their slots. The window is the transactions from `oldest` to `stop`."""
        self._open(int(counts.sum()), stop, len(slots))
        origin, bits = oldest % (64 * rows.shape[1]), np.empty(counts.max() + SPARE_BITS, np.int32)
        self._end = _note_rows(self._log, self._end, items, rows, slots, origin, bits)

    def set_bits(self, items: Ints, counts: Ints, rows: Words, slots: Ints) -> None:
        """Set the bits of some logged items in the rows of their new `slots`. `counts` is by item."""
        _set_bits(self._log, items, counts, rows, slots)

    def _open(self, entries: int, stop: int, ids: int) -> None:
        self._batches.append((self._end, stop))
        ring, latest = self._log
        if factor := ((self._end + entries - self._batches[0][0]) // len(ring)).bit_length():
            ring = np.tile(ring, (1 << factor, 1))
        self._log = _Log(ring, grown(latest, ids))


@inner
def _append(log: _Log, end: int, item: int, position: int, kept: bool) -> int:
    entry, earlier = log.entries[end & len(log.entries) - 1], log.latest[item]
    entry[_BIT], entry[_EARLIER] = position, earlier
    log.latest[item] = end
    return end + kept


@leaf
def _note(log: _Log, end: int, pane: Pane, origin: int, ring: int, slots: Ints, bits: Ints) -> int:
    assume_columns(log.entries, _COLUMNS)
    for t in range(len(pane.starts) - 1):
        fill_run(bits, pane.starts[t], origin + t - ring * (origin + t >= ring), pane.starts[t + 1] - pane.starts[t])
    for i in range(len(pane.items)):
        end = _append(log, end, pane.items[i], bits[i], slots[pane.items[i]] == UNTRACKED)
    return end


@leaf
def _note_rows(log: _Log, end: int, items: Ints, rows: Words, slots: Ints, origin: int, bits: Ints) -> int:
    for item in items:
        size = list_bits(rows[slots[item]], bits)
        for wrapped in range(2):
            for i in range(size):
                if (bits[i] < origin) == wrapped:
                    end = _append(log, end, item, bits[i], True)
    return end


@leaf
def _set_bits(log: _Log, items: Ints, counts: Ints, rows: Words, slots: Ints) -> None:
    for item in items:
        row, at = rows[slots[item]], log.latest[item]
        for _ in range(counts[item]):
            entry = log.entries[at & len(log.entries) - 1]
            row[entry[_BIT] >> 6] |= bit(entry[_BIT])
            at = entry[_EARLIER]
