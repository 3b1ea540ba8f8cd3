"""The comparison behind the changes topic, against dictionaries."""

import random

import pytest

from panewise.worker.service.differences import Table, differences

KEYS = [b"", b"}", b"\n7", b"[%b]}" % (b"x" * 5000), *(b'["%d"]}' % number for number in range(200))]


@pytest.mark.parametrize("seed", range(30))
def test_changes_come_in_the_new_order_and_tombstones_in_the_old(seed):
    choose = random.Random(seed)
    before, now = (
        {key: choose.choice([b"1", b"10", b"11"]) for key in choose.sample(KEYS, choose.choice([0, 1, 64, 204]))}
        for _ in range(2)
    )
    expected = [
        (b"K" + key, b'V%b,"count":%b,"previous_count":%b}' % (key[:-1], count, before.get(key, b"null")))
        for key, count in now.items()
        if before.get(key) != count
    ]
    expected += [(b"K" + key, None) for key in before if key not in now]
    assert list(zip(*differences(Table.of(before), Table.of(now), b"K", b"V"), strict=True)) == expected
