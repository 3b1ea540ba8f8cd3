"""The nodes of the TPT-tree (Wang, Feng and Jin, 2013) and the kernels that change them.

Paths are compressed. A node's label is a run of items in `labels`: all that was left of the transaction that made it.
A later transaction that parts from a label midway hangs its own node there, and one that ends there hangs a node with
an empty label. So a transaction makes one node at most, and labels are never split. A hash table finds a child by its
parent, its depth and its first item. Only tail nodes carry a count.
"""

from typing import NamedTuple

import numpy as np

from panewise.arrays import Ints, Longs
from panewise.jit import inner, leaf
from panewise.miners.miner import Pane
from panewise.miners.runs import LANES, copy_run, first_difference
from panewise.vectors import prefetch

PARENT, FIRST, NEXT, START, BRANCH, DEPTH, TAIL, CHILDREN = range(8)
"""Columns of Tree.nodes. NEXT chains a bucket or the free list. A label spans the depths from BRANCH up to DEPTH."""
COLUMNS = 8

ROOT = 0
"""The root has no label and is never freed, so 0 also ends every chain."""
FREED, VIRTUAL = -2, -1
"""Values of BRANCH. A virtual node is outside the tree: its PARENT is the tail node that took over its count."""
_NO_ITEM = -1

TOP, FREE, LIVE, LABELS_END, LABELS_LIVE, LAST_PLACE = range(6)
"""Entries of Tree.state: the highest node in use, the free list, the live nodes, the labels, the last place given."""
STATE_SIZE = 6

LAST_KEY = np.iinfo(np.int32).max
_AHEAD = 8
"""How many transactions ahead a node is fetched."""


class Tree(NamedTuple):
    """Along every path, `places[item]` rises. An item that enters the tree takes the next place."""

    state: Longs
    nodes: Ints
    buckets: Ints
    labels: Ints
    places: Ints
    counts: Ints


@inner
def _bucket(buckets: Ints, parent: int, depth: int, item: int) -> int:
    mixed = np.uint64((parent << 32) + (depth << 20) + item) * np.uint64(0x9E3779B97F4A7C15)
    return int((mixed >> np.uint64(32)) * np.uint64(len(buckets)) >> np.uint64(32))


@inner
def _home(tree: Tree, node: int) -> int:
    nodes = tree.nodes
    return _bucket(tree.buckets, nodes[node, PARENT], nodes[node, BRANCH], nodes[node, FIRST])


@inner
def _link(tree: Tree, node: int) -> None:
    bucket = _home(tree, node)
    tree.nodes[node, NEXT] = tree.buckets[bucket]
    tree.buckets[bucket] = node


@inner
def _unlink(tree: Tree, node: int) -> None:
    nodes = tree.nodes
    bucket = _home(tree, node)
    before = tree.buckets[bucket]
    if before == node:
        tree.buckets[bucket] = nodes[node, NEXT]
        return
    while nodes[before, NEXT] != node:
        before = nodes[before, NEXT]
    nodes[before, NEXT] = nodes[node, NEXT]


@inner
def _attach(tree: Tree, parent: int, depth: int, first: int, label: Ints) -> int:
    state, nodes = tree.state, tree.nodes
    node: int = state[FREE]
    if node:
        state[FREE] = nodes[node, NEXT]
    else:
        state[TOP] += 1
        node = state[TOP]
    nodes[node, PARENT], nodes[node, FIRST], nodes[node, START] = parent, first, state[LABELS_END]
    nodes[node, BRANCH], nodes[node, DEPTH] = depth, depth + len(label)
    nodes[node, TAIL] = nodes[node, CHILDREN] = 0
    nodes[parent, CHILDREN] += 1
    copy_run(tree.labels, state[LABELS_END], label, 0, len(label))
    state[LIVE] += 1
    state[LABELS_END] += len(label)
    state[LABELS_LIVE] += len(label)
    _link(tree, node)
    return node


@inner
def _free(tree: Tree, node: int) -> None:
    tree.nodes[node, BRANCH], tree.nodes[node, NEXT] = FREED, tree.state[FREE]
    tree.state[FREE] = node
    tree.state[LIVE] -= 1


@leaf
def place(tree: Tree, items: Ints, keys: Ints, keep_places: bool) -> None:
    """Count some items, give a place to those that are new, and store each one's place.

    With `keep_places`, an item that is not in the tree keeps its place, unless that is 0.
    """
    places, counts, last = tree.places, tree.counts, tree.state[LAST_PLACE]
    for i in range(len(items)):
        item = items[i]
        if not (places[item] if keep_places else counts[item]):
            last += 1
            places[item] = last
        counts[item] += 1
        keys[i] = places[item]
    tree.state[LAST_PLACE] = last


@leaf
def insert(tree: Tree, paths: Pane, tails: Ints, scratch: Ints) -> None:
    """Add transactions that are in the tree's order, and store each one's tail node (Algorithm 2).

    All go down together, a node a round, so that their cache misses overlap. `scratch` has three rows like `tails`.
    """
    nodes, labels, buckets = tree.nodes, tree.labels, tree.buckets
    items, starts = paths
    moving, depths, homes = scratch[0], scratch[1], scratch[2]
    size = 0
    for t in range(len(tails)):
        tails[t], moving[size], depths[size] = ROOT, t, 0
        size += starts[t] < starts[t + 1]
    nodes[ROOT, TAIL] += len(tails) - size
    while size:
        for i in range(size):
            t = moving[i]
            at = starts[t] + depths[i]
            homes[i] = _bucket(buckets, tails[t], depths[i], items[at] if at < starts[t + 1] else _NO_ITEM)
        still = 0
        for i in range(size):
            prefetch(buckets, homes[min(i + 2 * _AHEAD, size - 1)])
            prefetch(nodes, buckets[homes[min(i + _AHEAD, size - 1)]] * COLUMNS)
            prefetch(labels, nodes[buckets[homes[min(i + _AHEAD // 2, size - 1)]], START])
            t, depth = moving[i], depths[i]
            parent, at, end = tails[t], starts[t] + depth, starts[t + 1]
            first = items[at] if at < end else _NO_ITEM
            node = buckets[homes[i]]
            while node and nodes[node, PARENT] ^ parent | nodes[node, FIRST] ^ first | nodes[node, BRANCH] ^ depth:
                node = nodes[node, NEXT]
            if node:
                start, length = nodes[node, START], nodes[node, DEPTH] - depth
                most = min(length, end - at)
                shared = step = first_difference(labels, start, items, at, most)
                while (shared < most) & (step == LANES):
                    step = first_difference(labels, start + shared, items, at + shared, most - shared)
                    shared += step
                ended = (shared >= most) & (length == end - at)
                moving[still], depths[still] = t, depth + min(shared, most)
            else:
                node, ended = _attach(tree, parent, depth, first, items[at:end]), True
            tails[t] = node
            nodes[node, TAIL] += ended
            still += not ended
        size = still


@leaf
def delete(tree: Tree, pane: Pane, tails: Ints) -> None:
    """Remove the transactions of one row of the tail pointer table (Algorithm 1)."""
    nodes, counts = tree.nodes, tree.counts
    for i in range(len(pane.items)):
        counts[pane.items[i]] -= 1
    for t in range(len(tails)):
        soon = tails[min(t + _AHEAD, len(tails) - 1)]
        prefetch(tree.buckets, _home(tree, soon))
        node = tails[t]
        nodes[node, TAIL] -= 1
        while nodes[node, BRANCH] == VIRTUAL:
            if not nodes[node, TAIL]:
                _free(tree, node)
            node = nodes[node, PARENT]
            nodes[node, TAIL] -= 1
        while node != ROOT and not nodes[node, TAIL] | nodes[node, CHILDREN]:
            _unlink(tree, node)
            tree.state[LABELS_LIVE] -= nodes[node, DEPTH] - nodes[node, BRANCH]
            _free(tree, node)
            node = nodes[node, PARENT]
            nodes[node, CHILDREN] -= 1


@leaf
def measure(tree: Tree, tails: Ints, starts: Longs) -> None:
    """Store where each transaction starts if they are laid end to end."""
    starts[0] = end = 0
    for t in range(len(tails)):
        end += tree.nodes[tails[t], DEPTH]
        starts[t + 1] = end


@leaf
def read(tree: Tree, tails: Ints, pane: Pane) -> None:
    """Fill in the transactions that end at `tails`, walking up from each."""
    nodes, labels = tree.nodes, tree.labels
    for t in range(len(tails)):
        soon = tails[min(t + _AHEAD, len(tails) - 1)]
        prefetch(labels, nodes[soon, START])
        prefetch(nodes, nodes[soon, PARENT] * COLUMNS)
        node, begin = tails[t], pane.starts[t]
        depth = nodes[node, DEPTH]
        while node != ROOT:
            branch = nodes[node, BRANCH]
            if branch != VIRTUAL:
                copy_run(pane.items, begin + branch, labels, nodes[node, START], depth - branch)
                depth = branch
            node = nodes[node, PARENT]


@leaf
def rehash(tree: Tree) -> None:
    """Enter every node of the tree into an empty hash table."""
    for node in range(1, tree.state[TOP] + 1):
        if tree.nodes[node, BRANCH] >= 0:
            _link(tree, node)


@leaf
def pack_labels(tree: Tree, packed: Ints) -> None:
    """Move the live labels to the start of a new array."""
    nodes, end = tree.nodes, 0
    for node in range(1, tree.state[TOP] + 1):
        if nodes[node, BRANCH] >= 0:
            length = nodes[node, DEPTH] - nodes[node, BRANCH]
            copy_run(packed, end, tree.labels, nodes[node, START], length)
            nodes[node, START] = end
            end += length
    tree.state[LABELS_END] = end


@leaf
def uproot(tree: Tree) -> None:
    """Free the ordinary nodes and make the tail nodes virtual, leaving the root alone in the tree."""
    nodes = tree.nodes
    for node in range(1, tree.state[TOP] + 1):
        if nodes[node, BRANCH] >= 0:
            if nodes[node, TAIL]:
                nodes[node, BRANCH] = VIRTUAL
            else:
                _free(tree, node)
    nodes[ROOT, CHILDREN] = tree.state[LABELS_END] = tree.state[LABELS_LIVE] = 0
