"""The CPS-tree (Tanbeer, Ahmed, Jeong and Lee, 2009), as sections 2.1 and 4.1 of the TPT paper describe it.

Every node has a total support, and only tail nodes have pane counters. Expiry searches the tree for them.
"""

import numpy as np

from benchmarks.rivals.prefix_tree import ITEM, NO_ITEM, PARENT, ROOM, ROOT, SUPPORT, USED, Tree, release
from benchmarks.rivals.window_tree import TAIL, Order, WindowTree, insert_path, move_tail, prune, sort_transaction
from panewise.arrays import Ints, Longs
from panewise.jit import inner, leaf


class CpsTree(WindowTree):
    """A node's `TAIL` is its row of `counters`. The tree is restructured after every pane, unless told not to."""

    def __init__(self, items: int, panes: int, restructure: bool = True) -> None:
        super().__init__(items, panes, TAIL + 1)
        self.restructure = restructure
        self.counters = np.zeros((ROOM // panes, panes), np.int32)
        # How many rows are taken and how many are spare, then the spare ones.
        self.rows = np.zeros(len(self.counters), np.int32)

    def slide(self, items: Ints, starts: Longs) -> None:
        if self.rows[_TAKEN] + len(starts) + _SPARES > len(self.rows):
            raise MemoryError
        _expire(self.tree, self.counters, self.rows)
        _insert(self.tree, self.order, self.counters, self.rows, items, starts)
        if self.restructure:
            _restructure(self.tree, self.order, self.counters, self.rows, self.reorder())

    def prepare(self, min_count: int) -> Tree:
        return self.tree

    @property
    def bytes(self) -> int:
        return super().bytes + int(self.rows[_TAKEN]) * self.panes * self.counters.itemsize


_TAKEN, _SPARE, _SPARES = range(3)


@inner
def _make_tail(tree: Tree, rows: Ints, node: int) -> int:
    if not tree.nodes[node, TAIL]:
        rows[_TAKEN] += 1
        tree.nodes[node, TAIL] = rows[_TAKEN]
        if rows[_SPARE]:
            rows[_SPARE] -= 1
            tree.nodes[node, TAIL] = rows[_SPARES + rows[_SPARE]]
    return int(tree.nodes[node, TAIL])


@inner
def _make_ordinary(tree: Tree, rows: Ints, node: int) -> None:
    rows[_SPARES + rows[_SPARE]] = tree.nodes[node, TAIL]
    rows[_SPARE] += 1
    rows[_TAKEN] -= 1
    tree.nodes[node, TAIL] = 0


@leaf
def _insert(tree: Tree, order: Order, counters: Ints, rows: Ints, items: Ints, starts: Longs) -> None:
    for row in range(len(starts) - 1):
        length = sort_transaction(order, items[starts[row] : starts[row + 1]])
        if length:
            counters[_make_tail(tree, rows, insert_path(tree, order, length, 1)), -1] += 1


@leaf
def _expire(tree: Tree, counters: Ints, rows: Ints) -> None:
    nodes = tree.nodes
    for tail in range(tree.state[USED]):
        if nodes[tail, ITEM] == NO_ITEM or not nodes[tail, TAIL]:
            continue
        panes = counters[nodes[tail, TAIL]]
        expired, left = panes[0], 0
        for pane in range(1, len(panes)):
            left += panes[pane]
            panes[pane - 1] = panes[pane]
        panes[-1] = 0
        node = tail
        while expired and node != ROOT:
            nodes[node, SUPPORT] -= expired
            node = nodes[node, PARENT]
        if not left:
            _make_ordinary(tree, rows, tail)
            prune(tree, tail)


@leaf
def _restructure(tree: Tree, order: Order, counters: Ints, rows: Ints, misplaced: Longs) -> None:
    for tail in misplaced:
        target = move_tail(tree, order, tail)
        if target != tail:
            source, merged = counters[tree.nodes[tail, TAIL]], counters[_make_tail(tree, rows, target)]
            for pane in range(len(source)):
                merged[pane] += source[pane]
                source[pane] = 0
            _make_ordinary(tree, rows, tail)
            release(tree, tail)
