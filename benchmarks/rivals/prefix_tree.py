"""The prefix tree under every rival: window trees, conditional trees and candidate sets.

A node is a row of a table, and a child is found by hashing its parent and its item. Tables are reserved at their
full size, which costs nothing until a row is written, so no kernel has to grow one.
"""

from typing import NamedTuple

import numpy as np

from panewise.arrays import Ints, Longs
from panewise.jit import inner

ITEM, PARENT, CHAIN, SUPPORT, LINK = range(5)
"""Columns. `CHAIN` is the next node in a hash bucket, and `LINK` the next node of the same item."""
USED, FREE, LIVE, MASK = range(4)
"""Slots of `Tree.state`: rows ever used, the first freed row, rows in use, and hash buckets less one."""
ROOT = 0
"""The root is in no chain, so it also ends each."""
NO_ITEM = -1
ROOM = 1 << 25
"""Rows in a table. A run that needs more raises `MemoryError`."""


class Tree(NamedTuple):
    """A table of nodes with its hash buckets."""

    nodes: Ints
    buckets: Ints
    state: Longs


def new_tree(columns: int, room: int = ROOM) -> Tree:
    """Return a tree that is only its root. `room` is a power of two."""
    tree = Tree(np.zeros((room, columns), np.int32), np.zeros(room, np.int32), np.array([1, ROOT, 0, 0], np.int64))
    tree.nodes[ROOT, ITEM] = NO_ITEM
    return tree


@inner
def _bucket(tree: Tree, parent: int, item: int) -> int:
    # Adding the parent unscrambled keeps the children of neighbouring nodes in neighbouring buckets.
    return int((parent + (item * 0x9E3779B97F4A7 >> 20)) & tree.state[MASK])


@inner
def find(tree: Tree, parent: int, item: int) -> int:
    """Return the child of `parent` that holds `item`, or `ROOT` if there is none."""
    nodes = tree.nodes
    node = tree.buckets[_bucket(tree, parent, item)]
    while node != ROOT and (nodes[node, PARENT] != parent or nodes[node, ITEM] != item):
        node = nodes[node, CHAIN]
    return int(node)


@inner
def hook(tree: Tree, node: int, parent: int, item: int) -> None:
    """Make `node` the child of `parent` that holds `item`."""
    bucket = _bucket(tree, parent, item)
    tree.nodes[node, ITEM] = item
    tree.nodes[node, PARENT] = parent
    tree.nodes[node, CHAIN] = tree.buckets[bucket]
    tree.buckets[bucket] = node


@inner
def unhook(tree: Tree, node: int) -> None:
    """Take `node` from its parent. It keeps its row."""
    nodes = tree.nodes
    bucket = _bucket(tree, nodes[node, PARENT], nodes[node, ITEM])
    before = tree.buckets[bucket]
    if before == node:
        tree.buckets[bucket] = nodes[node, CHAIN]
    else:
        while nodes[before, CHAIN] != node:
            before = nodes[before, CHAIN]
        nodes[before, CHAIN] = nodes[node, CHAIN]
    nodes[node, ITEM] = NO_ITEM


@inner
def _double_buckets(tree: Tree) -> None:
    for bucket in range(tree.state[MASK] + 1):
        tree.buckets[bucket] = ROOT
    tree.state[MASK] = 2 * tree.state[MASK] + 1
    for node in range(1, tree.state[USED]):
        if tree.nodes[node, ITEM] != NO_ITEM:
            hook(tree, node, tree.nodes[node, PARENT], tree.nodes[node, ITEM])


@inner
def add_child(tree: Tree, parent: int, item: int) -> int:
    """Return a new child of `parent`, with all its counters at zero."""
    nodes, state = tree.nodes, tree.state
    node = state[FREE]
    if node != ROOT:
        state[FREE] = nodes[node, CHAIN]
    else:
        node = state[USED]
        if node == len(nodes):
            raise MemoryError
        if node > state[MASK]:
            _double_buckets(tree)
        state[USED] += 1
    state[LIVE] += 1
    for column in range(SUPPORT, nodes.shape[1]):
        nodes[node, column] = 0
    hook(tree, node, parent, item)
    return int(node)


@inner
def release(tree: Tree, node: int) -> None:
    """Free the row of an unhooked node."""
    tree.nodes[node, CHAIN] = tree.state[FREE]
    tree.state[FREE] = node
    tree.state[LIVE] -= 1


@inner
def truncate(tree: Tree, used: int) -> None:
    """Drop the newest nodes, down to `used` rows, from a tree that has never released one."""
    for node in range(tree.state[USED] - 1, used - 1, -1):
        unhook(tree, node)
    tree.state[USED] = used
    tree.state[LIVE] = used - 1


@inner
def sort_front(values: Longs, length: int) -> None:
    """Sort the first `length` values by Shell's method, which is insertion sort on a short path."""
    gap = 1
    while gap < length // 9:
        gap = 3 * gap + 1
    while gap:
        for index in range(gap, length):
            value, place = values[index], index
            while place >= gap and values[place - gap] > value:
                values[place] = values[place - gap]
                place -= gap
            values[place] = value
        gap //= 3


@inner
def sort_backward(path: Longs, length: int) -> None:
    """Sort a path that was read upward, and so is nearly in falling order: the worst case of `sort_front`."""
    for index in range(length // 2):
        path[index], path[length - 1 - index] = path[length - 1 - index], path[index]
    sort_front(path, length)
