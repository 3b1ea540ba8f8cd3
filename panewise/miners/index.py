"""An index over the window's frequent items, derived from the TPT-tree and kept up to date from the panes alone.

The size follows the window's: where more items are frequent than it has room for, the rarest stay untracked, and the
search projects them by lists.
"""

from collections.abc import Iterator
from math import ceil, isqrt

import numpy as np

from panewise.arrays import Flags, Ints, Longs, Words, grown
from panewise.miners import pairs as kernels
from panewise.miners.miner import Pane
from panewise.miners.pairs import CARRIED, SPARE_BITS, UNTRACKED, first_slots, new_tables
from panewise.miners.pairs_dense import SPAN_WORDS, change_dense, set_bits
from panewise.miners.pairs_listed import Change, change_listed, count_admitted, room_for
from panewise.miners.sightings import Sightings
from panewise.miners.tpt_tree import TptTree
from panewise.vectors import BLOCK, TILE, bit_rows, row_words

MAX_SLOTS = 4096
NO_ROWS = bit_rows(0, 2 * BLOCK)
_FREE_ROW_BYTES = 64 << 20
_SCAN_TRANSACTIONS = 16384
_NO_ITEMS = np.zeros(0, np.int32)

_SPARSE = 16
"""Where a frequent item may be in less than one transaction in so many, a log finds it faster than reading them all."""
_SHORT_WINDOW_PANES, _LONG_WINDOW_PANES = 4, 8
_SPARE_SLOTS = 64


def pairs_worth_rows(cells: float, transactions: int) -> float:
    """Return how many listed pairs cost as much as counting some cells on bit rows."""
    return cells * (1 + transactions / 256) / 8


def index_pays(tree: TptTree, frequent: Longs, min_count: int, whole: bool, so_far: bool) -> bool:
    """Decide between keeping an index and listing the window at each slide, with a leaning to the choice `so_far`.

    Lists win on sparse data where the index would be much larger than the window. In few panes, they also win where
    the index would need them too, or where so many pairs are frequent that its links would rule out little. Lists that
    must be `whole`, with each root's rarer partners too, cost several times as much.
    """
    cells, size, panes = len(frequent) ** 2 / 2, len(tree.table), len(tree.rows)
    short, leaning = panes <= _SHORT_WINDOW_PANES, 1.5 if so_far else 1
    oversized = cells > leaning * (8 if whole else 2) * max(panes, _SHORT_WINDOW_PANES) * tree.occurrences
    if not oversized and not short:
        return True
    pairs = int(tree.counts.take(frequent).sum()) ** 2 / (2 * size)
    unfit = oversized or len(frequent) > _room(tree) or pairs > leaning * cells * min_count / 4
    return not unfit or pairs >= pairs_worth_rows(cells, size)


def _room(tree: TptTree) -> int:
    """Return how many slots there may be."""
    row_bytes = max(_FREE_ROW_BYTES, 16 * tree.occurrences)
    return min(MAX_SLOTS, 12 * isqrt(tree.occurrences), row_bytes // (8 * row_words(len(tree.table))))


class Index:
    """Bit rows and pair counts for a window of up to `capacity` transactions."""

    def __init__(self, tree: TptTree) -> None:
        self._tree = tree
        self.words = row_words(len(tree.table))
        self.capacity = 64 * self.words
        self.tables = self._reserve = new_tables(_NO_ITEMS, 0, self.words)
        self.tracked = _NO_ITEMS
        """The items that have a slot. New ones go at the end, and the order is the search's to change."""
        self._floor = 0
        self._oldest = 0
        self._admitted = _NO_ITEMS
        """By item: its slot while it is being admitted."""
        self._sightings: Sightings | None = None
        self._dense = False
        self._columns, self._joint = bit_rows(SPAN_WORDS, TILE, np.empty), np.empty(TILE, np.int16)

    @property
    def origin(self) -> int:
        """The bit of the window's first transaction."""
        return self._oldest % self.capacity

    @property
    def outsized(self) -> bool:
        """Whether so many slots are free that a new index would be cheaper to keep."""
        return len(self.tables.owners) > 4 * (len(self.tracked) + _SPARE_SLOTS)

    def add(self, pane: Pane, changes: Words) -> None:
        """Count the pane that the tree has just taken. `changes` becomes the `rows` of its `Change`."""
        self._cover_all_ids()
        first = self._oldest + len(self._tree.table) - pane.size
        if self._sightings:
            self._sightings.note(pane, first, self.capacity, self.tables.slots)
        self._enter(pane, first, changes)

    def expire(self, changes: Words) -> None:
        """Discount the pane that the tree is about to drop, likewise."""
        size, change = self._tree.rows[0], Change(-1, self.origin, self._floor, changes)
        if self._dense or not self._change_listed(self._tree.read(self._tree.table[:size]), change):
            change_dense(self.tables, size, change, self._columns, self._joint)
        self._oldest += size
        if self._sightings:
            self._sightings.expire(self._oldest)

    def track(self, frequent: Longs, min_count: int) -> Ints:
        """Make sure of rows and pairs for the `frequent` items, as far as there is room. Return the newly tracked."""
        self._cover_all_ids()
        if not self._floor <= min_count <= 1.2 * self._floor:
            self._floor = min_count
            self.tables.links.fill(0)
            kernels.link(self.tables, min_count)
        counts, slots, size = self._tree.counts, self.tables.slots, len(self._tree.table)
        crowded = len(self.tracked) > 3 * len(frequent) + _SPARE_SLOTS
        if not crowded and slots.take(frequent).min(initial=0) != UNTRACKED:
            return _NO_ITEMS

        sparse = _SPARSE * min_count < size
        # Margins around the minimum count spare admissions. They are widest where each would read the whole window.
        margins = (0.7, 0.5) if not sparse else (0.9, 0.7) if len(self._tree.rows) >= _LONG_WINDOW_PANES else (1, 0.8)
        early, late = (ceil(share * min_count) for share in margins)
        near = (counts >= early).nonzero()[0]
        room = _room(self._tree)
        lowest = int(np.partition(counts.take(near), -room - 1)[-room - 1]) + 1 if len(near) > room else 1
        near = near[slots.take(near) == UNTRACKED]
        new = self._tree.by_count(near[counts.take(near) >= lowest])
        stale = counts.take(self.tracked) < max(late, lowest)
        if len(self.tracked) + len(new) > room:
            self._drop(counts.take(self.tracked) < max(early, lowest))
        elif 8 * np.count_nonzero(stale) > len(stale):
            self._drop(stale)
        if len(new):
            self._admit(new)
        if sparse and len(self._tree.rows) > 1 and not self._sightings:
            self._sightings = Sightings()
            for pane, first in self._scan():
                self._sightings.note(pane, first, self.capacity, slots)
        return new

    def _cover_all_ids(self) -> None:
        if len(self.tables.slots) < len(self._tree.counts):
            self.tables = self.tables._replace(slots=grown(self.tables.slots, len(self._tree.counts), UNTRACKED))
            self._admitted = np.full_like(self.tables.slots, UNTRACKED)

    def _enter(self, pane: Pane, first: int, changes: Words) -> None:
        change = Change(1, first % self.capacity, self._floor, changes)
        if self._dense or not self._change_listed(pane, change):
            self._set_bits(pane, first, self.tables.slots)
            change_dense(self.tables, pane.size, change, self._columns, self._joint)

    def _change_listed(self, pane: Pane, change: Change) -> bool:
        return change_listed(
            self.tables, pane, change, pairs_worth_rows(len(self.tables.carries), pane.size), room_for(pane)
        )

    def _set_bits(self, pane: Pane, first: int, slots: Ints) -> None:
        rows = self.tables.rows
        set_bits(rows, slots, pane, first % self.capacity, np.zeros(64 * len(rows) + 64, np.uint8))

    def _drop(self, dropped: Flags) -> None:
        tables, items = self.tables, self.tracked[dropped]
        if not len(items):
            return
        if self._sightings:
            stop = self._oldest + len(self._tree.table)
            self._sightings.note_rows(items, self._tree.counts[items], tables.rows, tables.slots, self._oldest, stop)
        slots = np.sort(tables.slots[items])
        kernels.clear(tables, slots, self._floor)
        tables.slots[items] = tables.owners[slots] = UNTRACKED
        self.tracked = self.tracked[~dropped]

    def _admit(self, items: Ints) -> None:
        first_ones, self.tracked = not len(self.tracked), np.concatenate((self.tracked, items))
        if len(self.tracked) > len(self.tables.owners):
            self._grow(len(self.tracked))
        tables, tree = self.tables, self._tree
        slots = (tables.owners == UNTRACKED).nonzero()[0][: len(items)].astype(np.int32)
        mean_length = int(tree.counts.take(self.tracked).sum()) / len(tree.table)
        pane_size = tree.rows[-1]
        self._dense = pairs_worth_rows(len(tables.carries), pane_size) < pane_size * mean_length * (mean_length - 1) / 2
        if not first_ones:
            self._admitted[items] = slots
            self._count_admitted(items, slots, mean_length)
            self._admitted[items] = UNTRACKED
        tables.slots[items], tables.owners[slots] = slots, items
        if first_ones:
            for pane, first in self._scan():
                self._enter(pane, first, NO_ROWS)

    def _count_admitted(self, items: Ints, slots: Ints, mean_length: float) -> None:
        tables, tree = self.tables, self._tree
        if self._sightings:
            self._sightings.set_bits(items, tree.counts, tables.rows, self._admitted)
        else:
            for pane, first in self._scan():
                self._set_bits(pane, first, self._admitted)
        occurrences = int(tree.counts.take(items).sum())
        # A listed pair also has its share in reading the transaction.
        if pairs_worth_rows(len(items) * len(self.tracked), len(tree.table) + 4096) < occurrences * (
            2 * mean_length + 40
        ):
            kernels.count_on_rows(tables, slots, self._floor)
            return
        holders = np.empty(min(occurrences, len(tree.table)) + SPARE_BITS, np.int32)
        holders = holders[
            : kernels.list_holders(tables.rows, slots, self.origin, np.zeros(self.words, np.uint64), holders)
        ]
        for start in range(0, len(holders), _SCAN_TRANSACTIONS):
            pane = tree.read(tree.table.take(holders[start : start + _SCAN_TRANSACTIONS]))
            count_admitted(tables, pane, self._admitted, self._floor, room_for(pane))

    def _scan(self) -> Iterator[tuple[Pane, int]]:
        """Yield the whole window in pieces, each with the number of its first transaction."""
        for start in range(0, len(self._tree.table), _SCAN_TRANSACTIONS):
            yield self._tree.read(self._tree.table[start : start + _SCAN_TRANSACTIONS]), self._oldest + start

    def _grow(self, size: int) -> None:
        """Take more slots from the reserve, whose pages cost nothing until then."""
        old = self.tables
        if size > len(self._reserve.owners):
            self._reserve = new = new_tables(
                old.slots, min(_room(self._tree), size + size // 4 + _SPARE_SLOTS), self.words
            )
            had, carried = len(old.owners), (old.pairs >= CARRIED).nonzero()[0]
            new.owners[:had], new.rows[:had], new.pairs[: len(old.pairs)] = old.owners, old.rows, old.pairs
            new.links[:had, : old.links.shape[1]], new.carries[carried] = old.links, old.carries[carried]
        self.tables = first_slots(self._reserve, size)._replace(slots=old.slots)
