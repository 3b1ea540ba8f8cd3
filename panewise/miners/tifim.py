"""TIFIM (Sidda Reddy, Rao and Govardhan), made exact and given a sliding window."""

from collections import deque

import numpy as np

from panewise.arrays import Ints, Longs, grown
from panewise.miners.harvest import ALL, BAR, KIND, Harvest
from panewise.miners.miner import Pane
from panewise.miners.tally import Tally
from panewise.miners.tifim_bushes import Bushes
from panewise.miners.tifim_classes import classify, room_for
from panewise.miners.tifim_coverage import cover_subsets
from panewise.miners.tifim_finder import find_itemsets, new_path


class Tifim:
    """The miner for short transactions. See `Miner` for what each method promises.

    `add` and `search` raise `InputError` for a window that needs more than `tifim_bushes.MAX_BYTES`.
    """

    def __init__(self) -> None:
        self.bushes = Bushes()
        self.counts: Ints = np.zeros(0, np.int32)
        self._tallies: deque[Tally] = deque()
        self._min_count = 1

    @property
    def nodes(self) -> int:
        return self.bushes.size

    def add(self, pane: Pane) -> None:
        tally = self.bushes.add(pane)
        self.counts = grown(self.counts, int(tally.items.max(initial=0)) + 1)
        self.counts[tally.items] += tally.counts
        self._tallies.append(tally)

    def expire(self) -> Tally:
        tally = self._tallies.popleft()
        self.bushes.expire()
        self.counts[tally.items] -= tally.counts
        return tally

    def search(self, harvest: Harvest, required: Ints) -> None:
        bushes, self._min_count = self.bushes, int(harvest.state[BAR])
        classes = classify(bushes, self.counts, self._min_count, required, witnesses=harvest.state[KIND] != ALL)
        rows = room_for(classes, bushes.transactions)
        find_itemsets(harvest, bushes.table, classes, rows, new_path(classes, len(bushes.table.log)))

    def count_subsets(self, itemsets: Pane, counts: Longs) -> None:
        classes = classify(self.bushes, self.counts, self._min_count, np.zeros(0, np.int32), witnesses=False)
        rows = room_for(classes, self.bushes.transactions)
        cover_subsets(self.bushes.table, classes, rows, itemsets, counts)
