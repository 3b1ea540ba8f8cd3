"""The TPT-tree holds exactly its window, and gives back all that it took."""

import random
from collections import Counter, deque
from itertools import chain, pairwise

import numpy as np
import pytest

from panewise.arrays import starts_of
from panewise.miners.miner import Pane
from panewise.miners.tpt_nodes import (
    BRANCH,
    DEPTH,
    LABELS_LIVE,
    LAST_KEY,
    LAST_PLACE,
    PARENT,
    STEP_TRANSACTIONS,
    TAIL,
    TOP,
    VIRTUAL,
)
from panewise.miners.tpt_tree import TptTree


def pane_of(rows):
    return Pane(np.fromiter(chain.from_iterable(rows), np.int32), starts_of(np.fromiter(map(len, rows), np.int64)))


def rows_of(pane):
    return [sorted(pane.items[start:stop].tolist()) for start, stop in pairwise(pane.starts)]


def counted(tally):
    return dict(zip(*tally, strict=True))


@pytest.mark.parametrize("seed", range(30))
def test_unequal_panes_come_back_whole_and_leave_an_empty_tree(seed):
    rng = random.Random(seed)
    tree, window = TptTree(), deque()
    items = range(rng.choice([3, 8, 50, 2000]))
    for _ in range(40):
        if window and rng.random() < 0.45:
            assert counted(tree.expire()) == Counter(chain.from_iterable(window.popleft()))
        else:
            size = rng.randint(0, 25) if len(items) > 8 or rng.random() < 0.95 else 2 * STEP_TRANSACTIONS + 1
            rows = [rng.sample(items, rng.randint(0, len(items))) for _ in range(size)]
            tree.add(pane_of(rows))
            window.append(list(map(sorted, rows)))
        if rng.random() < 0.3:
            tree.reconstruct()
        held = list(chain.from_iterable(window))
        assert rows_of(tree.read(tree.table)) == held
        assert {item: count for item, count in enumerate(tree.counts) if count} == Counter(chain.from_iterable(held))
    while window:
        assert counted(tree.expire()) == Counter(chain.from_iterable(window.popleft()))
    assert tree.nodes == tree.tree.state[LABELS_LIVE] == 0
    assert not tree.tree.buckets.any()
    assert not tree.tree.nodes[:, TAIL].any()


def test_equal_transactions_share_a_tail_node_and_others_share_a_prefix():
    tree = TptTree()
    tree.add(pane_of([[1, 2, 3], [3, 2, 1], [1, 2, 4]]))
    assert tree.table[0] == tree.table[1] != tree.table[2]
    assert sorted(tree.tree.nodes[1 : tree.nodes + 1, TAIL]) == [1, 2]
    assert tree.tree.state[LABELS_LIVE] == 4


def test_a_second_reconstruction_chains_virtual_nodes_and_leaves_the_table_alone():
    tree = TptTree()
    tree.add(pane_of([[1, 2]]))
    (tail,) = tree.table
    tree.reconstruct()
    tree.reconstruct()
    nodes = tree.tree.nodes
    assert list(tree.table) == [tail]
    assert nodes[tail, BRANCH] == nodes[nodes[tail, PARENT], BRANCH] == VIRTUAL
    assert nodes[nodes[nodes[tail, PARENT], PARENT], [BRANCH, DEPTH]].tolist() == [0, 2]


def test_freed_nodes_are_reused():
    tree = TptTree()
    for pane in range(300):
        tree.add(pane_of([[pane % 97, 100 + row] for row in range(10)]))
        if pane >= 3:
            tree.expire()
    assert tree.tree.state[TOP] <= 60


@pytest.mark.parametrize(("shared", "reconstructed"), [(range(1000, 1020), True), ((), False)])
def test_the_tree_is_reconstructed_only_when_that_pays(shared, reconstructed):
    """Items that turn up in every transaction are at the wrong end of every path."""
    rng, tree = random.Random(0), TptTree()
    tree.add(pane_of([[item] for item in range(1000)]))
    for _ in range(70):
        tree.add(pane_of([[*rng.sample(range(1000), 2), *shared] for _ in range(1000)]))
    assert (tree.tree.nodes[tree.table, BRANCH] == VIRTUAL).any() == reconstructed


def test_places_are_renumbered_before_they_run_out():
    tree = TptTree()
    tree.add(pane_of([[1, 2]]))
    tree.tree.state[LAST_PLACE] = LAST_KEY - 1
    tree.add(pane_of([[2, 3, 4, 5]]))
    assert tree.tree.places.max() == 5
    assert rows_of(tree.read(tree.table)) == [[1, 2], [2, 3, 4, 5]]
