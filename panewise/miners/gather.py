"""Running a miner's search until the harvest holds what a query asks for."""

import numpy as np

from panewise.arrays import Ints
from panewise.miners.harvest import (
    BAR,
    FAMILIES,
    FREQUENT,
    HALT,
    KIND,
    MAX_LENGTH,
    MIN_LENGTH,
    MOST,
    MOST_ITEMS,
    OUT_OF_ROOM,
    TOO_MANY,
    TOP,
    TOTAL,
    Harvest,
    finish,
    new_harvest,
    too_large,
)
from panewise.miners.miner import Miner
from panewise.miners.query import KINDS, Query

_FIRST_FAMILIES, _ITEMS_A_FAMILY = 1 << 16, 8
_MORE_FAMILIES, _GROWTH = 1 << 21, 4
"""A full harvest means a new search, so it grows by a leap. Pages that are never written cost nothing."""
_FEW_ITEMS, _MANY_ITEMS = 256, 65536


class Gatherer:
    """Searches one window after another, starting each near the count at which the last one ended."""

    def __init__(self, miner: Miner, query: Query, required: Ints) -> None:
        self._miner, self._query, self._required = miner, query, required
        self.top = query.top_k if query.top_k and query.top_k <= query.max_itemsets else 0
        """How many itemsets are wanted, or 0 if all are, up to the bound."""
        self.harvest: Harvest = new_harvest(_FIRST_FAMILIES, _FIRST_FAMILIES * _ITEMS_A_FAMILY, 0)
        self._last_bar: int | None = None
        self._margin = 1
        """How far below the last bar a search starts: a little more than the bar has lately fallen in one slide."""

    def gather(self, min_count: int, transactions: int) -> int:
        """Fill the harvest, and return the minimum count of its answer: `min_count`, or the lowest that fits."""
        if transactions >= len(self.harvest.tally):
            self.harvest = self.harvest._replace(tally=np.zeros(transactions + 1, np.int64))
        if self._query.kind == "maximal":
            if self._search(min_count):
                return min_count
            return self._raise_for_maximal(min_count)
        start = max(min_count, self._first_guess(min_count))
        while True:
            self._search(start)
            state = self.harvest.state
            if start == min_count or (state[TOTAL] >= self.top if self.top else state[BAR] > start):
                bar = int(state[BAR])
                self._margin = 1 + max(self._margin * 7 // 8, ((self._last_bar or bar) - bar) * 5 // 4)
                self._last_bar = bar
                return bar
            step = start if self._last_bar is None else 4 * max(self._margin, self._last_bar - start)
            start = max(min_count, start // 2, start - step)

    def _first_guess(self, min_count: int) -> int:
        """Return a count that the answer is likely to reach. Too low a start prepares too many items."""
        if self._last_bar is not None:
            return self._last_bar - self._margin
        counts = self._miner.counts
        rank = min(self.top, _FEW_ITEMS) or _MANY_ITEMS
        return int(np.partition(counts, -rank)[-rank]) if np.count_nonzero(counts >= min_count) > rank else min_count

    def _raise_for_maximal(self, too_low: int) -> int:
        """Find a count that fits where the one below does not. Maximal itemsets need not get fewer as it rises."""
        fits = int(self._miner.counts.max()) + 1
        while fits - too_low > 1:
            middle = min(2 * too_low, (too_low + fits) // 2)
            if self._search(middle):
                fits = middle
            else:
                too_low = middle
        if self.harvest.state[HALT]:
            self._search(fits)
        return fits

    def _search(self, bar: int) -> bool:
        """Run one search, and return whether it came to its end."""
        query, counts, required = self._query, self._miner.counts, self._required
        while True:
            state, families, items, tally = harvest = self.harvest
            state.fill(0)
            state[KIND], state[FREQUENT], state[BAR] = KINDS.index(query.kind), bar, bar
            state[MIN_LENGTH], state[MAX_LENGTH] = max(query.min_length, 1), query.max_length or len(counts) + 1
            state[MOST], state[TOP] = 0 if self.top else query.max_itemsets, self.top
            if all(item < len(counts) and counts[item] >= bar for item in required):
                self._miner.search(harvest, required)
            crowded = 2 * state[FAMILIES] > len(families)
            finish(harvest)
            if state[HALT] != OUT_OF_ROOM:
                return bool(state[HALT] != TOO_MANY)
            if len(items) == MOST_ITEMS:
                raise too_large()
            room = max(_MORE_FAMILIES, len(families) * (_GROWTH if crowded else 1))
            item_room = min(max(room * _ITEMS_A_FAMILY, len(items) * _GROWTH), MOST_ITEMS)
            self.harvest = new_harvest(room, item_room, len(tally))
