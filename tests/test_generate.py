"""The generated stream: seeded, shaped as asked, full of patterns, and drifting at the stated pace."""

from collections import Counter
from itertools import chain, combinations

import pytest

from panewise.errors import InputError
from panewise.producers.generate import DRIFT_PERIOD, fimi_bytes, generate


def rows_of(transactions, **options):
    text = b"".join(map(fimi_bytes, generate(transactions, **options)))
    return [list(map(int, line.split(b" "))) for line in text.splitlines()]


def test_the_seed_alone_decides_the_stream():
    assert rows_of(20_000, drift=0.5)[:50] == rows_of(50, drift=0.5) != rows_of(50, drift=0.5, seed=1)


@pytest.mark.parametrize(("items", "length", "pattern_length"), [(1000, 10, 4), (1000, 40, 10), (10**9, 4, 2)])
def test_baskets_have_the_size_asked_for(items, length, pattern_length):
    rows = rows_of(7000, items=items, length=length, pattern_length=pattern_length)
    assert len(rows) == 7000
    assert all(row == sorted(set(row)) and row[0] >= 0 and row[-1] < items for row in rows)
    assert sum(map(len, rows)) / len(rows) == pytest.approx(length, rel=0.1)


def test_the_smallest_settings():
    assert rows_of(3, items=1, length=1, pattern_length=1, patterns=1) == [[0]] * 3
    assert rows_of(0) == []


def test_items_come_in_patterns():
    rows = rows_of(5000)
    counts = Counter(chain.from_iterable(rows))
    pairs = Counter(chain.from_iterable(combinations(row, 2) for row in rows))
    assert sum(count >= 15 and count * len(rows) > 5 * counts[a] * counts[b] for (a, b), count in pairs.items()) > 100


@pytest.mark.parametrize("drift", [0, 0.5, 1])
def test_drift_replaces_its_share_of_the_items(drift):
    rows = rows_of(DRIFT_PERIOD + 200, items=200, drift=drift)
    first, last = set(chain(*rows[:200])), set(chain(*rows[-200:]))
    assert sum(item >= 200 for item in last) / len(last) == pytest.approx(drift, abs=0.08)
    assert len(first & last) / len(first) == pytest.approx(1 - drift, abs=0.08)


@pytest.mark.parametrize("options", [{"items": 0}, {"length": 1e6}, {"drift": float("nan")}, {"patterns": 10**9}])
def test_settings_out_of_range_are_refused(options):
    with pytest.raises(InputError, match="must be from"):
        rows_of(1, **options)
