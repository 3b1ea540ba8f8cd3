"""A query's answer for the window that a miner holds."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from panewise.arrays import Ints, Longs, grown
from panewise.miners.cofi2 import Cofi2
from panewise.miners.gather import Gatherer
from panewise.miners.harvest import ITEMS
from panewise.miners.itemsets import Listed, as_runs
from panewise.miners.listing import list_itemsets
from panewise.miners.miner import Miner
from panewise.miners.query import Query
from panewise.miners.rules import Rules, find_rules
from panewise.miners.tally import tally_of


class Answer(NamedTuple):
    """The exact answer at `min_count`. It is `limited` if that had to be raised to keep within the bound."""

    min_count: int
    limited: bool
    ids: Longs
    """The item id of each rank."""
    itemsets: Listed
    rules: Rules | None


def new_miner(name: str) -> Miner:
    """Return an empty miner of one of the MINERS."""
    if name == "tifim":
        from panewise.miners.tifim import Tifim

        return Tifim()
    return Cofi2()


class Answers:
    """Answers one query, window after window. `by_name` sorts item ids by their names, and ranks them."""

    def __init__(
        self, miner: Miner, query: Query, required: Ints, by_name: Callable[[Ints], tuple[Longs, Ints]]
    ) -> None:
        self._miner, self._query, self._by_name = miner, query, by_name
        self._gatherer = Gatherer(miner, query, required)
        self._zeros = np.zeros(0, np.int32)

    def answer(self, transactions: int) -> Answer:
        """Mine the window, which has so many transactions."""
        miner, query, gatherer = self._miner, self._query, self._gatherer
        asked = lowest = query.threshold(transactions)
        while True:
            min_count = gatherer.gather(lowest, transactions)
            harvest, self._zeros = gatherer.harvest, grown(self._zeros, len(miner.counts))
            ids, ranks = self._by_name(tally_of(harvest.items[: harvest.state[ITEMS]], self._zeros).items)
            listed = list_itemsets(harvest, ranks, len(ids))
            answer = Answer(min_count, (lowest if gatherer.top else min_count) > asked, ids, listed, None)
            if not query.rules:
                return answer
            itemsets = as_runs(listed)
            rules = find_rules(miner, itemsets, ids, transactions, query)
            if len(rules.itemsets) <= query.max_itemsets:
                return answer._replace(rules=rules)
            lowest = int(itemsets.counts[rules.itemsets[query.max_itemsets]]) + 1
