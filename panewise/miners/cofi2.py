"""COFI2 over the TPT-tree (Wang, Feng and Jin, 2013), tuned so that a slide costs what the pane costs."""

import numpy as np

from panewise.arrays import Ints, Longs, grown, roomy
from panewise.miners.cofi_search import LEVEL_COLUMNS, SIBLING_COLUMNS, Work
from panewise.miners.cofi_trees import (
    LONGEST,
    NEXT_ROOT,
    NOTED,
    PROGRESS_SIZE,
    SIBLINGS_NEEDED,
    WORDS_NEEDED,
    Forest,
    count_subsets,
    search_forest,
)
from panewise.miners.harvest import ALL, BAR, FREQUENT, KIND, MAXIMAL, Harvest
from panewise.miners.index import Index
from panewise.miners.memo import Memo
from panewise.miners.miner import Pane
from panewise.miners.occurrences import NO_OCCURRENCES, list_occurrences
from panewise.miners.pairs import UNTRACKED
from panewise.miners.tpt_tree import TptTree
from panewise.vectors import bit_rows, row_words

# A key orders the items of a search: by count, then by a serial number. Tracked items come after all others.
_TRACKED, _COUNT_SHIFT = 1 << 62, 31
_MEMO_SAVING = 4
"""A memo is kept where the window's bit rows are this many times as long as those of the two panes that change."""


class Cofi2:
    """The default miner. See `Miner` for what each method promises."""

    def __init__(self) -> None:
        self.tree = TptTree()
        self._index: Index | None = None
        self._memo = Memo()
        self._lists = NO_OCCURRENCES
        self._keys = np.zeros(0, np.int64)
        self._serial = self._slides_in_this_order = 0
        self._joint = np.zeros(0, np.int32)
        self._siblings = np.empty((4096, SIBLING_COLUMNS), np.int64)
        self._projected = bit_rows(1, 4096)[0]

    @property
    def counts(self) -> Ints:
        return self.tree.counts

    @property
    def nodes(self) -> int:
        return self.tree.nodes

    def add(self, pane: Pane) -> None:
        self.tree.add(pane)
        self._slides_in_this_order += 1
        if self._index and len(self.tree.table) <= self._index.capacity:
            self._memo.added(self._index.add(pane, self._memo_pays(self._index, pane.size)))
        else:
            self._index = None

    def expire(self) -> Pane:
        pane = self.tree.expire()
        self._lists = NO_OCCURRENCES
        # Discounting half the window or more is no cheaper than counting the rest anew.
        if self._index and pane.size < len(self.tree.table):
            self._memo.expired(self._index.expire(pane, self._memo_pays(self._index, pane.size)))
        else:
            self._index = None
        return pane

    def search(self, harvest: Harvest, required: Ints) -> None:
        tree, counts, kind = self.tree, self.counts, harvest.state[KIND]
        min_count = int(harvest.state[FREQUENT if kind == MAXIMAL else BAR])
        frequent = (counts >= min_count).nonzero()[0]
        if self._index is None:
            self._index, self._memo = Index(tree), Memo()
        index, memo = self._index, self._memo
        memo.turn()
        admitted = index.track(frequent, min_count)
        untracked = frequent[index.tables.slots[frequent] == UNTRACKED]
        self._order(index, admitted, untracked)

        keys = self._keys
        if len(required):
            required = required[np.argsort(counts[required])]
            roots = required[:1].astype(np.int64)
            keys = keys.copy()
            keys[roots] = 0
        else:
            roots = frequent[(-keys[frequent]).argsort()]
        self._lists = NO_OCCURRENCES
        if len(untracked):
            # A tracked root can do with the index only if it looks at later, and thus tracked, items alone.
            listed = untracked if kind == ALL and not len(required) else np.concatenate((untracked, roots))
            self._lists = list_occurrences(tree, listed, min_count)

        depth = min(tree.longest, len(frequent)) + 2
        noting = self._memo_pays(index, tree.rows[-1]) and kind != MAXIMAL and not len(required)
        progress = np.zeros(PROGRESS_SIZE, np.int64)
        progress[LONGEST] = tree.longest
        carry, progress[NOTED] = memo.open(noting, depth)
        self._joint = grown(self._joint, len(counts))
        partners, extras, candidates = np.empty((3, len(frequent) + 1), np.int32)
        levels, base = np.empty((depth, LEVEL_COLUMNS), np.int64), np.empty(depth, np.int32)
        window_rows, positions = (
            bit_rows(depth, index.words, np.empty),
            np.empty(index.capacity // 3 + len(index.tables.owners), np.int32),
        )
        while True:
            forest = Forest(
                progress, roots, required[1:], keys, counts, partners, self._joint, positions, self._projected
            )
            work = Work(self._siblings, levels, base, extras, candidates, window_rows)
            search_forest(harvest, forest, index.tables, self._lists, work, carry)
            if progress[NEXT_ROOT] == len(roots):
                break
            self._siblings = roomy(self._siblings, progress[SIBLINGS_NEEDED])
            if progress[WORDS_NEEDED] > len(self._projected):
                self._projected = bit_rows(1, 2 * progress[WORDS_NEEDED], np.empty)[0]
        memo.close(int(progress[NOTED]))

    def count_subsets(self, itemsets: Pane, counts: Longs) -> None:
        index = self._index
        assert index is not None, "a search comes first"
        scratch = bit_rows(int(np.diff(itemsets.starts).max()) + 3, index.words, np.empty)
        count_subsets(index.tables, self._lists, index.origin, *itemsets, counts, scratch)

    @staticmethod
    def _memo_pays(index: Index, pane_size: int) -> bool:
        return index.words >= _MEMO_SAVING * 2 * row_words(pane_size)

    def _order(self, index: Index, admitted: Longs, untracked: Longs) -> None:
        """Key the items by their counts. A memo needs the order to hold, so it is renewed only once a window."""
        self._keys = grown(self._keys, len(self.counts))
        if self._slides_in_this_order > max(len(self.tree.rows), 32):
            self._memo.usable = False
        if not self._memo.usable:
            owners = index.tables.owners
            admitted = owners[owners != UNTRACKED].astype(np.int64)
            self._serial = self._slides_in_this_order = 0
        for items, rank in (admitted, _TRACKED), (untracked, 0):
            if len(items):
                serials = np.arange(len(items)) + (self._serial if rank else 0)
                self._keys[items] = rank | self.counts[items].astype(np.int64) << _COUNT_SHIFT | serials
        self._serial += len(admitted)
