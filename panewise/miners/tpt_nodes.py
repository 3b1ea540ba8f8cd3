"""The nodes of the TPT-tree (Wang, Feng and Jin, 2013) and the kernels that change them.

Paths are compressed: a node's label is a run of items in `labels`, so a transaction is a few nodes, not one an item.
A hash table on (parent, first item of the label) finds a child. Only tail nodes carry a count.
"""

from typing import NamedTuple

import numpy as np

from panewise.arrays import Ints, Longs
from panewise.jit import inner, leaf
from panewise.miners.miner import Pane
from panewise.miners.sorting import sort_by_key
from panewise.vectors import LANES, count_less

PARENT, FIRST, NEXT, START, LENGTH, DEPTH, TAIL, CHILDREN = range(8)
"""Columns of Tree.nodes. NEXT chains a hash bucket or the free list; DEPTH counts the items from the root down."""
COLUMNS = 8

ROOT = 0
"""The root has no label and is never freed, so 0 also ends every chain."""
FREED, VIRTUAL = 0, -1
"""Values of LENGTH. A virtual node is outside the tree: its PARENT is the tail node that took over its count."""

TOP, FREE, LIVE, LABELS_END, LABELS_LIVE, LAST_PLACE = range(6)
"""Entries of Tree.state: the highest node in use, the free list, the live nodes, the labels, the last place given."""
STATE_SIZE = 6

LAST_KEY = np.iinfo(np.int32).max
_LONG_PATH = 768


class Tree(NamedTuple):
    """Along every path, `places[item]` rises. An item that is not in the tree has place 0."""

    state: Longs
    nodes: Ints
    buckets: Ints
    labels: Ints
    places: Ints
    counts: Ints


@inner
def _bucket(buckets: Ints, parent: int, item: int) -> int:
    mixed = (np.uint64(parent) << np.uint64(32) | np.uint64(item)) * np.uint64(0x9E3779B97F4A7C15)
    return np.int64((mixed >> np.uint64(32)) * np.uint64(len(buckets)) >> np.uint64(32))  # type: ignore[return-value]


@inner
def _link(tree: Tree, node: int) -> None:
    bucket = _bucket(tree.buckets, tree.nodes[node, PARENT], tree.nodes[node, FIRST])
    tree.nodes[node, NEXT] = tree.buckets[bucket]
    tree.buckets[bucket] = node


@inner
def _unlink(tree: Tree, node: int) -> None:
    nodes = tree.nodes
    bucket = _bucket(tree.buckets, nodes[node, PARENT], nodes[node, FIRST])
    before = tree.buckets[bucket]
    if before == node:
        tree.buckets[bucket] = nodes[node, NEXT]
        return
    while nodes[before, NEXT] != node:
        before = nodes[before, NEXT]
    nodes[before, NEXT] = nodes[node, NEXT]


@inner
def _attach(tree: Tree, parent: int, start: int, length: int, depth: int) -> int:
    state, nodes = tree.state, tree.nodes
    node: int = state[FREE]
    if node:
        state[FREE] = nodes[node, NEXT]
    else:
        state[TOP] += 1
        node = state[TOP]
    state[LIVE] += 1
    nodes[node, PARENT], nodes[node, FIRST] = parent, tree.labels[start]
    nodes[node, START], nodes[node, LENGTH], nodes[node, DEPTH] = start, length, depth
    nodes[node, TAIL] = nodes[node, CHILDREN] = 0
    _link(tree, node)
    return node


@inner
def _free(tree: Tree, node: int) -> None:
    tree.nodes[node, LENGTH], tree.nodes[node, NEXT] = FREED, tree.state[FREE]
    tree.state[FREE] = node
    tree.state[LIVE] -= 1


@inner
def _split(tree: Tree, node: int, shared: int) -> int:
    """Give the first items of a label to a new parent. The node itself stays, as tail pointers may name it."""
    nodes = tree.nodes
    start, rest = nodes[node, START], nodes[node, LENGTH] - shared
    _unlink(tree, node)
    upper = _attach(tree, nodes[node, PARENT], start, shared, nodes[node, DEPTH] - rest)
    nodes[upper, CHILDREN] = 1
    nodes[node, PARENT], nodes[node, FIRST] = upper, tree.labels[start + shared]
    nodes[node, START], nodes[node, LENGTH] = start + shared, rest
    _link(tree, node)
    return upper


@inner
def _tail_node(tree: Tree, path: Ints) -> int:
    """Return the node at which `path` ends, and make it if need be."""
    state, nodes, labels = tree.state, tree.nodes, tree.labels
    node = depth = 0
    while depth < len(path):
        item = path[depth]
        child = tree.buckets[_bucket(tree.buckets, node, item)]
        while child and (nodes[child, PARENT] != node or nodes[child, FIRST] != item):
            child = nodes[child, NEXT]
        rest = len(path) - depth
        if not child:
            start = state[LABELS_END]
            for i in range(rest):
                labels[start + i] = path[depth + i]
            state[LABELS_END] += rest
            state[LABELS_LIVE] += rest
            nodes[node, CHILDREN] += 1
            return _attach(tree, node, start, rest, len(path))
        start, length = nodes[child, START], nodes[child, LENGTH]
        shared, most = 1, min(length, rest)
        while shared < most and labels[start + shared] == path[depth + shared]:
            shared += 1
        node = child if shared == length else _split(tree, child, shared)
        depth += shared
    return node


@leaf
def insert(tree: Tree, pane: Pane, tails: Ints, scratch: Ints) -> None:
    """Add each transaction and store its tail node (Algorithm 2). `scratch` has two rows, LANES longer than any."""
    state, places, counts = tree.state, tree.places, tree.counts
    keys, path = scratch[0], scratch[1]
    for t in range(len(tails)):
        items = pane.items[pane.starts[t] : pane.starts[t + 1]]
        size = len(items)
        for i in range(size):
            item = items[i]
            if not places[item]:
                state[LAST_PLACE] += 1
                places[item] = state[LAST_PLACE]
            counts[item] += 1
            keys[i] = places[item]
            path[i] = item
        if size > _LONG_PATH:
            sort_by_key(path[:size], places)
        else:
            # An item's position is the number of keys below its own: quadratic, but free of branches.
            for i in range(LANES):
                keys[size + i] = LAST_KEY
            for i in range(size):
                path[count_less(keys, size, keys[i])] = items[i]
        tails[t] = _tail_node(tree, path[:size])
        tree.nodes[tails[t], TAIL] += 1


@leaf
def delete(tree: Tree, pane: Pane, tails: Ints) -> None:
    """Remove the transactions of one row of the tail pointer table (Algorithm 1)."""
    nodes, counts = tree.nodes, tree.counts
    for i in range(len(pane.items)):
        item = pane.items[i]
        counts[item] -= 1
        tree.places[item] *= counts[item] > 0
    for t in range(len(tails)):
        node = tails[t]
        nodes[node, TAIL] -= 1
        while nodes[node, LENGTH] == VIRTUAL:
            if not nodes[node, TAIL]:
                _free(tree, node)
            node = nodes[node, PARENT]
            nodes[node, TAIL] -= 1
        while node != ROOT and not nodes[node, TAIL] and not nodes[node, CHILDREN]:
            _unlink(tree, node)
            tree.state[LABELS_LIVE] -= nodes[node, LENGTH]
            _free(tree, node)
            node = nodes[node, PARENT]
            nodes[node, CHILDREN] -= 1


@leaf
def measure(nodes: Ints, tails: Ints, starts: Longs) -> None:
    """Store where each transaction starts if they are laid end to end."""
    starts[0] = end = 0
    for t in range(len(tails)):
        end += nodes[tails[t], DEPTH]
        starts[t + 1] = end


@leaf
def read(tree: Tree, tails: Ints, pane: Pane) -> None:
    """Fill in the transactions that end at `tails`, walking up from each."""
    nodes, labels, items = tree.nodes, tree.labels, pane.items
    for t in range(len(tails)):
        node, end = tails[t], pane.starts[t + 1]
        while node != ROOT:
            start, length = nodes[node, START], max(nodes[node, LENGTH], 0)
            end -= length
            for i in range(length):
                items[end + i] = labels[start + i]
            node = nodes[node, PARENT]


@leaf
def rehash(tree: Tree) -> None:
    """Enter every node of the tree into an empty hash table."""
    for node in range(1, tree.state[TOP] + 1):
        if tree.nodes[node, LENGTH] > 0:
            _link(tree, node)


@leaf
def pack_labels(tree: Tree, packed: Ints) -> None:
    """Move the live labels to the start of a new array."""
    nodes, end = tree.nodes, 0
    for node in range(1, tree.state[TOP] + 1):
        start, length = nodes[node, START], max(nodes[node, LENGTH], 0)
        for i in range(length):
            packed[end + i] = tree.labels[start + i]
        nodes[node, START] = end
        end += length
    tree.state[LABELS_END] = end


@leaf
def uproot(tree: Tree) -> None:
    """Free the ordinary nodes and make the tail nodes virtual, leaving the root alone in the tree."""
    nodes = tree.nodes
    for node in range(1, tree.state[TOP] + 1):
        if nodes[node, LENGTH] > 0:
            if nodes[node, TAIL]:
                nodes[node, LENGTH] = VIRTUAL
            else:
                _free(tree, node)
    nodes[ROOT, CHILDREN] = tree.state[LABELS_END] = tree.state[LABELS_LIVE] = 0
