"""The papers' algorithms in benchmarks/rivals, against brute force and against the papers' descriptions."""

import random
from itertools import chain

import numpy as np
import pytest

from benchmarks.rivals.prefix_tree import ITEM, LIVE, NO_ITEM, PARENT, ROOT
from benchmarks.rivals.systems import SYSTEMS, System
from benchmarks.rivals.tpt_tree import TptTree
from benchmarks.rivals.two_matrices import TwoMatrices
from panewise.arrays import starts_of
from tests.reference import brute_force

ITEMS = 14


def pane_of(rows):
    return np.array(list(chain(*rows)), np.int32), starts_of(np.array([len(row) for row in rows], np.int64))


def drifting_pane(rng, size):
    """Each pane has tastes of its own, so that the frequency order keeps changing."""
    weights = [rng.random() ** 3 for _ in range(ITEMS)]
    return [list(dict.fromkeys(rng.choices(range(ITEMS), weights, k=rng.randint(0, 9)))) for _ in range(size)]


@pytest.mark.parametrize("name", [*SYSTEMS, "two matrices"])
def test_every_window_equals_brute_force(name):
    for seed in range(25):
        rng = random.Random(seed)
        size, width = rng.choice([1, 3, 10, 70]), rng.randint(1, 5)
        system = System(name, ITEMS, width) if name in SYSTEMS else TwoMatrices(ITEMS, width, size)
        panes = []
        for _ in range(12):
            panes.append(drifting_pane(rng, rng.randint(1, size)))
            system.slide(*pane_of(panes[-1]))
            rows, min_count = list(chain(*panes[-width:])), rng.randint(1, 4)
            found = system.mine(min_count)
            assert found.itemsets() == brute_force(rows, min_count), seed
            assert found.size[0] == len(found.itemsets()), seed


@pytest.mark.parametrize("name", ["DST", "CPS", "TPT"])
def test_a_tree_is_empty_once_every_pane_has_left(name):
    rng, system = random.Random(1), System(name, ITEMS, 4)
    for rows in [drifting_pane(rng, 20) for _ in range(10)] + [[]] * 4:
        system.slide(*pane_of(rows))
        system.mine(3)
    assert system.window.bytes == 0


def test_the_worked_example_of_the_algorithms_page():
    a, b, c = range(3)
    window = TptTree(3, 2)
    nodes = window.tree.nodes

    def path(node):
        return "" if node == ROOT else path(nodes[node, PARENT]) + "abc*"[nodes[node, ITEM]]

    def table():
        return [[path(tail) for tail in row] for row in window.table]

    window.slide(*pane_of([[a, b], [a, b, c]]))
    window.slide(*pane_of([[b], [b, c]]))
    assert table() == [["ab", "abc"], ["b", "bc"]]
    window.prepare(1)
    assert (table(), window.tree.state[LIVE]) == ([["ba*", "bac"], ["b", "bc"]], 5)
    window.slide(*pane_of([]))
    assert (table(), window.tree.state[LIVE]) == ([["b", "bc"], []], 2)


def test_a_virtual_node_whose_parent_became_virtual_is_followed_to_the_end():
    chains = 0
    for seed in range(20):
        rng, window = random.Random(seed), TptTree(ITEMS, 5)
        nodes = window.tree.nodes
        for rows in [drifting_pane(rng, 20) for _ in range(10)] + [[]] * 5:
            window.slide(*pane_of(rows))
            window.prepare(1)
            tails = np.concatenate(window.table)
            parents = nodes[tails[(tails != ROOT) & (nodes[tails, ITEM] == NO_ITEM)], PARENT]
            chains += np.count_nonzero(nodes[parents, ITEM] == NO_ITEM)
        assert window.tree.state[LIVE] == 0
    assert chains


def test_cofi2_holds_half_the_candidates_of_one_branch():
    # The longest branch has four items below the root: 15 combinations, of which 8 hold the deepest.
    held = {}
    for name in ("DSP", "TPT"):
        system = System(name, 5, 1)
        system.slide(*pane_of([range(5)] * 2))
        system.mine(2)
        held[name] = system.miner.most_held
        assert system.miner.generated == 31 - 5
    assert held == {"DSP": 15, "TPT": 8}


def test_an_interrupted_enumeration_stops():
    system = System("TPT", 40, 1)
    system.slide(*pane_of([range(40)] * 2))
    system.miner.interrupt()
    with pytest.raises(TimeoutError):
        system.mine(2)
