"""The contract that every miner keeps: each window equals brute force, whatever came before it."""

import random
from dataclasses import replace
from fractions import Fraction

import numpy as np
import orjson
import pytest

from panewise.baskets import Baskets
from panewise.miners import cofi2, gather, index
from panewise.miners.query import KINDS, MINERS, Query
from panewise.worker.pipeline import Pipeline
from panewise.worker.settings import Settings
from tests.reference import answer_at, threshold

NAMES = [*"abcdefgh", "007", "7", "é", "\U0001f375", 'q"\\\n', "a long name, well past sixteen bytes", "\uffff"]
WORTH = index.pairs_worth_rows


@pytest.fixture(params=MINERS)
def miner(request):
    return request.param


def drifting_rows(rng, count):
    """Rows from a few patterns and some noise, over items that come and go."""
    width, longest, pace = rng.choice([4, 9, 30, 150]), rng.randint(2, 7), rng.choice([0, 0, 0.02, 0.3])
    patterns = [rng.sample(range(width), rng.randint(1, min(width, longest))) for _ in range(rng.randint(1, 25))]
    rows = []
    for row in range(count):
        picked = [item for item in rng.choice(patterns) if rng.random() < 0.85]
        picked += rng.choices(range(width), k=rng.randint(0, 2))
        shifted = (item + width * int((row * pace + item) // width) for item in picked)
        rows.append([NAMES[item] if item < len(NAMES) else f"item {item}" for item in shifted])
    return rows


def random_query(rng, rows):
    query = Query(min_support=Fraction(rng.randint(1, 40), 100), kind=rng.choice(KINDS))
    common = next((row for row in rng.sample(rows, len(rows)) if row), ["a"])
    choices = [
        {"min_count": rng.randint(1, 4)},
        {"min_count": rng.randint(1, 4)},
        {"max_itemsets": rng.randint(1, 60)},
        {"min_length": rng.randint(1, 4)},
        {"max_length": rng.randint(1, 4)},
        {"with_items": tuple(rng.choices(common, k=rng.randint(1, 3)))},
        {"top_k": rng.randint(1, 40)},
        {"rules": True, "min_confidence": Fraction(rng.randint(0, 4), 4), "min_lift": Fraction(rng.randint(0, 3), 2)},
    ]
    for choice in choices:
        if rng.random() < 0.3:
            query = replace(query, **choice)
    return query


def feed(pipeline, rows, first=0):
    origins = np.zeros((len(rows), 3), np.int64)
    origins[:, 1] = np.arange(first, first + len(rows))
    pipeline.feed(Baskets.of(rows), origins)


def mine(rows, miner, **query):
    pipeline = Pipeline(Settings(None, miner=miner, query=Query(**query)), "t", 0)
    feed(pipeline, rows)
    pipeline.slide()
    return pipeline.result(0)


def records(result, *max_bytes):
    return list(map(bytes, result.parts(*max_bytes)))


def check(result, rows, query):
    (record,) = map(orjson.loads, records(result, 1 << 30))
    asked = threshold(rows, query)
    expected, fits = answer_at(rows, query, asked)
    assert record["limited"] == (not fits)
    if not fits:
        expected, fits = answer_at(rows, query, record["min_count"])
        assert fits
        if not (query.kind == "maximal" and query.rules):
            assert not answer_at(rows, query, record["min_count"] - 1)[1]
    elif query.kind != "maximal" and query.top_k == len(expected["itemsets"]):
        assert record["min_count"] == expected["itemsets"][-1]["count"]
    else:
        assert record["min_count"] == asked
    assert {field: record[field] for field in ("itemsets", "rules") if field in record} == expected
    assert record["transactions"] == len(rows)


def slide_and_check(rng, settings, rows, checked=1.0):
    pipeline = Pipeline(settings, "t", 0)
    size, fed, end = settings.pane_size * settings.window_panes, 0, 0
    while fed < len(rows):
        batch = rows[fed : fed + rng.randint(1, 3 * settings.pane_size)]
        feed(pipeline, batch, fed)
        fed += len(batch)
        while pipeline.ready:
            pipeline.slide()
            end += settings.pane_size
            if settings.miner == "cofi2" and rng.random() < 0.2:
                pipeline._miner.tree.reconstruct()
            assert pipeline.full == (end >= size)
            if pipeline.full and rng.random() < 0.9:
                result = pipeline.result(0)
                assert (result.header["first_offset"], result.header["last_offset"]) == (end - size, end - 1)
                if rng.random() < checked:
                    check(result, rows[end - size : end], settings.query)


@pytest.mark.parametrize("seed", range(12))
def test_every_window_equals_brute_force(miner, seed, monkeypatch):
    """Small windows are made to take the paths of large ones: carried counts, a full index, a full harvest.

    Each choice of strategy is also made at random.
    """
    rng = random.Random(seed)
    for _ in range(25):
        monkeypatch.setattr(cofi2, "_MEMO_SAVING", rng.choice([0, 0, 4]))
        monkeypatch.setattr(index, "MAX_SLOTS", rng.choice([3, 10, 4096, 4096]))
        monkeypatch.setattr(cofi2, "index_pays", rng.choice([index.index_pays, lambda *_: rng.random() < 0.9]))
        monkeypatch.setattr(index, "pairs_worth_rows", rng.choice([WORTH, lambda *_: rng.choice([0, 1e9])]))
        monkeypatch.setattr(index, "_SPARSE", rng.choice([0, 16]))
        monkeypatch.setattr(gather, "_FIRST_FAMILIES", rng.choice([2, 4096]))
        monkeypatch.setattr(gather, "_MORE_FAMILIES", 2)
        pane_size, panes = rng.choice([1, 2, 5, 13, 30]), rng.randint(1, 7)
        rows = drifting_rows(rng, pane_size * (panes + rng.randint(1, 14)))
        slide_and_check(rng, Settings(pane_size, panes, miner, random_query(rng, rows)), rows)


@pytest.mark.parametrize("seed", range(8))
def test_long_windows_equal_brute_force(miner, seed):
    """Long enough for the ring of bits to wrap, and for carried counts and projections to be chosen unforced."""
    rng = random.Random(seed)
    rows = drifting_rows(rng, 14_000)
    query = replace(random_query(rng, rows), min_support=Fraction(1, 400), min_count=None)
    slide_and_check(rng, Settings(100, 90, miner, query), rows, checked=0.06)


@pytest.mark.parametrize("kind", KINDS)
def test_carried_counts_equal_a_fresh_mine(miner, kind):
    """Itemsets cross the threshold both ways, and the window is limited for a while."""
    rng = random.Random(5)
    rows = [rng.sample(range(14 if 11_000 < row < 12_000 else 60), 6) for row in range(24_000)]
    rows = [[str(item + row // 4000 * (item < 3) * 100) for item in items] for row, items in enumerate(rows)]
    query = {"min_count": 17, "kind": kind, "max_itemsets": 2500}
    pipeline = Pipeline(Settings(400, 24, miner, Query(**query)), "t", 0)
    feed(pipeline, rows)
    limited = set()
    for end in range(400, len(rows) + 1, 400):
        pipeline.slide()
        if pipeline.full:
            result, fresh = pipeline.result(0), mine(rows[end - 9600 : end], miner, **query)
            assert records(result)[0].partition(b"transactions")[2] == records(fresh)[0].partition(b"transactions")[2]
            limited.add(result.header["limited"])
    assert limited == {False, True} or kind == "maximal"


LONG = [[f"{item:02}" for item in range(40)]] * 2


@pytest.mark.parametrize(
    ("query", "size", "limited"),
    [
        ({}, 0, True),
        ({"kind": "closed"}, 1, False),
        ({"kind": "maximal"}, 1, False),
        ({"kind": "closed", "rules": True}, 1, False),
        ({"max_length": 2}, 820, False),
        ({"min_length": 39}, 41, False),
        ({"top_k": 100}, 100, False),
    ],
)
def test_work_is_bounded_when_a_trillion_itemsets_qualify(miner, query, size, limited):
    result = mine(LONG, miner, min_count=2, **query)
    assert (result.size, result.header["limited"]) == (size, limited)


def test_maximal_itemsets_are_mined_directly():
    """Each row lacks one of 40 items, so all 2^40 itemsets but one are closed."""
    rows = [[item for item in LONG[0] if item != missing] for missing in LONG[0]]
    assert mine(rows, "cofi2", min_count=1, kind="maximal").size == 40


def test_a_window_of_empty_transactions_has_a_result(miner):
    (record,) = map(orjson.loads, records(mine([[], []], miner, rules=True)))
    assert (record["transactions"], record["itemsets"], record["rules"]) == (2, [], [])
