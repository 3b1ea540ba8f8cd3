"""The TPT-tree and its tail pointer table: the window's store."""

from collections import deque

import numpy as np

from panewise.arrays import Ints, Longs, grown
from panewise.errors import InputError
from panewise.miners import tpt_nodes as kernels
from panewise.miners.miner import Pane
from panewise.miners.tally import Tally, tally_of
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
    STEP_ITEMS,
    STEP_TRANSACTIONS,
    TAIL,
    TOP,
    Tree,
)

MAX_OCCURRENCES = 1_000_000_000
"""Items in one window, repeats included. Node fields are 32 bits wide."""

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
        self._tallies: deque[Tally] = deque()
        self._zeros = np.zeros(1, np.int32)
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

    def by_count(self, items: Ints | Longs) -> Ints:
        """Return some items by falling count."""
        return items[(-self.counts.take(items)).argsort()].astype(np.int32)

    def add(self, pane: Pane) -> None:
        """Insert the newest pane, as a new row of the table."""
        if self.occurrences + len(pane.items) > MAX_OCCURRENCES:
            raise InputError(f"a window holds over {MAX_OCCURRENCES:,} items; lower --pane-size or --window-panes")
        ids, longest = kernels.bounds(pane)
        self._make_room_for_items(ids)
        self.longest = max(self.longest, longest)
        tally = tally_of(pane.items, self._zeros)
        if self.tree.state[LAST_PLACE] + len(tally.items) >= LAST_KEY or self._reconstruction_pays():
            self.reconstruct()
        kernels.place(self.tree, tally)
        if not self.occurrences:
            self._place_by(self.counts)
        self._append_row(self._insert(pane))
        self._tallies.append(tally)
        self.occurrences += len(pane.items)
        self._untried += pane.size

    def expire(self) -> Tally:
        """Delete the oldest pane through its row of the table, and return the counts of its items."""
        size, tally = self.rows.popleft(), self._tallies.popleft()
        self.occurrences -= kernels.delete(self.tree, self.table[:size], tally)
        self.table = self.table[size:]
        return tally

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
        self._place_by(self.counts)
        new = self._insert(paths)
        self.tree.nodes[new, TAIL] = self.tree.nodes[old, TAIL]
        self.tree.nodes[old, PARENT] = new

    def _reconstruction_pays(self) -> bool:
        """Try the newest transactions in both orders, at most once a window, to see if frequency order shares more."""
        if self._untried < max(len(self.table), _TRIAL_INTERVAL) or not self.occurrences:
            return False
        self._untried = 0
        sample = self.read(self.table[-_TRIAL_TRANSACTIONS:])
        stored = []
        for weights in LAST_KEY - self.tree.places, self.counts:
            trial = TptTree()
            trial._make_room_for_items(len(weights))
            trial.longest = self.longest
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
            self._zeros = np.zeros_like(self.counts)

    def _insert(self, pane: Pane) -> Ints:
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
        runs, walks = (
            np.empty((2, STEP_ITEMS + self.longest + 1), np.int32),
            np.empty((6, STEP_TRANSACTIONS + 1), np.int32),
        )
        kernels.insert(tree, pane, tails, runs, walks)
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
