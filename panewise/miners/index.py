"""An index over the window's frequent items, derived from the TPT-tree and kept up to date from the panes alone.

The tree is read again only for an item that has just become frequent. Its memory is in proportion to the window's:
where more items are frequent than it has room for, the rarest stay untracked, and the search projects them by lists.
"""

from math import isqrt

import numpy as np

from panewise.arrays import Flags, Ints, Longs, Words, grown
from panewise.miners import pairs as kernels
from panewise.miners.miner import Pane
from panewise.miners.pairs import UNTRACKED, Selection, Tables
from panewise.miners.tpt_tree import TptTree
from panewise.vectors import BLOCK, bit_rows, row_words

MAX_SLOTS = 4096
_FREE_ROW_BYTES = 64 << 20
_SCAN_TRANSACTIONS = 16384
_NO_ITEMS = np.zeros(0, np.int32)

# An item is tracked from a little below the minimum count, and dropped well below it, so that the tree is seldom read.
_EARLY, _LATE = 0.7, 0.5
_LONG_WINDOW_PANES, _FEW_ITEMS = 8, 256


class Index:
    """Bit rows and pair counts for a window of up to `capacity` transactions."""

    def __init__(self, tree: TptTree) -> None:
        self._tree = tree
        self.words = row_words(len(tree.table))
        self.capacity = 64 * self.words
        self.tables = Tables(_NO_ITEMS, _NO_ITEMS, bit_rows(0, self.words), _NO_ITEMS, bit_rows(0, 0))
        self._floor = 0
        self._oldest = 0

    def add(self, pane: Pane) -> Words:
        """Count the pane that the tree has just taken, and return its bit rows."""
        return self._apply(pane, 1, self._oldest + len(self._tree.table) - pane.size)

    def expire(self, pane: Pane) -> Words:
        """Discount the pane that the tree has just dropped, and return its bit rows."""
        self._oldest += pane.size
        return self._apply(pane, -1, self._oldest - pane.size)

    @property
    def origin(self) -> int:
        """The bit of the window's first transaction."""
        return self._oldest % self.capacity

    def track(self, frequent: Longs, min_count: int) -> Longs:
        """Make sure of rows and pairs for the `frequent` items, as far as there is room. Return the newly tracked."""
        self._cover_all_ids()
        if not self._floor <= min_count <= 1.2 * self._floor:
            self._floor = min_count
            self.tables.links.fill(0)
            kernels.link(self.tables, min_count)
        counts, slots, owners = self._tree.counts, self.tables.slots, self.tables.owners
        lowest = self._lowest_with_room(frequent)
        missing = frequent[slots[frequent] == UNTRACKED]
        tracked = owners[owners != UNTRACKED]
        if counts[missing].max(initial=0) < lowest and len(tracked) <= 3 * len(frequent) + _FEW_ITEMS:
            return missing[:0]

        near = np.flatnonzero(counts >= max(1, int(_LATE * min_count)))
        lowest = self._lowest_with_room(near)
        self._drop(tracked[counts[tracked] < max(int(_LATE * min_count), lowest)])
        early = len(self._tree.rows) >= _LONG_WINDOW_PANES or len(near) <= _FEW_ITEMS
        wanted = max(int(_EARLY * min_count) if early else min_count, lowest)
        new = near[(counts[near] >= wanted) & (slots[near] == UNTRACKED)]
        new = new[np.argsort(-counts[new])]
        if len(new):
            self._admit(new)
        return new

    def _lowest_with_room(self, items: Longs) -> int:
        """Return the lowest count from which there is a slot for each of `items`."""
        occurrences = self._tree.occurrences
        row_bytes = max(_FREE_ROW_BYTES, 16 * occurrences)
        room = min(MAX_SLOTS, 12 * isqrt(occurrences), row_bytes // (8 * self.words))
        if len(items) <= room:
            return 1
        return int(np.partition(self._tree.counts[items], -room - 1)[-room - 1]) + 1

    def _cover_all_ids(self) -> None:
        if len(self.tables.slots) < len(self._tree.counts):
            self.tables = self.tables._replace(slots=grown(self.tables.slots, len(self._tree.counts), UNTRACKED))

    def _apply(self, pane: Pane, sign: int, position: int) -> Words:
        self._cover_all_ids()
        tables = self.tables
        selection, pairs = _select(pane, tables.slots, _NO_ITEMS)
        pane_rows = bit_rows(len(tables.owners), row_words(pane.size))
        kernels.flip(tables.rows, selection, position)
        kernels.flip(pane_rows, selection, 0)
        leads: Flags = tables.owners != UNTRACKED
        if _rows_are_cheaper(int(np.count_nonzero(leads)) ** 2 / 2, pane_rows.shape[1], pairs):
            kernels.count_on_rows(tables, pane_rows, leads, sign, self._floor)
        else:
            kernels.count_listed(tables, selection, sign, self._floor)
        return pane_rows

    def _drop(self, items: Ints) -> None:
        tables = self.tables
        slots = tables.slots[items]
        kernels.release(tables, slots, self._floor)
        tables.rows[slots] = 0
        tables.owners[slots] = tables.slots[items] = UNTRACKED

    def _admit(self, items: Longs) -> None:
        """Give slots to `items`, and read the tree from its newest transaction back until all theirs are found."""
        tree = self._tree
        in_use = int(np.count_nonzero(self.tables.owners != UNTRACKED)) + len(items)
        if in_use > len(self.tables.owners):
            self._grow(min(MAX_SLOTS, in_use + in_use // 8))
        tables = self.tables
        others = tables.slots.copy() if in_use > len(items) else _NO_ITEMS
        slots = np.flatnonzero(tables.owners == UNTRACKED)[: len(items)]
        leads = np.full_like(tables.slots, UNTRACKED)
        leads[items] = tables.slots[items] = slots
        tables.owners[slots] = items

        unseen = int(tree.counts[items].sum())
        mean_length = tree.counts[tables.owners[tables.owners != UNTRACKED]].sum() / len(tree.table)
        on_rows = _rows_are_cheaper(len(items) * in_use, self.words, unseen * mean_length)
        stop = len(tree.table)
        while unseen:
            start = max(0, stop - _SCAN_TRANSACTIONS)
            selection, _ = _select(tree.read(tree.table[start:stop]), leads, others)
            kernels.flip(tables.rows, selection, self._oldest + start)
            if not on_rows:
                kernels.count_listed(tables, selection, 1, self._floor)
            unseen -= int((selection.bounds[:, kernels.LEADS_END] - selection.bounds[:, kernels.BEGIN]).sum())
            stop = start
        if on_rows:
            admitted = np.zeros(len(tables.owners), np.bool_)
            admitted[slots] = True
            kernels.count_on_rows(tables, tables.rows, admitted, 1, self._floor)

    def _grow(self, size: int) -> None:
        old = self.tables
        self.tables = new = Tables(
            old.slots,
            np.full(size, UNTRACKED, np.int32),
            bit_rows(size, self.words),
            np.zeros(size * (size - 1) // 2, np.int32),
            bit_rows(size, row_words(size)),
        )
        for before, after in zip(old[1:], new[1:], strict=True):
            after[tuple(map(slice, before.shape))] = before


def _select(pane: Pane, leads: Ints, others: Ints) -> tuple[Selection, int]:
    selection = Selection(np.empty(len(pane.items) + 1, np.int32), np.empty((pane.size, 3), np.int64))
    return selection, kernels.select(pane, leads, others, selection)


def _rows_are_cheaper(cells: float, words: int, listed_pairs: float) -> bool:
    """Compare the two ways to count pairs. One listed pair costs about as much as two vectors of a row."""
    return cells * (3 + words / BLOCK / 2) < listed_pairs
