"""The systems of the TPT paper: a window tree and a miner each."""

from benchmarks.rivals.cofi import Cofi, Cofi2
from benchmarks.rivals.cps_tree import CpsTree
from benchmarks.rivals.dst_tree import DstTree
from benchmarks.rivals.found import Found, new_found
from benchmarks.rivals.fp_growth import FpGrowth
from benchmarks.rivals.tpt_tree import TptTree
from panewise.arrays import Ints, Longs

SYSTEMS: dict[str, tuple[type[DstTree | CpsTree | TptTree], type[FpGrowth | Cofi]]] = {
    "DSP": (DstTree, Cofi),
    "TPT": (TptTree, Cofi2),
    "DST": (DstTree, FpGrowth),
    "CPS": (CpsTree, FpGrowth),
    "TPT-FP": (TptTree, FpGrowth),
}
"""The paper's experiments call DSP "DST"; its other sections use these names."""


class System:
    """One of `SYSTEMS`, on a window of `panes` panes over items numbered below `items`."""

    def __init__(self, name: str, items: int, panes: int) -> None:
        window, miner = SYSTEMS[name]
        self.window = window(items, panes)
        self.miner = miner(items)
        self.found = new_found()

    def slide(self, items: Ints, starts: Longs) -> None:
        """Drop the oldest pane if the window is full, and add one."""
        self.window.slide(items, starts)

    def mine(self, min_count: int) -> Found:
        """Return the window's frequent itemsets."""
        self.found.size[0] = 0
        self.miner.mine(self.window.prepare(min_count), min_count, self.found)
        return self.found
