"""The two-matrix miner (Fan and Yin, 2013), as far as the TIFIM paper describes it.

That paper says only that one 0-1 matrix stores transactions, another stores 2-itemsets, and frequent itemsets come
from operations on the two. Here the second says which items may extend an itemset, and the first counts the result.
"""

import numpy as np

from benchmarks.rivals.found import EMPTY, Found, new_found, record
from panewise.arrays import Flags, Ints, Longs, Words
from panewise.jit import inner, leaf
from panewise.vectors import ONE, bit_rows, count_both, intersect, row_words

NEXT, LAST, ROW = range(3)
"""Columns of the stack: the next item to try, and an itemset's last item and row in `Found`."""


class TwoMatrices:
    """A window of `panes` panes, of at most `pane_size` transactions, over items numbered below `items`."""

    def __init__(self, items: int, panes: int, pane_size: int) -> None:
        self.panes, self.pane_words = panes, -(-pane_size // 64)
        self.transactions = bit_rows(items, row_words(64 * panes * self.pane_words))
        self.pairs = np.zeros((items, items), np.bool_)
        self.prefixes = bit_rows(items + 2, len(self.transactions[0]))
        self.stack = np.zeros((items + 1, ROW + 1), np.int64)
        self.found = new_found()
        self.added = 0

    def slide(self, items: Ints, starts: Longs) -> None:
        """Write a pane over the oldest one's columns."""
        first = self.added % self.panes * self.pane_words
        self.transactions[:, first : first + self.pane_words] = 0
        _set_bits(self.transactions, first, items, starts)
        self.added += 1

    def mine(self, min_count: int) -> Found:
        """Return the window's frequent itemsets."""
        rows = self.transactions
        frequent = np.flatnonzero(np.bitwise_count(rows).sum(axis=1) >= min_count)
        self.found.size[0] = 0
        _mark_pairs(rows, frequent, min_count, self.pairs)
        _extend(rows, frequent, self.pairs, min_count, self.prefixes, self.stack, self.found)
        return self.found

    @property
    def bytes(self) -> int:
        """The memory of both matrices."""
        return self.transactions.nbytes + self.pairs.nbytes


@leaf
def _set_bits(transactions: Words, first: int, items: Ints, starts: Longs) -> None:
    for row in range(len(starts) - 1):
        for item in items[starts[row] : starts[row + 1]]:
            transactions[item, first + (row >> 6)] |= ONE << np.uint64(row & 63)


@leaf
def _mark_pairs(rows: Words, frequent: Longs, min_count: int, pairs: Flags) -> None:
    for first in range(len(frequent)):
        for second in range(first + 1, len(frequent)):
            pairs[first, second] = count_both(rows[frequent[first]], rows[frequent[second]]) >= min_count


@inner
def _pairs_with_all(pairs: Flags, stack: Longs, depth: int, item: int) -> bool:
    for level in range(depth, 0, -1):
        if not pairs[stack[level, LAST], item]:
            return False
    return True


@leaf
def _extend(
    rows: Words, frequent: Longs, pairs: Flags, min_count: int, prefixes: Words, stack: Longs, found: Found
) -> None:
    for word in range(prefixes.shape[1]):
        prefixes[0, word] = ~np.uint64(0)
    depth = 0
    stack[0, NEXT], stack[0, ROW] = 0, EMPTY
    while depth >= 0:
        item = stack[depth, NEXT]
        while item < len(frequent) and not _pairs_with_all(pairs, stack, depth, item):
            item += 1
        if item == len(frequent):
            depth -= 1
            continue
        stack[depth, NEXT] = item + 1
        prefix, bits, both = prefixes[depth], rows[frequent[item]], prefixes[depth + 1]
        count = count_both(prefix, bits)
        if count >= min_count:
            intersect(both, prefix, bits)
            row = record(found, stack[depth, ROW], frequent[item], count)
            depth += 1
            stack[depth, NEXT], stack[depth, LAST], stack[depth, ROW] = item + 1, item, row
