"""COFI2 over the TPT-tree (Wang, Feng and Jin, 2013), tuned so that a slide costs what the pane costs."""

import numpy as np

from panewise.arrays import Ints, Longs, grown, roomy
from panewise.miners.cofi_search import LEVEL_COLUMNS, NO_KEY, SIBLING_COLUMNS, Work
from panewise.miners.cofi_subsets import count_subsets
from panewise.miners.cofi_trees import (
    HEADER_ROWS,
    LONGEST,
    NEXT_ROOT,
    NOTED,
    PROGRESS_SIZE,
    SIBLINGS_NEEDED,
    WORDS_NEEDED,
    Forest,
    search_forest,
)
from panewise.miners.harvest import ALL, BAR, FREQUENT, KIND, MAXIMAL, Harvest
from panewise.miners.index import Index, index_pays
from panewise.miners.memo import Memo
from panewise.miners.miner import Pane
from panewise.miners.occurrences import NO_GATHERING, NO_OCCURRENCES, list_occurrences
from panewise.miners.pairs import SPARE_BITS, UNTRACKED
from panewise.miners.tally import Tally
from panewise.miners.tpt_tree import TptTree
from panewise.vectors import bit_rows, row_words

_MEMO_SAVING = 4
"""A memo is kept where the window's bit rows are this many times as long as those of the two panes that change."""


class Cofi2:
    """The default miner. See `Miner` for what each method promises."""

    def __init__(self) -> None:
        self.tree = TptTree()
        self._index: Index | None = None
        self._indexed = True
        self._memo = Memo()
        self._lists = NO_OCCURRENCES
        self._keys = np.zeros(0, np.int32)
        """By item. Keys fall along the index's tracked items and then along the others, and so does the search."""
        self._lowest_key = self._slides_in_this_order = 0
        self._work = _new_work(4096, 0, 0, 0)
        self._header, self._positions = np.empty((HEADER_ROWS, 0), np.int32), np.empty(0, np.int32)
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
        if self._index and len(self._index.tracked) and len(self.tree.table) <= self._index.capacity:
            self._index.add(pane, self._memo.adding(pane.size))
        else:
            self._index = None

    def expire(self) -> Tally:
        self._lists, index, size = NO_OCCURRENCES, self._index, self.tree.rows[0]
        # Discounting half the window or more is no cheaper than counting the rest anew.
        if index and len(index.tracked) and 2 * size < len(self.tree.table):
            index.expire(self._memo.expiring(len(index.tables.owners), size))
        else:
            self._index = None
        return self.tree.expire()

    def search(self, harvest: Harvest, required: Ints) -> None:
        tree, counts, kind = self.tree, self.counts, harvest.state[KIND]
        min_count = int(harvest.state[FREQUENT if kind == MAXIMAL else BAR])
        frequent, whole = (counts >= min_count).nonzero()[0], bool(kind != ALL)
        indexed = self._indexed = index_pays(tree, frequent, min_count, whole, self._indexed)
        if self._index is None or self._index.outsized or (not indexed and len(self._index.tracked)):
            self._index, self._memo = Index(tree), Memo()
        index, memo = self._index, self._memo
        memo.turn()
        self._order(index, index.track(frequent if indexed else frequent[:0], min_count))

        roots, keys = index.tracked, self._keys
        untracked: Ints | Longs = frequent[index.tables.slots.take(frequent) == UNTRACKED]
        if len(untracked):
            untracked = tree.by_count(untracked)
            keys[untracked] = np.arange(len(untracked), 0, -1)
            roots = np.concatenate((roots[counts.take(roots) >= min_count], untracked))
        progress = np.zeros(PROGRESS_SIZE, np.int64)
        if len(required):
            required = required[np.argsort(counts[required])]
            roots, keys = np.append(roots[roots != required[0]], required[:1]), keys.copy()
            keys[required[0]], progress[NEXT_ROOT] = 0, len(roots) - 1
        self._lists, gathering = NO_OCCURRENCES, NO_GATHERING
        if len(untracked):
            self._lists, gathering = list_occurrences(tree, roots, whole)

        depth = min(tree.longest, len(frequent)) + 2
        noting = index.words >= _MEMO_SAVING * 2 * row_words(tree.rows[-1]) and kind != MAXIMAL and not len(required)
        progress[LONGEST] = tree.longest
        carry, progress[NOTED] = memo.open(noting and indexed, depth)
        self._make_room(index, depth, len(frequent))
        while True:
            forest = Forest(progress, roots, required[1:], keys, counts, self._header, self._positions, self._projected)
            search_forest(harvest, forest, index.tables, self._lists, gathering, self._work, carry)
            if progress[NEXT_ROOT] == len(roots):
                break
            self._work = self._work._replace(siblings=roomy(self._work.siblings, progress[SIBLINGS_NEEDED]))
            if progress[WORDS_NEEDED] > len(self._projected):
                self._projected = bit_rows(1, 2 * progress[WORDS_NEEDED], np.empty)[0]
        memo.close(int(progress[NOTED]))

    def count_subsets(self, itemsets: Pane, counts: Longs) -> None:
        index = self._index
        assert index is not None, "a search comes first"
        scratch = bit_rows(int(np.diff(itemsets.starts).max()) + 3, index.words, np.empty)
        count_subsets(index.tables, self._lists, self.counts, index.origin, itemsets, counts, scratch)

    def _order(self, index: Index, admitted: Ints) -> None:
        """Key the tracked items by their counts. A memo needs the order to hold, so it then lasts for a window."""
        self._keys = grown(self._keys, len(self.counts))
        if self._slides_in_this_order > max(len(self.tree.rows), 32):
            self._memo.usable = False
        if not self._memo.usable:
            admitted = index.tracked = self.tree.by_count(index.tracked)
            self._lowest_key, self._slides_in_this_order = NO_KEY, 0
        if len(admitted):
            self._keys[admitted] = np.arange(self._lowest_key - 1, self._lowest_key - 1 - len(admitted), -1)
            self._lowest_key -= len(admitted)

    def _make_room(self, index: Index, depth: int, frequent: int) -> None:
        work = self._work
        if len(work.levels) < depth or len(work.extras) <= frequent or work.window_rows.shape[1] != index.words:
            self._work = _new_work(len(work.siblings), depth + depth // 2, 2 * frequent + 1, index.words)
            self._header = np.empty((HEADER_ROWS, 2 * frequent + 1), np.int32)
        self._positions = roomy(self._positions, index.capacity // 3 + len(index.tables.owners) + SPARE_BITS)


def _new_work(siblings: int, depth: int, items: int, words: int) -> Work:
    shapes = (siblings, SIBLING_COLUMNS), (depth, LEVEL_COLUMNS), depth, items, items
    return Work._make([*(np.empty(shape, np.int32) for shape in shapes), bit_rows(depth, words, np.empty)])
