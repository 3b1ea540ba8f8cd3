"""The exact coverage of itemsets that a result does not list, which rules need for their antecedents."""

from typing import NamedTuple

import numpy as np

from panewise.arrays import Longs
from panewise.jit import leaf
from panewise.miners.miner import Pane
from panewise.miners.tifim_bushes import Table
from panewise.miners.tifim_classes import Classes, Rows, project, shape_of
from panewise.vectors import count_both, intersect


class Subsets(NamedTuple):
    """Subset `s` is itemset `owners[s]` less the item at `itemsets.items[left_out[s]]`. Its class is `numbers[s]`."""

    left_out: Longs
    owners: Longs
    numbers: Longs


def cover_subsets(table: Table, classes: Classes, rows: Rows, itemsets: Pane, coverages: Longs) -> None:
    """Do what `Miner.count_subsets` promises, class by class."""
    left_out = np.flatnonzero(coverages < 0)
    subsets = Subsets(left_out, np.searchsorted(itemsets.starts, left_out, "right") - 1, np.zeros_like(left_out))
    _find_classes(classes.numbers, itemsets, subsets)
    order = np.argsort(subsets.numbers)
    subsets = Subsets(*(column[order] for column in subsets))
    _intersect_children(table, classes, rows, itemsets, subsets, np.empty_like(classes.numbers), coverages)


@leaf
def _find_classes(item_numbers: Longs, itemsets: Pane, subsets: Subsets) -> None:
    left_out, owners, numbers = subsets
    for subset, owner in enumerate(owners):
        for place in range(itemsets.starts[owner], itemsets.starts[owner + 1]):
            if place != left_out[subset]:
                numbers[subset] = max(numbers[subset], item_numbers[itemsets.items[place]])


@leaf
def _intersect_children(
    table: Table, classes: Classes, rows: Rows, itemsets: Pane, subsets: Subsets, entries: Longs, coverages: Longs
) -> None:
    left_out, owners, numbers = subsets
    bits, size = rows.words.reshape(1, -1), 0
    for subset, number in enumerate(numbers):
        if not subset or number != numbers[subset - 1]:
            height, words = shape_of(classes, number)
            bits = rows.words[: height * words].reshape(height, words)
            project(table, classes, number, rows, bits)
            size = classes.starts[number + 1] - classes.starts[number]
            for entry in range(size):
                entries[classes.partners[classes.starts[number] + entry]] = entry
        children, joint = bits[entries[classes.items[number]]], bits[size]
        for place in range(itemsets.starts[owners[subset]], itemsets.starts[owners[subset] + 1]):
            if place != left_out[subset]:
                intersect(joint, children, bits[entries[itemsets.items[place]]])
                children = joint
        coverages[left_out[subset]] = count_both(children, children)
