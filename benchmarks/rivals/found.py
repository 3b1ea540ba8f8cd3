"""Where every rival writes its itemsets: each is an earlier one with one more item, so writing one is three stores."""

from typing import NamedTuple

import numpy as np

from benchmarks.rivals.prefix_tree import ROOM
from panewise.arrays import Ints, Longs
from panewise.jit import inner

PREFIX, LAST, COUNT = range(3)
EMPTY = -1
"""The prefix of a single item."""


class Found(NamedTuple):
    """The first `size[0]` rows are itemsets."""

    rows: Ints
    size: Longs

    def itemsets(self) -> dict[frozenset[int], int]:
        """Return each itemset with its count."""
        rows = self.rows[: self.size[0]].tolist()
        sets: list[frozenset[int]] = []
        for prefix, last, _ in rows:
            sets.append(frozenset([last]) if prefix == EMPTY else sets[prefix] | {last})
        return {itemset: row[COUNT] for itemset, row in zip(sets, rows, strict=True)}


def new_found() -> Found:
    """Return an empty answer."""
    return Found(np.zeros((ROOM, 3), np.int32), np.zeros(1, np.int64))


@inner
def record(found: Found, prefix: int, item: int, count: int) -> int:
    """Write the itemset `prefix` plus `item`, and return its row."""
    row = found.size[0]
    if row == len(found.rows):
        raise MemoryError
    found.rows[row, PREFIX] = prefix
    found.rows[row, LAST] = item
    found.rows[row, COUNT] = count
    found.size[0] += 1
    return int(row)
