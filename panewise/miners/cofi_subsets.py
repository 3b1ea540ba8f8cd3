"""The counts of rules' antecedents that an answer does not list, from the index and the lists of the last search."""

from panewise.arrays import Ints, Longs, Words
from panewise.jit import leaf
from panewise.miners.miner import Pane
from panewise.miners.occurrences import Occurrences
from panewise.miners.pairs import UNTRACKED, Tables, bit
from panewise.vectors import count_both, intersect


@leaf
def count_subsets(
    tables: Tables, lists: Occurrences, item_counts: Ints, origin: int, itemsets: Pane, counts: Longs, scratch: Words
) -> None:
    """Fill in the negative `counts`, each with the count of an itemset less one item.

    `scratch` has three rows more than the longest itemset has items. `origin` is the first transaction's bit.
    """
    ring, (items, starts) = 64 * scratch.shape[1], itemsets
    earlier, spare = scratch[0], scratch[1]
    for s in range(len(starts) - 1):
        own, wanted = items[starts[s] : starts[s + 1]], counts[starts[s] : starts[s + 1]]
        size, missing = len(own), False
        for i in range(size):
            missing |= wanted[i] < 0
        if not missing:
            continue
        # A pass backward leaves the items after i in row i + 2. A pass forward joins them to the items before i.
        for step in range(2 * size - 1):
            i = size - 1 - step if step < size - 1 else step - size + 1
            if tables.slots[own[i]] != UNTRACKED:
                bits = tables.rows[tables.slots[own[i]]]
            else:
                bits = spare
                for w in range(len(bits)):
                    bits[w] = 0
                for t in lists.holders[lists.ends[own[i]] - item_counts[own[i]] : lists.ends[own[i]]]:
                    bits[(origin + t) % ring >> 6] |= bit(origin + t)
            if step < size - 1:
                intersect(scratch[i + 1], scratch[i + 2] if step else bits, bits)
                continue
            if wanted[i] < 0:
                later = scratch[i + 2] if i < size - 1 else earlier
                wanted[i] = count_both(earlier if i else later, later)
            if i < size - 1:
                intersect(earlier, earlier if i else bits, bits)
