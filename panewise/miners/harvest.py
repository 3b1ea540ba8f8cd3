"""The collector of a search, which bounds its work.

A search hands over *families*: some base items, some optional items, and one count that the base shares with every
choice of optional items. A family stands for up to 2^n itemsets at the cost of one. The harvest counts the itemsets
that pass the length filters, and raises `state[BAR]` once it has more than were asked for. A search must skip whatever
counts less than the bar, and that alone keeps it short.
"""

from typing import NamedTuple

import numpy as np

from panewise.arrays import Ints, Longs
from panewise.errors import InputError
from panewise.jit import inner, leaf
from panewise.miners.runs import copy_run
from panewise.vectors import assume_columns

ALL, CLOSED, MAXIMAL = range(3)
"""Kinds of itemset. Closed and maximal itemsets are judged before the length filters, and have no optional items."""

# Entries of Harvest.state that a search reads. FREQUENT is the count that judges whether an itemset is maximal.
KIND, FREQUENT, BAR, MIN_LENGTH, MAX_LENGTH = range(5)
# Entries for the harvest itself. MOST is the bound on TOTAL, or 0 where the TOP itemsets are wanted.
MOST, TOP, TOTAL, FAMILIES, ITEMS, HALT, HIGHEST = range(5, 12)
STATE_SIZE = 12

OUT_OF_ROOM, TOO_MANY = 1, 2
"""Values of `state[HALT]`. A halt lifts the bar out of reach, so the search winds down."""

START, BASE, SIZE, COUNT = range(FAMILY_COLUMNS := 4)
"""Columns of Harvest.families: `items[START:START + SIZE]` holds BASE base items and then the optional ones."""

COUNTLESS = 1 << 32
"""Stands for any larger number of itemsets, and is above every count."""
MOST_ITEMS = (1 << 31) - 1
"""Positions among the items of an answer are 32 bits wide."""


class Harvest(NamedTuple):
    """What a search is asked for, and what it has found. `tally[c]` is the number of itemsets with count `c`."""

    state: Longs
    families: Ints
    items: Ints
    tally: Longs


def too_large() -> InputError:
    """Return the error for an answer of more than MOST_ITEMS."""
    return InputError("the itemsets of a window hold over a billion items; lower --max-itemsets or set --max-length")


def new_harvest(families: int, items: int, transactions: int) -> Harvest:
    """Return an empty harvest with room for so many families and items."""
    return Harvest(
        np.zeros(STATE_SIZE, np.int64),
        np.empty((families, FAMILY_COLUMNS), np.int32),
        np.empty(items, np.int32),
        np.zeros(transactions + 1, np.int64),
    )


@inner
def choose(n: int, k: int) -> int:
    """Return the binomial coefficient, or COUNTLESS if that is less."""
    ways = n if 0 < k < n else 1
    for step in range(1, min(k, n - k)):
        ways = ways * (n - step) // (step + 1)
        if ways >= COUNTLESS:
            return COUNTLESS
    return ways


@inner
def keep(harvest: Harvest, base: Ints, extra: Ints, count: int) -> None:
    """Take a family. The `extra` items are optional when all itemsets are wanted, and part of the base otherwise."""
    state, families, items, tally = harvest
    assume_columns(families, FAMILY_COLUMNS)
    size = len(base) + len(extra)
    fixed = len(base) if state[KIND] == ALL else size
    fewest, most = max(0, state[MIN_LENGTH] - fixed), min(size, state[MAX_LENGTH]) - fixed
    if count < state[BAR] or fewest > most:
        return
    if fewest == 0 and most == size - fixed:
        members = 1 << min(most, 32)
    else:
        members = 0
        for chosen in range(fewest, most + 1):
            members = min(members + choose(size - fixed, chosen), COUNTLESS)

    if state[FAMILIES] == len(families) or state[ITEMS] + size > len(items):
        _drop_below_bar(harvest)
        if 2 * state[FAMILIES] > len(families) or 2 * (state[ITEMS] + size) > len(items):
            state[HALT], state[BAR] = OUT_OF_ROOM, COUNTLESS
            return
    family, start = state[FAMILIES], state[ITEMS]
    families[family, START], families[family, BASE] = start, fixed
    families[family, SIZE], families[family, COUNT] = size, count
    copy_run(items, start, base, 0, len(base))
    if len(extra):
        copy_run(items, start + len(base), extra, 0, len(extra))
    state[FAMILIES], state[ITEMS] = family + 1, start + size
    tally[count] += members
    state[TOTAL] += members

    if state[KIND] == MAXIMAL and 0 < state[MOST] < state[TOTAL]:
        # A higher minimum count has other maximal itemsets, not a part of these.
        state[HALT], state[BAR] = TOO_MANY, COUNTLESS
        return
    while 0 < state[MOST] < state[TOTAL] or 0 < state[TOP] <= state[TOTAL] - tally[state[BAR]]:
        state[TOTAL] -= tally[state[BAR]]
        tally[state[BAR]] = 0
        state[BAR] += 1


@inner
def _drop_below_bar(harvest: Harvest) -> None:
    state, families, items, tally = harvest
    kept = used = 0
    for family in range(state[FAMILIES]):
        start, base = families[family, START], families[family, BASE]
        size, count = families[family, SIZE], families[family, COUNT]
        if count < state[BAR]:
            tally[count] = 0
            continue
        if kept < family:
            copy_run(items, used, items, start, size)
            families[kept, START], families[kept, BASE] = used, base
            families[kept, SIZE], families[kept, COUNT] = size, count
        kept += 1
        used += size
    state[FAMILIES], state[ITEMS] = kept, used


@leaf
def finish(harvest: Harvest) -> None:
    """Leave only the families that reach the bar, note the HIGHEST count, and clear the tally for the next search."""
    state = harvest.state
    if state[BAR] > state[FREQUENT]:
        _drop_below_bar(harvest)
    highest = state[BAR]
    for family in range(state[FAMILIES]):
        count = harvest.families[family, COUNT]
        harvest.tally[count], highest = 0, max(highest, count)
    state[HIGHEST] = highest
