"""What is particular to TIFIM. The contract that it shares with COFI2 is in test_miners.py."""

import random
import tracemalloc
from itertools import combinations

import pytest

from panewise.errors import InputError
from panewise.miners import tifim_bushes, tifim_classes
from panewise.miners.query import KINDS, Query
from panewise.miners.tifim_bushes import FIRST_CHILD, LOG_ORIGIN, WRAP
from panewise.worker.pipeline import Pipeline
from panewise.worker.settings import Settings
from tests.test_miners import LONG, check, drifting_rows, feed, mine, records


def sliding(pane_size, panes, **query):
    pipeline = Pipeline(Settings(pane_size, panes, "tifim", Query(**query)), "t", 0)
    return pipeline, pipeline._miner.bushes


def test_there_is_a_bush_for_each_item_and_pair_in_the_window_and_none_once_all_have_left():
    rows = drifting_rows(random.Random(3), 300) + [[]] * 30
    pipeline, bushes = sliding(10, 3)
    feed(pipeline, rows)
    for end in range(10, len(rows) + 1, 10):
        pipeline.slide()
        window = map(set, rows[max(0, end - 30) : end])
        assert bushes.size == len({frozenset(root) for row in window for n in (1, 2) for root in combinations(row, n)})
    assert bushes.bytes == 0


def test_memory_is_flat_under_ever_new_items():
    pipeline, bushes = sliding(20, 4)
    held = []
    for pane in range(200):
        feed(pipeline, [[f"{pane}-{row}-{item}" for item in range(4)] for row in range(20)])
        pipeline.slide()
        held.append(sum(array.nbytes for array in bushes.table))
    assert max(held[100:]) <= max(held[:20])


def test_transaction_numbers_and_log_addresses_wrap():
    rows = drifting_rows(random.Random(1), 600)
    pipeline, bushes = sliding(20, 5, min_count=3)
    bushes.table.state[[FIRST_CHILD, LOG_ORIGIN]] = WRAP - 250, WRAP - 2000
    feed(pipeline, rows)
    for end in range(20, len(rows) + 1, 20):
        pipeline.slide()
        check(pipeline.result(0), rows[max(0, end - 100) : end], Query(min_count=3))
    assert bushes.table.state[[FIRST_CHILD, LOG_ORIGIN]].min() > WRAP


@pytest.mark.parametrize(("length", "copies"), [(10_000, 1), (500, 2200)])
def test_a_window_plainly_past_the_bound_is_refused_before_its_pairs_are_made(length, copies):
    pipeline, _ = sliding(None, 1)
    feed(pipeline, [list(map(str, range(length)))] * copies)
    tracemalloc.start()
    with pytest.raises(InputError, match=r"TIFIM needs more than its 1,024 MiB .* use --miner cofi2"):
        pipeline.slide()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


@pytest.mark.parametrize("slack", [0, -1])
def test_the_bound_is_on_the_window_to_the_byte(slack, monkeypatch):
    # Each pane has 6 roots of its own with 10 children each: 28 bytes a bush, 12 a segment and 4 a child.
    monkeypatch.setattr(tifim_bushes, "MAX_BYTES", 3 * 6 * (28 + 12 + 10 * 4) + slack)
    pipeline, _ = sliding(10, 3)
    feed(pipeline, [[f"{row // 10}{item}" for item in "abc"] for row in range(100)])
    pipeline.slide()
    pipeline.slide()
    if slack:
        with pytest.raises(InputError, match="TIFIM"):
            pipeline.slide()
    else:
        while pipeline.ready:
            pipeline.slide()
        assert pipeline.result(0).size == 3 * 7


def test_the_finder_keeps_to_the_bound_too(monkeypatch):
    monkeypatch.setattr(tifim_classes, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="TIFIM"):
        mine(LONG, "tifim", min_count=2, kind="closed")


def test_maximal_itemsets_are_found_without_visiting_the_closed_ones():
    rows = [[item for item in LONG[0] if item != missing] for missing in LONG[0]]
    assert mine(rows, "tifim", min_count=1, kind="maximal").size == 40


def test_a_pruned_itemset_has_the_largest_coverage_of_its_supersets_and_not_their_sum():
    # The sum of section 3.4 would give "a" more: it is a sub-bush of "ab", and its supersets overlap.
    rows = [list(row) for row in ("abc", "abc", "abd", "abd", "ab")]
    check(mine(rows, "tifim", min_count=2), rows, Query(min_count=2))


@pytest.mark.parametrize("kind", KINDS)
def test_dense_data_gives_the_same_bytes_as_cofi2(kind):
    """Too long for brute force, and with bit rows of several vectors."""
    rng = random.Random(2)
    rows = [[str(item) for item in range(24) if rng.random() < 1 - item / 40] for _ in range(1500)]
    query = {"min_count": 600, "kind": kind, "rules": True}
    result = mine(rows, "tifim", **query)
    assert result.size > 400
    assert records(result) == records(mine(rows, "cofi2", **query))
