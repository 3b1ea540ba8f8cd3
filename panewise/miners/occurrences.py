"""The window as lists, for the frequent items that the index has no room for."""

from typing import NamedTuple

import numpy as np

from panewise.arrays import Ints, Longs, starts_of
from panewise.jit import leaf
from panewise.miners.tpt_tree import TptTree


class Occurrences(NamedTuple):
    """The frequent items of each transaction, and the transactions that hold each of some items."""

    items: Ints
    starts: Longs
    holders: Ints
    holder_starts: Longs


NO_OCCURRENCES = Occurrences(np.zeros(0, np.int32), np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(1, np.int64))


def list_occurrences(tree: TptTree, roots: Longs, min_count: int) -> Occurrences:
    """Read the whole window, and list the transactions of each of `roots`."""
    wanted = np.zeros_like(tree.counts)
    wanted[roots] = tree.counts[roots]
    holder_starts = starts_of(wanted)
    lists = Occurrences(*tree.read(tree.table), np.empty(holder_starts[-1], np.int32), holder_starts)
    _fill(lists, tree.counts, wanted, min_count)
    return lists


@leaf
def _fill(lists: Occurrences, counts: Ints, unlisted: Ints, min_count: int) -> None:
    items, starts, holders, holder_starts = lists
    begin = kept = 0
    for t in range(len(starts) - 1):
        for i in range(begin, starts[t + 1]):
            item = items[i]
            items[kept] = item
            kept += counts[item] >= min_count
            if unlisted[item]:
                holders[holder_starts[item + 1] - unlisted[item]] = t
                unlisted[item] -= 1
        begin, starts[t + 1] = starts[t + 1], kept
