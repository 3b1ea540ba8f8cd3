"""How often each item occurs in a pane, at a cost that does not depend on the number of item ids."""

from typing import NamedTuple

import numpy as np

from panewise.arrays import Ints
from panewise.jit import leaf


class Tally(NamedTuple):
    """Distinct items, in the order in which they first occur, and their counts."""

    items: Ints
    counts: Ints


def tally_of(items: Ints, zeros: Ints) -> Tally:
    """Count some items. `zeros` is scratch space with an entry for each id, and is left as it was."""
    distinct = np.empty(min(len(items), len(zeros) + 1), np.int32)
    distinct = distinct[: count_items(items, zeros, distinct)].copy()
    tally = Tally(distinct, np.empty_like(distinct))
    _collect(zeros, *tally)
    return tally


@leaf
def count_items(items: Ints, counts: Ints, distinct: Ints) -> int:
    """Add `items` to `counts`, list those that were at 0 in `distinct`, and return how many those are."""
    size = 0
    for i in range(len(items)):
        item = items[i]
        count = counts[item]
        counts[item], distinct[size] = count + 1, item
        size += count == 0
    return size


@leaf
def _collect(by_item: Ints, items: Ints, counts: Ints) -> None:
    for i in range(len(items)):
        counts[i], by_item[items[i]] = by_item[items[i]], 0
