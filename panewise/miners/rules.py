"""Association rules with one consequent, from a list of itemsets."""

from typing import NamedTuple

import numpy as np

from panewise.arrays import Floats, Ints, Longs, Words
from panewise.jit import inner, leaf
from panewise.miners.itemsets import Itemsets
from panewise.miners.miner import Miner, Pane
from panewise.miners.query import Query
from panewise.vectors import prefetch

_UNKNOWN = -1
_BATCH = 1 << 15
_AHEAD = 2


class Rules(NamedTuple):
    """Rule `r` leads from the other items of itemset `itemsets[r]` to its item `consequents[r]`, and has its count.

    Rules come in the order of their itemsets, then of their consequents.
    """

    itemsets: Longs
    consequents: Ints
    confidences: Floats
    lifts: Floats


def find_rules(miner: Miner, listed: Itemsets, ids: Longs, transactions: int, query: Query) -> Rules:
    """Return the rules that `query` asks for, stopping soon after there are more than its bound.

    `ids[rank]` is the miner's id of an item. An antecedent's count is looked up in the list, or asked of the miner.
    """
    marks = np.random.PCG64(0).random_raw(len(ids))
    table = np.full(2 << len(listed.counts).bit_length(), _UNKNOWN, np.int32)
    hashes = np.empty(len(listed.counts), np.uint64)
    _enter(listed, marks, hashes, table)
    item_counts = miner.counts[ids]
    # Each ratio is one correctly rounded division of exact integers, so a rule exactly at a threshold is kept.
    thresholds = float(query.min_confidence), float(query.min_lift)
    batches, found = [_allocate(0)], 0
    for first in range(0, len(listed.counts), _BATCH):
        starts = listed.starts[first : first + _BATCH + 1]
        items = listed.items[starts[0] : starts[-1]]
        antecedents = np.empty(len(items), np.int64)
        if _look_up(listed, marks, hashes, table, first, antecedents):
            miner.count_subsets(Pane(ids[items].astype(np.int32), starts - starts[0]), antecedents)
        batch = _allocate(len(items))
        size = _judge(listed, first, antecedents, item_counts, transactions, thresholds, batch)
        batches.append(Rules(batch[0][:size], batch[1][:size], batch[2][:size], batch[3][:size]))
        found += size
        if found > query.max_itemsets:
            break
    return Rules(*map(np.concatenate, zip(*batches, strict=True)))


def _allocate(size: int) -> Rules:
    return Rules(np.empty(size, np.int64), np.empty(size, np.int32), np.empty(size), np.empty(size))


@inner
def _home(table: Ints, hashed: np.uint64) -> int:
    return np.int64(hashed >> np.uint64(24)) & len(table) - 1  # type: ignore[return-value]


@leaf
def _enter(listed: Itemsets, marks: Words, hashes: Words, table: Ints) -> None:
    for s in range(len(hashes)):
        hashed = np.uint64(0)
        for at in range(listed.starts[s], listed.starts[s + 1]):
            hashed ^= marks[listed.items[at]]
        hashes[s] = hashed
        place = _home(table, hashed)
        while table[place] != _UNKNOWN:
            place = place + 1 & len(table) - 1
        table[place] = s


@inner
def _is_rest(candidate: Ints, own: Ints, without: int) -> bool:
    if len(candidate) != len(own) - 1:
        return False
    differs = 0
    for i in range(len(candidate)):
        differs |= candidate[i] ^ own[i + (i >= without)]
    return differs == 0


@leaf
def _look_up(listed: Itemsets, marks: Words, hashes: Words, table: Ints, first: int, antecedents: Longs) -> int:
    """Store each antecedent's count, 0 where an itemset is a single item. Return how many are not in the list."""
    items, starts, counts = listed
    s, at, unknown = first, 0, 0
    while at < len(antecedents):
        own = items[starts[s] : starts[s + 1]]
        soon = min(s + _AHEAD, len(counts) - 1)
        for i in range(starts[soon], starts[soon + 1]):
            prefetch(table, _home(table, hashes[soon] ^ marks[items[i]]))
        for i in range(len(own)):
            hashed = hashes[s] ^ marks[own[i]]
            place = _home(table, hashed)
            other = table[place]
            while other != _UNKNOWN and not (
                hashes[other] == hashed and _is_rest(items[starts[other] : starts[other + 1]], own, i)
            ):
                place = place + 1 & len(table) - 1
                other = table[place]
            antecedents[at] = 0 if len(own) == 1 else _UNKNOWN if other == _UNKNOWN else counts[other]
            unknown += antecedents[at] == _UNKNOWN
            at += 1
        s += 1
    return unknown


@leaf
def _judge(
    listed: Itemsets,
    first: int,
    antecedents: Longs,
    item_counts: Ints,
    transactions: int,
    thresholds: tuple[float, float],
    out: Rules,
) -> int:
    s, size, offset = first, 0, listed.starts[first]
    for at in range(len(antecedents)):
        s += offset + at == listed.starts[s + 1]
        if antecedents[at]:
            item, count = listed.items[offset + at], listed.counts[s]
            confidence = count / antecedents[at]
            lift = count * transactions / (antecedents[at] * item_counts[item])
            out.itemsets[size], out.consequents[size] = s, item
            out.confidences[size], out.lifts[size] = confidence, lift
            size += confidence >= thresholds[0] and lift >= thresholds[1]
    return size
