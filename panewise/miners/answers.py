"""A query's answer for the window that a miner holds."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from panewise.arrays import Flags, Ints, Longs
from panewise.miners.cofi2 import Cofi2
from panewise.miners.gather import Gatherer
from panewise.miners.itemsets import Itemsets, Packed, as_runs
from panewise.miners.listing import items_of, list_itemsets
from panewise.miners.miner import Miner
from panewise.miners.query import Query
from panewise.miners.rules import Rules, find_rules


class Answer(NamedTuple):
    """The exact answer at `min_count`. It is `limited` if that had to be raised to keep within the bound."""

    min_count: int
    limited: bool
    ids: Longs
    """The item id of each rank."""
    itemsets: Itemsets | Packed
    rules: Rules | None


def new_miner(name: str) -> Miner:
    """Return an empty miner of one of the MINERS."""
    if name == "tifim":
        from panewise.miners.tifim import Tifim

        return Tifim()
    return Cofi2()


class Answers:
    """Answers one query, window after window. `by_name` lists the flagged item ids by their names."""

    def __init__(self, miner: Miner, query: Query, required: Ints, by_name: Callable[[Flags], Longs]) -> None:
        self._miner, self._query, self._by_name = miner, query, by_name
        self._gatherer = Gatherer(miner, query, required)

    def answer(self, transactions: int) -> Answer:
        """Mine the window, which has so many transactions."""
        miner, query, gatherer = self._miner, self._query, self._gatherer
        asked = lowest = query.threshold(transactions)
        while True:
            min_count = gatherer.gather(lowest, transactions)
            ids = self._by_name(items_of(gatherer.harvest, len(miner.counts)))
            ranks = np.empty(len(miner.counts), np.int32)
            ranks[ids] = np.arange(len(ids))
            itemsets = list_itemsets(gatherer.harvest, ranks, len(ids))
            answer = Answer(min_count, (lowest if gatherer.top else min_count) > asked, ids, itemsets, None)
            if not query.rules:
                return answer
            itemsets = as_runs(itemsets)
            rules = find_rules(miner, itemsets, ids, transactions, query)
            if len(rules.itemsets) <= query.max_itemsets:
                return answer._replace(itemsets=itemsets, rules=rules)
            lowest = int(itemsets.counts[rules.itemsets[query.max_itemsets]]) + 1
