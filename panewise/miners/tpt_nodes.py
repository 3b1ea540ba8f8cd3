"""The nodes of the TPT-tree (Wang, Feng and Jin, 2013) and the kernels that change them.

Paths are compressed. A node's label is a run of items in `labels`: all that was left of the transaction that made it.
A later transaction that parts from a label midway hangs its own node there, and one that ends there hangs a node with
an empty label. So a transaction makes one node at most, and labels are never split. A hash table finds a child by its
parent, its depth and its first item. Only tail nodes carry a count.
"""

from typing import NamedTuple

import numpy as np

from panewise.arrays import Ints, Longs
from panewise.chains import link, unlink
from panewise.jit import inner, leaf
from panewise.miners.miner import Pane
from panewise.miners.runs import LANES, copy_run, rank_run, shared_run
from panewise.miners.tally import Tally
from panewise.vectors import assume_columns, prefetch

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
STEP_TRANSACTIONS, STEP_ITEMS = 1024, 16384
"""A pane goes in by steps of about this size, so that the scratch arrays stay in the CPU's cache."""
_AHEAD = 16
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
def _attach(tree: Tree, parent: int, depth: int, first: int, home: int, label: Ints) -> int:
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
    link(tree.buckets, home, nodes, NEXT, node)
    return node


@inner
def _free(tree: Tree, node: int) -> None:
    tree.nodes[node, BRANCH], tree.nodes[node, NEXT] = FREED, tree.state[FREE]
    tree.state[FREE] = node
    tree.state[LIVE] -= 1


@leaf
def bounds(pane: Pane) -> tuple[int, int]:
    """Return how many item ids a pane spans, and the length of its longest transaction."""
    highest, longest = np.int32(0), 0
    for i in range(len(pane.items)):
        highest = max(highest, pane.items[i])
    for t in range(len(pane.starts) - 1):
        longest = max(longest, pane.starts[t + 1] - pane.starts[t])
    return int(highest + 1), longest


@leaf
def place(tree: Tree, tally: Tally) -> None:
    """Add a pane's counts, and give the next places to the items that are new."""
    last = tree.state[LAST_PLACE]
    for i in range(len(tally.items)):
        item = tally.items[i]
        new = tree.counts[item] == 0
        last += new
        tree.places[item] += new * (last - tree.places[item])
        tree.counts[item] += tally.counts[i]
    tree.state[LAST_PLACE] = last


@inner
def _is_child(nodes: Ints, node: int, parent: int, depth: int, first: int) -> bool:
    return bool((nodes[node, PARENT] ^ parent | nodes[node, FIRST] ^ first | nodes[node, BRANCH] ^ depth) == 0)


@inner
def _descend(tree: Tree, items: Ints, starts: Ints, tails: Ints, walks: Ints) -> None:
    """Find or make the tail nodes of some transactions that are in the tree's order.

    All go down together, a node a round. A round is a few short loops, so that cache misses overlap and the common
    case has no branch to mispredict.
    """
    nodes, labels, buckets = tree.nodes, tree.labels, tree.buckets
    moving, unsure, depths, firsts, homes = walks[0], walks[1], walks[2], walks[3], walks[4]
    size = 0
    for t in range(len(tails)):
        tails[t], moving[size], depths[t] = ROOT, t, 0
        size += starts[t] < starts[t + 1]
    while size:
        for i in range(size):
            t = moving[i]
            at = starts[t] + depths[t]
            firsts[t] = items[at] | _NO_ITEM * (at == starts[t + 1])
            homes[t] = _bucket(buckets, tails[t], depths[t], firsts[t])
            prefetch(buckets, homes[t])
        for i in range(size):
            prefetch(nodes, buckets[homes[moving[i]]] * COLUMNS)
        found = others = 0
        for i in range(size):
            t = moving[i]
            node = buckets[homes[t]]
            hit = _is_child(nodes, node, tails[t], depths[t], firsts[t]) & (node != ROOT)
            prefetch(labels, nodes[node, START] * hit)
            prefetch(nodes, nodes[node, NEXT] * COLUMNS * (not hit))
            tails[t] += hit * (node - tails[t])
            moving[found], unsure[others] = t, t
            found, others = found + hit, others + 1 - hit
        for i in range(others):
            t = unsure[i]
            parent, depth, node = tails[t], depths[t], buckets[homes[t]]
            while node and not _is_child(nodes, node, parent, depth, firsts[t]):
                node = nodes[node, NEXT]
            if node:
                tails[t], moving[found] = node, t
                found += 1
            else:
                tails[t] = _attach(tree, parent, depth, firsts[t], homes[t], items[starts[t] + depth : starts[t + 1]])
        size = 0
        for i in range(found):
            t = moving[i]
            node, depth = tails[t], depths[t]
            start, length, at = nodes[node, START], nodes[node, DEPTH] - depth, starts[t] + depth
            rest = starts[t + 1] - at
            shared = step = shared_run(labels, start, items, at, min(length, rest))
            while step == LANES:
                step = shared_run(labels, start + shared, items, at + shared, min(length, rest) - shared)
                shared += step
            moving[size], depths[t] = t, depth + shared
            size += shared < max(length, rest)


@leaf
def insert(tree: Tree, pane: Pane, tails: Ints, runs: Ints, walks: Ints) -> None:
    """Add transactions whose items have places, and store each one's tail node (Algorithm 2).

    `runs` has two rows that are longer than STEP_ITEMS and any transaction together. `walks` has six rows that are
    longer than STEP_TRANSACTIONS.
    """
    assume_columns(tree.nodes, COLUMNS)
    keys, ranks, starts = runs[0], runs[1], walks[5]
    first = starts[0] = 0
    while first < len(tails):
        size = 0
        while size < min(STEP_TRANSACTIONS, len(tails) - first) and starts[size] < STEP_ITEMS:
            size += 1
            starts[size] = pane.starts[first + size] - pane.starts[first]
        items, own = pane.items[pane.starts[first] : pane.starts[first + size]], tails[first : first + size]
        for i in range(len(items)):
            keys[i] = tree.places[items[i]]
        for t in range(size):
            rank_run(ranks, keys, starts[t], starts[t + 1], starts[t])
        for i in range(len(items)):
            keys[ranks[i]] = items[i]
        _descend(tree, keys, starts, own, walks)
        for t in range(size):
            tree.nodes[own[t], TAIL] += 1
        first += size


@leaf
def delete(tree: Tree, tails: Ints, tally: Tally) -> int:
    """Remove the transactions of one row of the tail pointer table (Algorithm 1). Return how many items they had."""
    nodes, occurrences = tree.nodes, 0
    assume_columns(nodes, COLUMNS)
    for i in range(len(tally.items)):
        tree.counts[tally.items[i]] -= tally.counts[i]
        occurrences += tally.counts[i]
    for t in range(len(tails)):
        prefetch(nodes, tails[min(t + 2 * _AHEAD, len(tails) - 1)] * COLUMNS)
        soon = tails[min(t + _AHEAD, len(tails) - 1)]
        prefetch(nodes, nodes[soon, PARENT] * COLUMNS)
        prefetch(tree.buckets, _home(tree, soon))
        node = tails[t]
        nodes[node, TAIL] -= 1
        while nodes[node, BRANCH] == VIRTUAL:
            if not nodes[node, TAIL]:
                _free(tree, node)
            node = nodes[node, PARENT]
            nodes[node, TAIL] -= 1
        while node != ROOT and not nodes[node, TAIL] | nodes[node, CHILDREN]:
            unlink(tree.buckets, _home(tree, node), nodes, NEXT, node)
            tree.state[LABELS_LIVE] -= nodes[node, DEPTH] - nodes[node, BRANCH]
            _free(tree, node)
            node = nodes[node, PARENT]
            nodes[node, CHILDREN] -= 1
    return occurrences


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
    assume_columns(nodes, COLUMNS)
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
            link(tree.buckets, _home(tree, node), tree.nodes, NEXT, node)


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
