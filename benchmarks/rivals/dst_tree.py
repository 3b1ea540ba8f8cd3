"""The DST-tree (Leung and Khan, 2006), as section 2.1 of the TPT paper describes it.

Items stay in one fixed order. Every node has a counter a pane, shifted only when a transaction passes through it.
"""

import numpy as np

from benchmarks.rivals.prefix_tree import (
    ITEM,
    LINK,
    NO_ITEM,
    PARENT,
    ROOT,
    SUPPORT,
    USED,
    Tree,
    new_tree,
    release,
    sort_front,
    truncate,
    unhook,
)
from benchmarks.rivals.window_tree import CHILDREN, Order, WindowTree, descend, insert_path, new_order, sort_transaction
from panewise.arrays import Ints, Longs
from panewise.jit import leaf

LAST_PANE, COUNTERS = CHILDREN + 1, CHILDREN + 2
"""Columns: the last pane that touched the node, then its counters, the oldest first."""


class DstTree(WindowTree):
    """Nothing is deleted on a slide. Obsolete nodes go before mining, as in the TPT paper's experiments.

    FP-growth and COFI both start from an FP-tree (section 2.2), so the frequent items are then copied into one.
    """

    def __init__(self, items: int, panes: int) -> None:
        super().__init__(items, panes, COUNTERS + panes)
        self.fp_tree, self.fp_order = new_tree(CHILDREN + 1), new_order(items)
        self.added = 0

    def slide(self, items: Ints, starts: Longs) -> None:
        self.added += 1
        _insert(self.tree, self.order, items, starts, self.added)

    def prepare(self, min_count: int) -> Tree:
        _drop_obsolete(self.tree, self.added)
        frequent = int(np.count_nonzero(self.rank_by_support(self.fp_order) >= min_count))
        _copy_frequent(self.tree, self.fp_tree, self.fp_order, frequent)
        return self.fp_tree


@leaf
def _insert(tree: Tree, order: Order, items: Ints, starts: Longs, pane: int) -> None:
    nodes, end = tree.nodes, tree.nodes.shape[1]
    for row in range(len(starts) - 1):
        node = ROOT
        for index in range(sort_transaction(order, items[starts[row] : starts[row + 1]])):
            node = descend(tree, node, order.items[order.path[index]])
            shift = pane - nodes[node, LAST_PANE]
            if shift:
                for column in range(COUNTERS, end):
                    nodes[node, column] = nodes[node, column + shift] if column + shift < end else 0
                nodes[node, LAST_PANE] = pane
            nodes[node, end - 1] += 1


@leaf
def _drop_obsolete(tree: Tree, pane: int) -> None:
    nodes = tree.nodes
    for node in range(tree.state[USED]):
        if nodes[node, ITEM] == NO_ITEM:
            continue
        support = 0
        for column in range(COUNTERS + pane - nodes[node, LAST_PANE], nodes.shape[1]):
            support += nodes[node, column]
        nodes[node, SUPPORT] = support
        if not support:
            nodes[nodes[node, PARENT], CHILDREN] -= 1
            unhook(tree, node)
            release(tree, node)


@leaf
def _copy_frequent(tree: Tree, fp_tree: Tree, order: Order, frequent: int) -> None:
    """`LINK` is left with the transactions that end at each node: its support less its children's."""
    nodes, used = tree.nodes, tree.state[USED]
    truncate(fp_tree, 1)
    for node in range(used):
        nodes[node, LINK] = nodes[node, SUPPORT]
    for node in range(used):
        if nodes[node, ITEM] != NO_ITEM:
            nodes[nodes[node, PARENT], LINK] -= nodes[node, SUPPORT]
    for tail in range(used):
        if nodes[tail, LINK] <= 0:
            continue
        node, length = tail, 0
        while node != ROOT:
            order.path[length] = order.ranks[nodes[node, ITEM]]
            length += order.path[length] < frequent
            node = nodes[node, PARENT]
        sort_front(order.path, length)
        insert_path(fp_tree, order, length, nodes[tail, LINK])
