"""The index and the memo over panes of any length, against counts taken from a plain matrix of the window."""

import random

import numpy as np
import pytest

from panewise.arrays import starts_of
from panewise.miners import cofi2, index, sightings
from panewise.miners.cofi2 import Cofi2
from panewise.miners.gather import Gatherer
from panewise.miners.harvest import BASE, COUNT, FAMILIES, SIZE, START, TOTAL
from panewise.miners.miner import Pane
from panewise.miners.pairs import LOW, UNTRACKED
from panewise.miners.query import Query

NONE_REQUIRED = np.zeros(0, np.int32)


def pane_of(matrix):
    return Pane(matrix.nonzero()[1].astype(np.int32), starts_of(matrix.sum(axis=1)))


def old_log():
    log = sightings.Sightings()
    log._end = 2**31 - 5000
    return log


def search(miner, min_count, transactions):
    gatherer = Gatherer(miner, Query(max_length=3), NONE_REQUIRED)
    assert gatherer.gather(min_count, transactions) == min_count
    return gatherer.harvest


def check_tables(tables, window, origin):
    slots = np.flatnonzero(tables.owners != UNTRACKED)
    held = np.zeros((64 * tables.rows.shape[1], len(tables.owners)), np.float32)
    held[: len(window), slots] = window[:, tables.owners[slots]]
    bits = np.unpackbits(tables.rows.view(np.uint8), axis=1, bitorder="little")
    assert (bits == np.roll(held, origin, axis=0).T).all()
    counts = (tables.pairs[: len(tables.carries)] & LOW) + tables.carries
    assert (counts == (held.T @ held)[np.tril_indices(len(tables.owners), -1)]).all()


def check_itemsets(harvest, window, min_count):
    held = window.astype(np.float32)
    for family in harvest.families[: harvest.state[FAMILIES]][::7]:
        items = harvest.items[family[START] :]
        assert window[:, items[: family[BASE]]].all(axis=1).sum() == family[COUNT]
        assert window[:, items[: family[SIZE]]].all(axis=1).sum() == family[COUNT]
    expected = 0
    for item in range(window.shape[1]):
        own = held[window[:, item], item:]
        expected += np.count_nonzero(np.triu(own.T @ own)[1:] >= min_count) + (len(own) >= min_count)
    assert harvest.state[TOTAL] == expected


@pytest.mark.parametrize("seed", range(12))
def test_every_way_to_count_follows_a_window_of_unequal_panes(seed, monkeypatch):
    """Panes start within words and span many, the ring wraps, counts carry, and the log's numbers pass 2^31."""
    rng, draws = random.Random(seed), np.random.default_rng(seed)
    monkeypatch.setattr(cofi2, "_MEMO_SAVING", 0)
    monkeypatch.setattr(cofi2, "index_pays", lambda *_: True)
    monkeypatch.setattr(index, "pairs_worth_rows", lambda *_: rng.choice([0, 1e12]))
    monkeypatch.setattr(index, "Sightings", old_log)
    items, pane_size = rng.choice([(20, 5000), (90, 500), (150, 130)])
    support = rng.choice([0.03, 0.07])
    miner, panes, checked = Cofi2(), [], 0
    for slide in range(16):
        shares = 0.5 * np.roll(0.96 ** np.arange(items), slide * items // 12) ** (150 / items)
        if len(panes) == 4:
            miner.expire()
            del panes[0]
        panes.append(draws.random((pane_size + rng.randint(0, 12), items)) < shares)
        miner.add(pane_of(panes[-1]))
        if len(panes) == 4:
            window = np.concatenate(panes)
            min_count = int(support * len(window))
            check_itemsets(search(miner, min_count, len(window)), window, min_count)
            check_tables(miner._index.tables, window, miner._index.origin)
            checked += miner._memo.usable
    assert checked > 4


def test_a_root_with_many_partners_counts_their_pairs_first(monkeypatch):
    """Nearly all pairs are frequent and few triples are."""
    monkeypatch.setattr(cofi2, "index_pays", lambda *_: False)
    window = np.random.default_rng(0).random((20_000, 120)) < 0.04
    miner = Cofi2()
    miner.add(pane_of(window))
    check_itemsets(search(miner, 4, len(window)), window, 4)
    assert not len(miner._index.tracked)


def test_an_index_shrinks_after_a_burst_of_frequent_items():
    draws, miner, slots = np.random.default_rng(0), Cofi2(), []
    for slide in range(24):
        if slide >= 8:
            miner.expire()
        miner.add(pane_of(draws.random((500, 400 if slide < 8 else 3)) < 0.2))
        if slide >= 7:
            search(miner, 500, 4000)
            slots.append(len(miner._index.tables.owners))
    assert (slots[0], slots[-1]) == (400, 3)
