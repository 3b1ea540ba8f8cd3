"""COFI (El-Hajj and Zaiane, 2003) and COFI2, as section 2.2 and Algorithm 3 of the TPT paper print them.

Both build a COFI-tree for each frequent item and count every combination of items on its branches. The candidate
set is a prefix tree, so that adding to a candidate is one hash look-up whatever its length.
"""

from typing import NamedTuple

import numpy as np

from benchmarks.rivals.found import EMPTY, Found, record
from benchmarks.rivals.prefix_tree import (
    ITEM,
    LINK,
    LIVE,
    PARENT,
    ROOM,
    ROOT,
    SUPPORT,
    USED,
    Tree,
    add_child,
    find,
    new_tree,
    truncate,
)
from benchmarks.rivals.projection import HEAD, NAME, TOTAL, Projections, link_window, new_projections, project
from panewise.arrays import Ints, Longs
from panewise.jit import inner, leaf

PARTICIPATION = LINK + 1
"""A column of COFI's nodes, and not of COFI2's."""
GENERATED, MOST_HELD, STOP = range(3)


class Candidates(NamedTuple):
    """The candidate set, whose root stands for the COFI-tree's own item."""

    tree: Tree
    scratch: Ints
    state: Longs


class Cofi:
    """COFI: a branch's combinations are counted once, by the support that has not yet participated."""

    columns = PARTICIPATION + 1

    def __init__(self, items: int) -> None:
        self.work = new_projections(items, self.columns)
        self.candidates = Candidates(new_tree(SUPPORT + 1), np.zeros(ROOM, np.int32), np.zeros(3, np.int64))

    def mine(self, window: Tree, min_count: int, found: Found) -> None:
        """Write the frequent itemsets to `found`."""
        _mine(window, self.work, self.candidates, min_count, found)

    def interrupt(self) -> None:
        """Make `mine`, on another thread, raise `TimeoutError`. One window can take hours."""
        self.candidates.state[STOP] = 1

    @property
    def generated(self) -> int:
        """The combinations generated so far."""
        return int(self.candidates.state[GENERATED])

    @property
    def most_held(self) -> int:
        """The most candidates held at once."""
        return int(self.candidates.state[MOST_HELD])


class Cofi2(Cofi):
    """COFI2: every combination holds the current item, so candidates can go as soon as that item is done."""

    columns = LINK + 1


@inner
def _combine(nodes: Ints, node: int, candidates: Candidates, support: int, required: bool) -> None:
    """Add `support` to each combination of the items from `node` up to the root. `node`'s may be `required`."""
    tree, made, state = candidates
    made[0], size = ROOT, 1
    while node != ROOT:
        if state[STOP]:
            raise TimeoutError
        if 2 * size > len(made):
            raise MemoryError
        entry, kept = nodes[node, ITEM], 0 if required else size
        for index in range(size):
            prefix = made[index]
            candidate = find(tree, prefix, entry)
            if candidate == ROOT:
                candidate = add_child(tree, prefix, entry)
            tree.nodes[candidate, SUPPORT] += support
            made[kept + index] = candidate
        state[GENERATED] += size
        node, size, required = nodes[node, PARENT], kept + size, False


@inner
def _keep_frequent(candidates: Candidates, header: Ints, min_count: int, root: int, found: Found) -> None:
    """Write the frequent candidates, and empty the set."""
    tree, rows, state = candidates
    state[MOST_HELD] = max(state[MOST_HELD], tree.state[LIVE])
    rows[ROOT] = root
    for node in range(1, tree.state[USED]):
        support = tree.nodes[node, SUPPORT]
        if support >= min_count:
            prefix, item = rows[tree.nodes[node, PARENT]], header[tree.nodes[node, ITEM], NAME]
            rows[node] = record(found, prefix, item, support)
    truncate(tree, 1)


@inner
def _count_branch(nodes: Ints, node: int, candidates: Candidates) -> None:
    """Count the branch above `node`: as COFI does if nodes have participation counts, or else as COFI2 does."""
    support, cofi2 = nodes[node, SUPPORT], nodes.shape[1] == PARTICIPATION
    if not cofi2:
        support -= nodes[node, PARTICIPATION]
        above = node
        while support and above != ROOT:
            nodes[above, PARTICIPATION] += support
            above = nodes[above, PARENT]
    if support:
        _combine(nodes, node, candidates, support, cofi2)


@leaf
def _mine(window: Tree, work: Projections, candidates: Candidates, min_count: int, found: Found) -> None:
    nodes, header, items = work.tree.nodes, work.header, len(work.path)
    link_window(window, header, items)
    for item in range(items):
        if header[item, TOTAL] < min_count:
            continue
        root = record(found, EMPTY, item, header[item, TOTAL])
        end = project(window.nodes, work, item, items, min_count, 1)
        for entry in range(end - 1, items - 1, -1):  # The locally most frequent item, which lies deepest, is first.
            node = header[entry, HEAD]
            while node != ROOT:
                _count_branch(nodes, node, candidates)
                node = nodes[node, LINK]
            if nodes.shape[1] == PARTICIPATION or entry == items:  # COFI2 after each item, COFI after the last.
                _keep_frequent(candidates, header, min_count, root, found)
        truncate(work.tree, 1)
