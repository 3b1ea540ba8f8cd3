"""Lists of itemsets: as runs of items or, where there are few names, as one word each."""

from typing import NamedTuple

import numpy as np

from panewise.arrays import Ints, Longs, Words
from panewise.jit import leaf
from panewise.miners.harvest import BASE, COUNT, SIZE, START
from panewise.miners.runs import copy_run
from panewise.vectors import ONE, lowest_bit, popcount, prefetch

LENGTH_BITS = 6
LENGTH, SUPPORT, HEAD = range(3)
AHEAD = 24
"""How far ahead in its order a record is fetched."""


class Itemsets(NamedTuple):
    """Itemset `s` is `items[starts[s]:starts[s + 1]]`, as rising ranks in the order of the items' names."""

    items: Ints
    starts: Longs
    counts: Longs


class Picked(NamedTuple):
    """Itemsets as records in a pool: the length, the count, and from HEAD on the items. `order` has their starts."""

    pool: Ints
    order: Ints


class Packed(NamedTuple):
    """Itemsets as sort keys. From the top, a key has `highest` less the count, the length, and a bit for each name.

    The first name has the highest of those bits, and a bit is set if the itemset lacks the name.
    """

    keys: Words
    named: int
    highest: int
    occurrences: int
    """No fewer than the itemsets have items."""


Listed = Picked | Packed


def _new_itemsets(itemsets: int, items: int) -> Itemsets:
    """Return a list to be filled."""
    listed = Itemsets(np.empty(items, np.int32), np.empty(itemsets + 1, np.int64), np.empty(itemsets, np.int64))
    listed.starts[0], listed.starts[-1] = 0, items
    return listed


def packed(families: Ints, items: Ints, ranks: Ints, named: int, highest: int, members: int) -> Packed:
    """Return all the members of some families, in order."""
    keys = np.empty(members, np.uint64)
    occurrences = _pack(families, items, ranks, named, highest, keys)
    keys.sort()
    return Packed(keys, named, highest, occurrences)


def as_runs(listed: Listed) -> Itemsets:
    """Return either kind of list as runs of items."""
    if isinstance(listed, Picked):
        runs = _new_itemsets(len(listed.order), len(listed.pool))
        _reorder(*listed, runs)
    else:
        runs = _new_itemsets(len(listed.keys), listed.occurrences)
        _unpack(listed.keys, listed.named, listed.highest, runs)
    return runs._replace(items=runs.items[: runs.starts[-1]])


@leaf
def _reorder(pool: Ints, order: Ints, out: Itemsets) -> None:
    end = 0
    for i in range(len(order)):
        prefetch(pool, order[min(i + AHEAD, len(order) - 1)])
        at = order[i]
        copy_run(out.items, end, pool, at + HEAD, pool[at + LENGTH])
        end += pool[at + LENGTH]
        out.starts[i + 1], out.counts[i] = end, pool[at + SUPPORT]


@leaf
def _pack(families: Ints, items: Ints, ranks: Ints, named: int, highest: int, keys: Words) -> int:
    at = size = 0
    every = (ONE << np.uint64(named)) - ONE
    for family in range(len(families)):
        own = items[families[family, START] : families[family, START] + families[family, SIZE]]
        base = optional = np.uint64(0)
        for i in range(len(own)):
            mask = ONE << np.uint64(named - 1 - ranks[own[i]])
            if i < families[family, BASE]:
                base |= mask
            else:
                optional |= mask
        head = np.uint64(highest - families[family, COUNT]) << np.uint64(LENGTH_BITS)
        chosen = optional
        while base | chosen:
            length = popcount(base | chosen)
            keys[at] = (head | np.uint64(length)) << np.uint64(named) | (every ^ base ^ chosen)
            at += 1
            size += length
            if not chosen:
                break
            chosen = (chosen - ONE) & optional
    return size


@leaf
def _unpack(keys: Words, named: int, highest: int, out: Itemsets) -> None:
    end = 0
    every = (ONE << np.uint64(named)) - ONE
    for s in range(len(keys)):
        mask = ~keys[s] & every
        end += popcount(mask)
        at = np.uint64(end)
        while mask:
            at -= ONE
            out.items[at] = named - 1 - lowest_bit(mask)
            mask &= mask - ONE
        out.starts[s + 1] = end
        out.counts[s] = highest - np.int64(keys[s] >> np.uint64(named + LENGTH_BITS))
