"""An index over the window's frequent items, derived from the TPT-tree and kept up to date from the panes alone.

The tree is read again only for an item that has just become frequent, or rare. The size follows the window's:
where more items are frequent than it has room for, the rarest stay untracked, and the search projects them by lists.
"""

from collections.abc import Iterator
from math import ceil, isqrt

import numpy as np

from panewise.arrays import Ints, Longs, Words, grown
from panewise.miners import pairs as kernels
from panewise.miners.miner import Pane
from panewise.miners.pairs import CELLS, UNTRACKED, Selection, Tables
from panewise.miners.sightings import Sightings
from panewise.miners.tpt_tree import TptTree
from panewise.vectors import BLOCK, bit_rows, row_words

MAX_SLOTS = 4096
_FREE_ROW_BYTES = 64 << 20
_SCAN_TRANSACTIONS = 16384
_NO_ITEMS = np.zeros(0, np.int32)
_NO_SELECTION = Selection(_NO_ITEMS, np.zeros(0, np.int64))

_SPARSE = 16
"""Where a frequent item may be in less than one transaction in so many, a log finds it faster than reading them all."""
_LONG_WINDOW_PANES = 8
_SPARE_SLOTS = 64


class Index:
    """Bit rows and pair counts for a window of up to `capacity` transactions."""

    def __init__(self, tree: TptTree) -> None:
        self._tree = tree
        self.words = row_words(len(tree.table))
        self.capacity = 64 * self.words
        self.tables = self._new_tables(_NO_ITEMS, 0)
        self._floor = 0
        self._oldest = 0
        self._changing = _NO_ITEMS
        """By item: its slot while it is being admitted or dropped."""
        self._sightings: Sightings | None = None
        self._cells = np.zeros(CELLS, np.int32)

    def add(self, pane: Pane, with_rows: bool) -> Words | None:
        """Count the pane that the tree has just taken, and return its bit rows if they are asked for."""
        self._cover_all_ids()
        first = len(self._tree.table) - pane.size
        if self._sightings:
            self._sightings.note(pane, np.arange(first, first + pane.size), self.tables.slots, with_slot=False)
        return self._apply(pane, 1, self._oldest + first, with_rows)

    def expire(self, pane: Pane, with_rows: bool) -> Words | None:
        """Discount the pane that the tree has just dropped, and return its bit rows if they are asked for."""
        self._oldest += pane.size
        if self._sightings:
            self._sightings.expire(pane.size)
        return self._apply(pane, -1, self._oldest - pane.size, with_rows)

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
        missing: Longs = frequent[slots[frequent] == UNTRACKED]
        crowded = np.count_nonzero(owners != UNTRACKED) > 3 * len(frequent) + _SPARE_SLOTS
        if not crowded and (not len(missing) or counts[missing].max() < self._lowest_with_room(frequent)):
            return missing[:0]

        sparse = _SPARSE * min_count < len(self._tree.table)
        # Margins around the minimum count spare reads. They are widest where each would read the whole window, and
        # of no use where most of it is replaced at every slide.
        margins = (0.7, 0.5) if not sparse else (0.9, 0.7) if len(self._tree.rows) >= _LONG_WINDOW_PANES else (1, 1)
        early, late = (ceil(share * min_count) for share in margins)
        near = (counts >= late).nonzero()[0]
        lowest = self._lowest_with_room(near)
        tracked = owners[owners != UNTRACKED]
        self._drop(tracked[counts[tracked] < max(late, lowest)].astype(np.int64))
        new: Longs = near[(counts[near] >= max(early, lowest)) & (slots[near] == UNTRACKED)]
        self._admit(new[(-counts[new]).argsort()])
        if sparse and len(self._tree.rows) > 1 and not self._sightings:
            self._sightings = Sightings()
            for pane, positions in self._read(np.arange(len(self._tree.table))):
                self._sightings.note(pane, positions, slots, with_slot=False)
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
            self._changing = np.full_like(self.tables.slots, UNTRACKED)

    def _apply(self, pane: Pane, sign: int, origin: int, with_rows: bool) -> Words | None:
        tables, positions, words = self.tables, np.arange(pane.size), row_words(pane.size)
        selection, pairs = _select(pane, tables.slots)
        kernels.flip(tables.rows, selection, positions, origin)
        on_rows = _rows_are_cheaper(len(tables.pairs), words, pairs)
        if not on_rows:
            kernels.count_listed(tables, selection, _NO_SELECTION, sign, self._floor, self._cells)
            if not with_rows:
                return None
        pane_rows = bit_rows(len(tables.owners), words)
        kernels.flip(pane_rows, selection, positions, 0)
        if on_rows:
            columns = bit_rows(words, row_words(64 * len(pane_rows)))
            columns[:, : len(pane_rows)] = pane_rows.T
            kernels.count_on_columns(
                tables, pane_rows, columns, sign, self._floor, np.empty(columns.shape[1], np.int64)
            )
        return pane_rows if with_rows else None

    def _drop(self, items: Longs) -> None:
        if not len(items):
            return
        tables = self.tables
        slots = self._changing[items] = tables.slots[items]
        tables.slots[items] = tables.owners[slots] = UNTRACKED
        bits = np.unpackbits(np.bitwise_or.reduce(tables.rows[slots]).view(np.uint8), bitorder="little")
        self._recount(items, (np.flatnonzero(bits.view(np.bool_)) - self._oldest) % self.capacity, -1)

    def _admit(self, items: Longs) -> None:
        if not len(items):
            return
        in_use = int(np.count_nonzero(self.tables.owners != UNTRACKED)) + len(items)
        if in_use > len(self.tables.owners):
            self._grow(min(MAX_SLOTS, in_use + in_use // 8))
        tables, size = self.tables, len(self._tree.table)
        slots = self._changing[items] = np.flatnonzero(tables.owners == UNTRACKED)[: len(items)]
        self._recount(items, self._sightings.take(self._changing, size) if self._sightings else np.arange(size), 1)
        tables.slots[items], tables.owners[slots] = slots, items

    def _recount(self, items: Longs, positions: Longs, sign: int) -> None:
        """Put in or take out the bits and pairs of the changing `items`, whose transactions are at `positions`."""
        tables, counts, changing = self.tables, self._tree.counts, self._changing
        own = np.zeros(len(tables.owners), np.bool_)
        own[changing[items]] = True
        occurrences, others = int(counts[items].sum()), tables.owners[tables.owners != UNTRACKED]
        listed_pairs = occurrences * (occurrences / 2 + counts[others].sum()) / max(1, len(self._tree.table))
        on_rows = _rows_are_cheaper(len(items) * (len(own) - len(items) / 2), self.words, listed_pairs)
        if on_rows and sign < 0:
            kernels.count_on_rows(tables, tables.rows, own, sign, self._floor)
        for pane, some in self._read(positions):
            selection, _ = _select(pane, changing)
            kernels.flip(tables.rows, selection, some, self._oldest)
            if not on_rows:
                rest = _select(pane, tables.slots)[0] if len(others) else _NO_SELECTION
                kernels.count_listed(tables, selection, rest, sign, self._floor, self._cells)
            if self._sightings and sign < 0:
                self._sightings.note(pane, some, changing, with_slot=True)
        if on_rows and sign > 0:
            kernels.count_on_rows(tables, tables.rows, own, sign, self._floor)
        changing[items] = UNTRACKED

    def _read(self, positions: Longs) -> Iterator[tuple[Pane, Longs]]:
        for start in range(0, len(positions), _SCAN_TRANSACTIONS):
            some = positions[start : start + _SCAN_TRANSACTIONS]
            yield self._tree.read(self._tree.table[some]), some

    def _new_tables(self, slots: Ints, size: int) -> Tables:
        cells, owners = size * (size - 1) // 2, np.full(size, UNTRACKED, np.int32)
        pairs, carries = np.zeros(cells, np.uint8), np.zeros(cells, np.int32)
        return Tables(slots, owners, bit_rows(size, self.words), pairs, carries, bit_rows(size, row_words(size)))

    def _grow(self, size: int) -> None:
        old = self.tables
        self.tables = new = self._new_tables(old.slots, size)
        had, cells = len(old.owners), len(old.pairs)
        new.owners[:had], new.rows[:had], new.pairs[:cells] = old.owners, old.rows, old.pairs
        new.links[:had, : old.links.shape[1]], new.carries[:cells] = old.links, old.carries


def _select(pane: Pane, slots: Ints) -> tuple[Selection, int]:
    selection = Selection(np.empty(len(pane.items) + 1, np.int32), np.empty_like(pane.starts))
    return selection, kernels.select(pane, slots, selection)


def _rows_are_cheaper(cells: float, words: int, listed_pairs: float) -> bool:
    """Compare the two ways to count pairs. One listed pair costs about as much as three vectors of a row."""
    return cells * (1 + words / BLOCK / 3) < listed_pairs
