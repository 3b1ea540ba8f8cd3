"""The TPT-tree as its paper gives it (sections 4.1 to 4.3): a node an item, reconstructed before every mining."""

from collections import deque

import numpy as np

from benchmarks.rivals.prefix_tree import ITEM, LINK, NO_ITEM, PARENT, ROOT, SUPPORT, USED, Tree, release
from benchmarks.rivals.window_tree import (
    CHILDREN,
    TAIL,
    Order,
    WindowTree,
    descend,
    move_tail,
    prune,
    sort_transaction,
)
from panewise.arrays import Ints, Longs
from panewise.jit import leaf


class TptTree(WindowTree):
    """A node's `TAIL` is its tail support. A virtual node has a parent and a tail support, but no item."""

    def __init__(self, items: int, panes: int, restructure: bool = True) -> None:
        super().__init__(items, panes, TAIL + 1)
        self.restructure = restructure
        self.table: deque[Ints] = deque()

    def slide(self, items: Ints, starts: Longs) -> None:
        if len(self.table) == self.panes:
            _delete(self.tree, self.table.popleft())
        self.table.append(np.empty(len(starts) - 1, np.int32))
        _insert(self.tree, self.order, items, starts, self.table[-1])

    def prepare(self, min_count: int) -> Tree:
        _total_supports(self.tree)
        if self.restructure:
            _reconstruct(self.tree, self.order, self.reorder())
        return self.tree

    @property
    def table_bytes(self) -> int:
        """The memory of the tail pointer table, which Theorem 1 leaves out."""
        return sum(row.nbytes for row in self.table)

    @property
    def bytes(self) -> int:
        return super().bytes + self.table_bytes


@leaf
def _insert(tree: Tree, order: Order, items: Ints, starts: Longs, tails: Ints) -> None:
    """Algorithm 2."""
    for row in range(len(tails)):
        node = ROOT
        for index in range(sort_transaction(order, items[starts[row] : starts[row + 1]])):
            node = descend(tree, node, order.items[order.path[index]])
        tree.nodes[node, TAIL] += 1
        tails[row] = node


@leaf
def _delete(tree: Tree, tails: Ints) -> None:
    """Algorithm 1, with a loop where it has an `if`: a virtual node's parent may have become virtual since."""
    nodes = tree.nodes
    for tail in tails:
        node = tail
        nodes[node, TAIL] -= 1
        while node != ROOT and nodes[node, ITEM] == NO_ITEM:
            if not nodes[node, TAIL]:
                release(tree, node)
            node = nodes[node, PARENT]
            nodes[node, TAIL] -= 1
        prune(tree, node)


@leaf
def _total_supports(tree: Tree) -> None:
    """Sum tail supports from the leaves up. `LINK` counts the children that a node still waits for."""
    nodes = tree.nodes
    for node in range(tree.state[USED]):
        nodes[node, SUPPORT] = nodes[node, TAIL]
        nodes[node, LINK] = nodes[node, CHILDREN]
    for start in range(tree.state[USED]):
        if nodes[start, ITEM] == NO_ITEM or nodes[start, CHILDREN]:
            continue
        node = start
        while node != ROOT and not nodes[node, LINK]:
            parent = nodes[node, PARENT]
            nodes[parent, SUPPORT] += nodes[node, SUPPORT]
            nodes[parent, LINK] -= 1
            node = parent


@leaf
def _reconstruct(tree: Tree, order: Order, misplaced: Longs) -> None:
    for tail in misplaced:
        target = move_tail(tree, order, tail)
        if target != tail:
            tree.nodes[target, TAIL] += tree.nodes[tail, TAIL]
            tree.nodes[tail, PARENT] = target
