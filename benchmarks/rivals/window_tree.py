"""What the DST-tree, the CPS-tree and the TPT-tree share: an item order, paths in that order, and restructuring."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from benchmarks.rivals.prefix_tree import (
    ITEM,
    LINK,
    LIVE,
    NO_ITEM,
    PARENT,
    ROOT,
    SUPPORT,
    USED,
    Tree,
    add_child,
    find,
    hook,
    new_tree,
    release,
    sort_backward,
    sort_front,
    unhook,
)
from panewise.arrays import Ints, Longs
from panewise.jit import inner, leaf

CHILDREN, TAIL = LINK + 1, LINK + 2
"""Columns: the number of children, and a value that is not zero on a tail node."""


class Order(NamedTuple):
    """The order of items along every path, and room to sort one path."""

    items: Longs
    ranks: Longs
    path: Longs


def new_order(items: int) -> Order:
    """Return the lexicographic order."""
    return Order(np.arange(items), np.arange(items), np.empty(items, np.int64))


class WindowTree(ABC):
    """A window of `panes` panes over items numbered below `items`."""

    def __init__(self, items: int, panes: int, columns: int) -> None:
        self.tree = new_tree(columns)
        self.order = new_order(items)
        self.panes = panes

    @abstractmethod
    def slide(self, items: Ints, starts: Longs) -> None:
        """Drop the oldest pane if the window is full, and add one. No transaction repeats an item."""

    @abstractmethod
    def prepare(self, min_count: int) -> Tree:
        """Do the work that is put off until mining, and return the tree to mine, with every `SUPPORT` right."""

    @property
    def bytes(self) -> int:
        """The memory in use."""
        return int(self.tree.state[LIVE] * self.tree.nodes[ROOT].nbytes)

    def rank_by_support(self, order: Order) -> Longs:
        """Put `order` in falling order of support, and return each item's support."""
        supports = np.zeros(len(order.items), np.int64)
        _sum_by_item(self.tree, supports)
        order.items[:] = np.argsort(-supports, kind="stable")
        order.ranks[order.items] = np.arange(len(supports))
        return supports

    def reorder(self) -> Longs:
        """Order the items by falling support, and return the tail nodes whose paths are now out of order.

        The deepest come first, so each has lost all its children by its turn.
        """
        self.rank_by_support(self.order)
        depths = np.zeros(self.tree.state[USED], np.int64)
        _measure_misplaced(self.tree, self.order.ranks, depths)
        misplaced = np.flatnonzero(depths)
        return misplaced[np.argsort(-depths[misplaced])]


@leaf
def _sum_by_item(tree: Tree, supports: Longs) -> None:
    for node in range(tree.state[USED]):
        if tree.nodes[node, ITEM] != NO_ITEM:
            supports[tree.nodes[node, ITEM]] += tree.nodes[node, SUPPORT]


@leaf
def _measure_misplaced(tree: Tree, ranks: Longs, depths: Longs) -> None:
    nodes = tree.nodes
    for tail in range(len(depths)):
        if nodes[tail, ITEM] == NO_ITEM or not nodes[tail, TAIL]:
            continue
        node, depth, below, misplaced = tail, 0, len(ranks), False
        while node != ROOT:
            rank = ranks[nodes[node, ITEM]]
            misplaced |= rank > below
            node, depth, below = nodes[node, PARENT], depth + 1, rank
        if misplaced:
            depths[tail] = depth


@inner
def sort_transaction(order: Order, transaction: Ints) -> int:
    """Put the ranks of a transaction's items in `order.path`, sorted, and return how many there are."""
    for index in range(len(transaction)):
        order.path[index] = order.ranks[transaction[index]]
    sort_front(order.path, len(transaction))
    return len(transaction)


@inner
def descend(tree: Tree, parent: int, item: int) -> int:
    """Return the child of `parent` that holds `item`, adding it if need be."""
    node = find(tree, parent, item)
    if node == ROOT:
        node = add_child(tree, parent, item)
        tree.nodes[parent, CHILDREN] += 1
    return node


@inner
def insert_path(tree: Tree, order: Order, length: int, support: int) -> int:
    """Add `support` along the first `length` ranks of `order.path`, and return the last node."""
    node = ROOT
    for index in range(length):
        node = descend(tree, node, order.items[order.path[index]])
        tree.nodes[node, SUPPORT] += support
    return node


@inner
def prune(tree: Tree, node: int) -> None:
    """Delete `node` and then its ancestors, for as long as they have no children and are not tail nodes."""
    nodes = tree.nodes
    while node != ROOT and not nodes[node, CHILDREN] and not nodes[node, TAIL]:
        unhook(tree, node)
        release(tree, node)
        node = nodes[node, PARENT]
        nodes[node, CHILDREN] -= 1


@inner
def move_tail(tree: Tree, order: Order, tail: int) -> int:
    """Move a childless tail node to the end of its sorted path, and return the node that is there.

    If that is another node, it has gained the support, and `tail` is left unhooked for the caller to merge.
    """
    nodes = tree.nodes
    support = nodes[tail, SUPPORT]
    node, length = tail, 0
    while node != ROOT:
        order.path[length] = order.ranks[nodes[node, ITEM]]
        nodes[node, SUPPORT] -= support
        node, length = nodes[node, PARENT], length + 1
    sort_backward(order.path, length)

    old_parent = nodes[tail, PARENT]
    parent, item = insert_path(tree, order, length - 1, support), order.items[order.path[length - 1]]
    unhook(tree, tail)
    target = find(tree, parent, item)
    if target == ROOT:
        target = tail
        hook(tree, tail, parent, item)
        nodes[parent, CHILDREN] += 1
    nodes[target, SUPPORT] += support
    nodes[old_parent, CHILDREN] -= 1
    prune(tree, old_parent)
    return target
