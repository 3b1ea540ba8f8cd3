"""From a harvest's families to a list of itemsets in their one order: falling count, then length, then items.

That order depends on nothing but the window, so equal windows give equal results whatever came before them.
"""

from typing import NamedTuple

import numpy as np

from panewise.arrays import Flags, Ints, Longs, starts_of
from panewise.jit import inner, leaf
from panewise.miners.harvest import (
    BAR,
    BASE,
    COUNT,
    COUNTLESS,
    FAMILIES,
    ITEMS,
    MAX_LENGTH,
    MIN_LENGTH,
    SIZE,
    START,
    TOP,
    TOTAL,
    Harvest,
    choose,
)
from panewise.miners.itemsets import LENGTH_BITS, Itemsets, Packed, new_itemsets, packed
from panewise.miners.runs import copy_run
from panewise.miners.sorting import sort_runs

_DIGIT_BITS = 13
_FEW = 12
_TIES = 2
"""Up to this many times the top itemsets are all listed, and then cut."""
_OPTIONAL = 1 << 30


class _Lengths(NamedTuple):
    """Which members of a family are listed. Of a huge family, the top itemsets take only the first and shortest."""

    shortest: int
    longest: int
    tied_count: int
    tied_longest: int
    most_each: int


def items_of(harvest: Harvest, ids: int) -> Flags:
    """Return which of so many item ids occur in the harvest."""
    used: Flags = np.zeros(ids, np.bool_)
    _mark(harvest.items[: harvest.state[ITEMS]], used)
    return used


def list_itemsets(harvest: Harvest, ranks: Ints, named: int) -> Itemsets | Packed:
    """Spell out the families. `ranks[item]` is the place of the item's name among `named` names."""
    state = harvest.state
    families, items = harvest.families[: state[FAMILIES]], harvest.items[: state[ITEMS]]
    counts = families[:, COUNT]
    highest = int(counts.max(initial=state[BAR]))
    span = highest - int(state[BAR])
    few_ties = not state[TOP] or state[TOTAL] <= _TIES * state[TOP]
    unfiltered = few_ties and state[MIN_LENGTH] == 1 and state[MAX_LENGTH] >= named
    if unfiltered and span.bit_length() + LENGTH_BITS + named <= 64:
        members = packed(families, items, ranks, named, highest, state[TOTAL])
        return members._replace(keys=members.keys[: state[TOP] or None])

    widest = int(families[:, SIZE].max(initial=0))
    longest = min(int(state[MAX_LENGTH]), widest)
    lengths = _Lengths(int(state[MIN_LENGTH]), longest, 0, longest, int(state[TOP]) or COUNTLESS)
    if not few_ties:
        above, tied = (_tally(families[part], lengths) for part in (counts > state[BAR], counts == state[BAR]))
        enough = int(np.searchsorted(np.cumsum(tied), state[TOP] - above.sum()))
        lengths = lengths._replace(tied_count=int(state[BAR]), tied_longest=enough)
    by_length = _tally(families, lengths)
    first_sets, first_items = starts_of(by_length), starts_of(by_length * np.arange(longest + 1))
    unsorted = new_itemsets(first_sets[-1], first_items[-1])
    cursors = np.array((first_sets, first_items))
    keys, ordered, scratch = (np.empty_like(items) for _ in range(3))
    starts = np.empty(len(families) + 1, np.int64)
    _key(families, items, ranks, keys, starts)
    sort_runs(keys, keys, starts, ordered, scratch)
    _expand(families, ordered, lengths, cursors, unsorted, np.empty(widest + 1, np.int32))

    orders = np.empty((3, len(unsorted.counts)), np.int32)
    places = np.empty(max(named, 1 << _DIGIT_BITS) + 1, np.int32)
    order = orders[_sort(unsorted, first_sets, named, highest, span, orders, places), : state[TOP] or None]
    listed = new_itemsets(len(order), first_items[-1])
    _reorder(unsorted, order, listed)
    return listed._replace(items=listed.items[: listed.starts[-1]])


@leaf
def _mark(items: Ints, used: Flags) -> None:
    for i in range(len(items)):
        used[items[i]] = True


@inner
def _length_range(family: Ints, lengths: _Lengths) -> tuple[int, int]:
    longest = lengths.tied_longest if family[COUNT] == lengths.tied_count else lengths.longest
    return max(lengths.shortest, family[BASE]), min(longest, family[SIZE]) + 1


def _tally(families: Ints, lengths: _Lengths) -> Longs:
    by_length = np.zeros(lengths.longest + 1, np.int64)
    _count_members(families, lengths, by_length)
    return by_length


@leaf
def _count_members(families: Ints, lengths: _Lengths, by_length: Longs) -> None:
    for f in range(len(families)):
        family = families[f]
        first, stop = _length_range(family, lengths)
        if family[SIZE] == family[BASE] and first < stop:
            by_length[first] += 1
            continue
        for length in range(first, stop):
            by_length[length] += min(choose(family[SIZE] - family[BASE], length - family[BASE]), lengths.most_each)


@leaf
def _key(families: Ints, items: Ints, ranks: Ints, keys: Ints, starts: Longs) -> None:
    """Key the items of each family by their ranks, the optional ones after the base."""
    starts[-1] = len(items)
    for i in range(len(items)):
        keys[i] = ranks[items[i]]
    for f in range(len(families)):
        starts[f], fixed = families[f, START], families[f, BASE]
        while fixed < families[f, SIZE]:
            keys[starts[f] + fixed] += _OPTIONAL
            fixed += 1


@inner
def _claim(cursors: Longs, length: int, count: int, out: Itemsets) -> int:
    """Take the next place for an itemset of some length, and return where its items go."""
    s, at = cursors[0, length], cursors[1, length]
    cursors[0, length], cursors[1, length] = s + 1, at + length
    out.starts[s], out.counts[s] = at, count
    return int(at)


@leaf
def _expand(families: Ints, keys: Ints, lengths: _Lengths, cursors: Longs, out: Itemsets, picks: Ints) -> None:
    """Write each family's members among the others of their length. `cursors` has the next itemset and item of each."""
    for f in range(len(families)):
        family = families[f]
        start, fixed, stop = family[START], family[BASE], family[START] + family[SIZE]
        shortest, too_long = _length_range(family, lengths)
        if shortest == fixed < too_long:
            copy_run(out.items, _claim(cursors, fixed, family[COUNT], out), keys, start, fixed)
            shortest += 1
        for length in range(shortest, too_long):
            chosen = length - fixed
            for i in range(chosen):
                picks[i] = start + fixed + i
            for _ in range(lengths.most_each):
                at = _claim(cursors, length, family[COUNT], out)
                b, p = start, 0
                picks[chosen] = start
                for i in range(length):
                    own = keys[b] if b < start + fixed else _OPTIONAL
                    picked = keys[picks[p]] ^ _OPTIONAL
                    out.items[at + i] = min(own, picked)
                    b, p = b + (own < picked), p + (own >= picked)
                p = chosen - 1
                while p >= 0 and picks[p] == stop - chosen + p:
                    p -= 1
                if p < 0:
                    break
                picks[p] += 1
                for i in range(p + 1, chosen):
                    picks[i] = picks[i - 1] + 1


@inner
def _distribute(source: Ints, target: Ints, digits: Ints, places: Ints) -> None:
    """One pass of a stable counting sort, by `digits[i]` for `source[i]`."""
    for d in range(len(places)):
        places[d] = 0
    for i in range(len(source)):
        places[digits[i] + 1] += 1
    total = 0
    for d in range(len(places)):
        total += places[d]
        places[d] = total
    for i in range(len(source)):
        digit = digits[i]
        target[places[digit]] = source[i]
        places[digit] += 1


@inner
def _precedes(items: Ints, a: int, b: int) -> bool:
    """Compare two different itemsets of one length, by where they start."""
    while items[a] == items[b]:
        a, b = a + 1, b + 1
    return bool(items[a] < items[b])


@leaf
def _sort(
    itemsets: Itemsets, first_sets: Longs, named: int, highest: int, span: int, orders: Ints, places: Ints
) -> int:
    """Radix-sort each length by its items and then all by count. Return the row of `orders` that has the result."""
    items, starts, counts = itemsets
    digits = orders[2]
    for length in range(1, len(first_sets) - 1):
        first, stop = first_sets[length], first_sets[length + 1]
        if stop - first <= _FEW:
            for s in range(first, stop):
                to = s
                while to > first and _precedes(items, starts[s], starts[orders[0, to - 1]]):
                    orders[0, to] = orders[0, to - 1]
                    to -= 1
                orders[0, to] = s
            continue
        for s in range(first, stop):
            orders[length & 1, s] = s
        for column in range(length - 1, -1, -1):
            source, own = orders[~column & 1, first:stop], items[starts[first] + column :]
            for i in range(len(source)):
                digits[i] = own[(source[i] - first) * length]
            _distribute(source, orders[column & 1, first:stop], digits, places[: named + 1])
    result = shift = 0
    while span >> shift:
        source = orders[result]
        for i in range(len(source)):
            digits[i] = (highest - counts[source[i]]) >> shift & (1 << _DIGIT_BITS) - 1
        result ^= 1
        _distribute(source, orders[result], digits, places[: min(span >> shift, (1 << _DIGIT_BITS) - 1) + 2])
        shift += _DIGIT_BITS
    return result


@leaf
def _reorder(itemsets: Itemsets, order: Ints, out: Itemsets) -> None:
    end = 0
    for i in range(len(order)):
        s = order[i]
        start, size = itemsets.starts[s], itemsets.starts[s + 1] - itemsets.starts[s]
        copy_run(out.items, end, itemsets.items, start, size)
        end += size
        out.starts[i + 1], out.counts[i] = end, itemsets.counts[s]
