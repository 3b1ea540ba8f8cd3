"""What every miner offers."""

from typing import NamedTuple, Protocol

from panewise.arrays import Ints, Longs
from panewise.miners.harvest import Harvest
from panewise.miners.tally import Tally


class Pane(NamedTuple):
    """Transaction `t` is `items[starts[t]:starts[t + 1]]`: distinct item ids in any order. `starts[0]` is 0."""

    items: Ints
    starts: Longs

    @property
    def size(self) -> int:
        """The number of transactions."""
        return len(self.starts) - 1


class Miner(Protocol):
    """A window of panes, which need not be equally long. An item id may be reused once it has left the window."""

    @property
    def counts(self) -> Ints:
        """The number of transactions that hold each item id. Ids past its end are in none."""

    @property
    def nodes(self) -> int:
        """The size of the structure that holds the window."""

    def add(self, pane: Pane) -> None:
        """Take in the newest pane."""

    def expire(self) -> Tally:
        """Drop the oldest pane, and return the counts of its items."""

    def search(self, harvest: Harvest, required: Ints) -> None:
        """Hand each itemset that `harvest` asks for, and that holds all the `required` items, to `keep` once.

        This may be called several times for one window, or not at all. Every required item is frequent.
        """

    def count_subsets(self, itemsets: Pane, counts: Longs) -> None:
        """Where `counts[i]` is negative, store the count of the itemset that holds `itemsets.items[i]`, less that item.

        The itemsets are frequent ones from the latest search; those with a negative entry have two items or more.
        """
