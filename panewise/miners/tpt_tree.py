"""The TPT-tree and its tail pointer table: the window's store."""

from collections import deque

import numpy as np

from panewise.arrays import Ints, grown
from panewise.errors import InputError
from panewise.miners import tpt_nodes as kernels
from panewise.miners.miner import Pane
from panewise.miners.sorting import sort_runs
from panewise.miners.tpt_nodes import (
    BRANCH,
    COLUMNS,
    LABELS_END,
    LABELS_LIVE,
    LAST_KEY,
    LAST_PLACE,
    LIVE,
    PARENT,
    STATE_SIZE,
    TAIL,
    TOP,
    Tree,
)

MAX_OCCURRENCES = 1_000_000_000
"""Items in one window, repeats included. Node fields are 32 bits wide."""

_STEP_TRANSACTIONS = 8192
"""A larger pane goes in by steps, so that the scratch arrays stay in the CPU's cache."""
_SAMPLE_ITEMS = 1 << 18
_TRIAL_TRANSACTIONS = 1000
_TRIAL_INTERVAL = 64 * _TRIAL_TRANSACTIONS
_WORTHWHILE = 0.7


class TptTree:
    """A window of panes in a prefix tree. Adding or expiring a pane touches that pane's paths alone."""

    def __init__(self) -> None:
        self.tree = Tree(
            np.zeros(STATE_SIZE, np.int64),
            np.zeros((1, COLUMNS), np.int32),
            *(np.zeros(1, np.int32) for _ in ("buckets", "labels", "places", "counts")),
        )
        self.table = np.zeros(0, np.int32)
        """The tail pointer table, row after row: the tail node of each transaction, oldest first."""
        self.rows: deque[int] = deque()
        """The length of each row of the table."""
        self.occurrences = 0
        self.longest = 0
        """No transaction has had more items."""
        self._store = self.table
        self._store_end = 0
        self._untried = 0

    @property
    def counts(self) -> Ints:
        """The number of transactions that hold each item id."""
        return self.tree.counts

    @property
    def nodes(self) -> int:
        """The number of nodes, virtual ones included and the root not."""
        return int(self.tree.state[LIVE])

    def add(self, pane: Pane) -> None:
        """Insert the newest pane, as a new row of the table."""
        if self.occurrences + len(pane.items) > MAX_OCCURRENCES:
            raise InputError(f"a window holds over {MAX_OCCURRENCES:,} items; lower --pane-size or --window-panes")
        self._make_room_for_items(int(pane.items.max(initial=0)) + 1)
        self.longest = max(self.longest, int((pane.starts[1:] - pane.starts[:-1]).max(initial=0)))
        if not self.occurrences:
            # The first order is by frequency in a sample, with the other items after those.
            self._place_by(np.bincount(pane.items[:_SAMPLE_ITEMS], minlength=len(self.counts)).astype(np.int32))
        elif self.tree.state[LAST_PLACE] + len(pane.items) >= LAST_KEY or self._reconstruction_pays():
            self.reconstruct()
        self._append_row(self._insert(pane, keep_places=not self.occurrences))
        self.occurrences += len(pane.items)
        self._untried += pane.size

    def expire(self) -> Pane:
        """Delete the oldest pane through its row of the table, and return it."""
        size = self.rows.popleft()
        pane = self.read(self.table[:size])
        kernels.delete(self.tree, pane, self.table[:size])
        self.table = self.table[size:]
        self.occurrences -= len(pane.items)
        return pane

    def read(self, tails: Ints) -> Pane:
        """Return the transactions that end at some tail nodes."""
        starts = np.empty(len(tails) + 1, np.int64)
        kernels.measure(self.tree, tails, starts)
        pane = Pane(np.empty(starts[-1], np.int32), starts)
        kernels.read(self.tree, tails, pane)
        return pane

    def reconstruct(self) -> None:
        """Rebuild the tree in order of falling frequency (section 4.3).

        The table is not touched: each old tail node becomes a virtual node that points to the new one.
        """
        nodes = self.tree.nodes[: self.tree.state[TOP] + 1]
        old = np.flatnonzero((nodes[1:, BRANCH] >= 0) & (nodes[1:, TAIL] > 0)).astype(np.int32) + 1
        paths = self.read(old)
        kernels.uproot(self.tree)
        self.tree.buckets.fill(0)
        counts = self.counts.copy()
        self._place_by(counts)
        new = self._insert(paths)
        self.counts[:] = counts
        self.tree.nodes[new, TAIL] = self.tree.nodes[old, TAIL]
        self.tree.nodes[old, PARENT] = new

    def _reconstruction_pays(self) -> bool:
        """Try the newest transactions in both orders, at most once a window, to see if frequency order shares more."""
        if self._untried < max(len(self.table), _TRIAL_INTERVAL):
            return False
        self._untried = 0
        sample = self.read(self.table[-_TRIAL_TRANSACTIONS:])
        stored = []
        for weights in LAST_KEY - self.tree.places, self.counts:
            trial = TptTree()
            trial._make_room_for_items(len(weights))
            trial._place_by(weights * (self.counts > 0))
            trial._insert(sample)
            stored.append(int(trial.tree.state[LABELS_LIVE]))
        return stored[1] < _WORTHWHILE * stored[0]

    def _place_by(self, weights: Ints) -> None:
        present = np.flatnonzero(weights)
        self.tree.places.fill(0)
        self.tree.places[present[np.argsort(-weights[present])]] = np.arange(1, len(present) + 1)
        self.tree.state[LAST_PLACE] = len(present)

    def _make_room_for_items(self, ids: int) -> None:
        if ids > len(self.counts):
            self.tree = self.tree._replace(places=grown(self.tree.places, ids), counts=grown(self.counts, ids))

    def _insert(self, pane: Pane, keep_places: bool = True) -> Ints:
        tree = self.tree
        if (needed := self.nodes + pane.size + 1) > len(tree.nodes):
            nodes = grown(tree.nodes, needed)
            tree = tree._replace(nodes=nodes, buckets=np.zeros(3 * len(nodes), np.int32))
            kernels.rehash(tree)
        if tree.state[LABELS_END] + len(pane.items) > len(tree.labels):
            labels = np.empty(min(2 * (int(tree.state[LABELS_LIVE]) + len(pane.items)), LAST_KEY), np.int32)
            kernels.pack_labels(tree, labels)
            tree = tree._replace(labels=labels)
        self.tree = tree
        tails = np.empty(pane.size, np.int32)
        for first in range(0, pane.size, _STEP_TRANSACTIONS):
            starts = pane.starts[first : first + _STEP_TRANSACTIONS + 1]
            items, starts, some = pane.items[starts[0] : starts[-1]], starts - starts[0], len(starts) - 1
            keys, ordered, scratch = np.empty_like(items), np.empty_like(items), np.empty_like(items)
            kernels.place(tree, items, keys, keep_places)
            sort_runs(items, keys, starts, ordered, scratch)
            kernels.insert(tree, Pane(ordered, starts), tails[first : first + some], np.empty((3, some), np.int32))
        return tails

    def _append_row(self, tails: Ints) -> None:
        size = len(self.table) + len(tails)
        if self._store_end + len(tails) > len(self._store):
            self._store = np.empty(2 * size, np.int32)
            self._store_end = len(self.table)
            self._store[: self._store_end] = self.table
        self._store[self._store_end : self._store_end + len(tails)] = tails
        self._store_end += len(tails)
        self.table = self._store[self._store_end - size : self._store_end]
        self.rows.append(len(tails))
