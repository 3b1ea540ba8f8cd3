"""Header tables, and the step that FP-growth and COFI share: a small tree from the branches above one item.

Header tables lie on one stack. The window tree's comes first, with an entry an item. A projected tree's nodes hold
entries of its own table in place of items, so all projected trees hang from one root without meeting.
"""

from typing import NamedTuple

import numpy as np

from benchmarks.rivals.prefix_tree import (
    ITEM,
    LINK,
    NO_ITEM,
    PARENT,
    ROOM,
    ROOT,
    SUPPORT,
    USED,
    Tree,
    add_child,
    find,
    new_tree,
    sort_backward,
    sort_front,
)
from panewise.arrays import Ints, Longs
from panewise.jit import inner

NAME, TOTAL, HEAD, TALLY, LOCAL = range(5)
"""Columns of an entry: its item, its support, its first node, and two that `project` works in."""


class Projections(NamedTuple):
    """Projected trees, their header tables, and working room."""

    tree: Tree
    header: Ints
    seen: Longs
    path: Longs


def new_projections(items: int, columns: int) -> Projections:
    """Return room for projected trees whose nodes have `columns` columns."""
    return Projections(
        new_tree(columns), np.zeros((ROOM, LOCAL + 1), np.int32), np.empty(items, np.int64), np.empty(items, np.int64)
    )


@inner
def _open_entry(header: Ints, entry: int, name: int, total: int) -> None:
    header[entry, NAME] = name
    header[entry, TOTAL] = total
    header[entry, HEAD] = ROOT


@inner
def link_window(window: Tree, header: Ints, items: int) -> None:
    """Fill the window tree's header table and node links."""
    for item in range(items):
        _open_entry(header, item, item, 0)
    nodes = window.nodes
    for node in range(window.state[USED]):
        item = nodes[node, ITEM]
        if item != NO_ITEM:
            header[item, TOTAL] += nodes[node, SUPPORT]
            nodes[node, LINK] = header[item, HEAD]
            header[item, HEAD] = node


@inner
def _tally(nodes: Ints, header: Ints, seen: Longs, entry: int) -> int:
    """Count the entries above the nodes of `entry`, list them in `seen`, and return how many there are."""
    distinct = 0
    start = header[entry, HEAD]
    while start != ROOT:
        node = nodes[start, PARENT]
        while node != ROOT:
            above = nodes[node, ITEM]
            if not header[above, TALLY]:
                seen[distinct] = above
                distinct += 1
            header[above, TALLY] += nodes[start, SUPPORT]
            node = nodes[node, PARENT]
        start = nodes[start, LINK]
    return distinct


@inner
def _copy_branches(nodes: Ints, work: Projections, entry: int, direction: int) -> None:
    tree, header, _, path = work
    start = header[entry, HEAD]
    while start != ROOT:
        node, length = nodes[start, PARENT], 0
        while node != ROOT:
            local = header[nodes[node, ITEM], LOCAL]
            if local:
                path[length] = local
                length += 1
            node = nodes[node, PARENT]
        if direction < 0:
            sort_backward(path, length)
        else:
            sort_front(path, length)
        parent = ROOT
        for local in path[:length]:
            child = find(tree, parent, local)
            if child == ROOT:
                child = add_child(tree, parent, local)
                tree.nodes[child, LINK] = header[local, HEAD]
                header[local, HEAD] = child
            tree.nodes[child, SUPPORT] += nodes[start, SUPPORT]
            parent = child
        start = nodes[start, LINK]


@inner
def project(nodes: Ints, work: Projections, entry: int, first: int, min_count: int, direction: int) -> int:
    """Build a tree of the locally frequent items above the nodes of `entry`, and return where its table ends.

    The table starts at `first`. From the root down, local support rises if `direction` is 1 and falls if it is -1.
    """
    _, header, seen, keys = work
    distinct, frequent = _tally(nodes, header, seen, entry), 0
    for above in seen[:distinct]:
        if header[above, TALLY] >= min_count:
            keys[frequent] = (direction * header[above, TALLY] << 32) + above
            frequent += 1
    sort_front(keys, frequent)
    for index in range(frequent):
        above = keys[index] & 0xFFFFFFFF
        _open_entry(header, first + index, header[above, NAME], header[above, TALLY])
        header[above, LOCAL] = first + index
    if frequent:
        _copy_branches(nodes, work, entry, direction)
    for above in seen[:distinct]:
        header[above, TALLY] = header[above, LOCAL] = 0
    return first + frequent
