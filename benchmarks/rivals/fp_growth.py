"""FP-growth (Han, Pei and Yin, 2000), with its short cut for a conditional tree that is a single path."""

import numpy as np

from benchmarks.rivals.found import EMPTY, Found, record
from benchmarks.rivals.prefix_tree import LINK, PARENT, ROOT, USED, Tree, truncate
from benchmarks.rivals.projection import HEAD, NAME, TOTAL, Projections, link_window, new_projections, project
from panewise.arrays import Ints, Longs
from panewise.jit import inner, leaf

NEXT, END, BASE, NODES = range(4)
"""Columns of the stack: a tree's next entry, its table's end, its conditional base, and the rows used before it."""


class FpGrowth:
    """Mines any window tree over items numbered below `items`."""

    def __init__(self, items: int) -> None:
        self.work = new_projections(items, LINK + 1)
        self.stack = np.zeros((items + 1, NODES + 1), np.int64)

    def mine(self, window: Tree, min_count: int, found: Found) -> None:
        """Write the frequent itemsets to `found`."""
        _mine(window, self.work, self.stack, min_count, found)


@inner
def _is_single_path(nodes: Ints, header: Ints, first: int, end: int) -> bool:
    parent = ROOT
    for entry in range(first, end):
        node = header[entry, HEAD]
        if nodes[node, LINK] != ROOT or nodes[node, PARENT] != parent:
            return False
        parent = node
    return True


@inner
def _record_combinations(header: Ints, first: int, end: int, base: int, found: Found) -> None:
    """Extend `base`, the newest itemset, by each combination of a path. Its deepest node gives the count."""
    for entry in range(first, end):
        for prefix in range(base, found.size[0]):
            record(found, prefix, header[entry, NAME], header[entry, TOTAL])


@leaf
def _mine(window: Tree, work: Projections, stack: Longs, min_count: int, found: Found) -> None:
    tree, header = work.tree, work.header
    link_window(window, header, len(work.path))
    depth = 0
    stack[0, NEXT], stack[0, END], stack[0, BASE], stack[0, NODES] = 0, len(work.path), EMPTY, 1
    while depth >= 0:
        entry, first = stack[depth, NEXT], stack[depth, END]
        if entry == first:
            truncate(tree, stack[depth, NODES])
            depth -= 1
            continue
        stack[depth, NEXT] += 1
        if header[entry, TOTAL] < min_count:
            continue
        base = record(found, stack[depth, BASE], header[entry, NAME], header[entry, TOTAL])
        used = tree.state[USED]
        end = project(tree.nodes if depth else window.nodes, work, entry, first, min_count, -1)
        if _is_single_path(tree.nodes, header, first, end):
            _record_combinations(header, first, end, base, found)
            truncate(tree, used)
        else:
            depth += 1
            stack[depth, NEXT], stack[depth, END], stack[depth, BASE], stack[depth, NODES] = first, end, base, used
