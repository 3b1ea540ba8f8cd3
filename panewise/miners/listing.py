"""From a harvest's families to a list of itemsets in their one order: falling count, then length, then items.

That order depends on nothing but the window, so equal windows give equal results whatever came before them.
"""

from typing import NamedTuple

import numpy as np

from panewise.arrays import Ints, Longs
from panewise.jit import inner, leaf
from panewise.miners.harvest import (
    BAR,
    BASE,
    COUNT,
    COUNTLESS,
    FAMILIES,
    FAMILY_COLUMNS,
    HIGHEST,
    ITEMS,
    MAX_LENGTH,
    MIN_LENGTH,
    MOST_ITEMS,
    SIZE,
    START,
    TOP,
    TOTAL,
    Harvest,
    choose,
    too_large,
)
from panewise.miners.itemsets import HEAD, LENGTH, LENGTH_BITS, SUPPORT, Listed, Picked, packed
from panewise.miners.runs import rank_run
from panewise.vectors import assume_columns

_DIGIT_BITS = 13
_FEW = 12
_TIES = 2
"""Up to this many times the top itemsets are all listed, and then cut."""
_NO_RANK = 1 << 30
_STEP_ITEMS = 2048


class _Lengths(NamedTuple):
    """Which members of a family are listed. Of a huge family, the top itemsets take only the first and shortest."""

    shortest: int
    longest: int
    tied_count: int
    tied_longest: int
    most_each: int


def list_itemsets(harvest: Harvest, ranks: Ints, named: int) -> Listed:
    """Spell out the families. `ranks[item]` is the place of the item's name among `named` names."""
    state = harvest.state.tolist()
    families, items = harvest.families[: state[FAMILIES]], harvest.items[: state[ITEMS]]
    bar, highest, top = state[BAR], state[HIGHEST], state[TOP]
    few_ties = not top or state[TOTAL] <= _TIES * top
    unfiltered = few_ties and state[MIN_LENGTH] == 1 and state[MAX_LENGTH] >= named
    if unfiltered and (highest - bar).bit_length() + LENGTH_BITS + named <= 64:
        members = packed(families, items, ranks, named, highest, state[TOTAL])
        return members._replace(keys=members.keys[: top or None])

    longest = min(state[MAX_LENGTH], named)
    lengths = _Lengths(state[MIN_LENGTH], longest, 0, longest, top or COUNTLESS)
    if not few_ties:
        counts = families[:, COUNT]
        above, tied = (_first_places(families[part], lengths)[0] for part in (counts > bar, counts == bar))
        lengths = lengths._replace(tied_count=bar, tied_longest=int(np.searchsorted(tied[1:], top - above[-1])))
    firsts = _first_places(families, lengths)
    if firsts[1, -1] + _STEP_ITEMS + named > MOST_ITEMS:
        raise too_large()
    pool, orders = np.empty(firsts[1, -1] + _STEP_ITEMS + named, np.int32), np.empty((2, firsts[0, -1]), np.int32)
    _expand(families, items, ranks, lengths, firsts[1].copy(), pool, np.empty((3, _STEP_ITEMS + named + 1), np.int32))
    places = np.empty(max(named, 1 << _DIGIT_BITS) + 1, np.int32)
    return Picked(pool, orders[_sort(pool, firsts, named, highest, highest - bar, orders, places), : top or None])


@inner
def _length_range(family: Ints, lengths: _Lengths) -> tuple[int, int]:
    longest = lengths.tied_longest if family[COUNT] == lengths.tied_count else lengths.longest
    return max(lengths.shortest, family[BASE]), min(longest, family[SIZE]) + 1


def _first_places(families: Ints, lengths: _Lengths) -> Longs:
    """Return the first itemset of each length and where its record starts, and after the last length the totals."""
    firsts = np.zeros((2, lengths.longest + 2), np.int64)
    _count_members(families, lengths, firsts[0], firsts[1])
    return firsts


@leaf
def _count_members(families: Ints, lengths: _Lengths, sets: Longs, starts: Longs) -> None:
    assume_columns(families, FAMILY_COLUMNS)
    for f in range(len(families)):
        family = families[f]
        first, stop = _length_range(family, lengths)
        if family[SIZE] == family[BASE] and first < stop:
            sets[first + 1] += 1
            continue
        for length in range(first, stop):
            sets[length + 1] += min(choose(family[SIZE] - family[BASE], length - family[BASE]), lengths.most_each)
    for length in range(len(sets) - 1):
        starts[length + 1] = starts[length] + (HEAD + length) * sets[length + 1]
        sets[length + 1] += sets[length]


@inner
def _claim(cursors: Longs, length: int, count: int, pool: Ints) -> int:
    """Start the next record of some length, and return where its items go."""
    at = cursors[length]
    cursors[length], pool[at + LENGTH], pool[at + SUPPORT] = at + HEAD + length, length, count
    return int(at + HEAD)


@inner
def _write_choices(family: Ints, keys: Ints, length: int, most: int, cursors: Longs, pool: Ints, picks: Ints) -> None:
    """Write the first members of one length. `keys` has the base's ranks and then the optional ones, each sorted."""
    fixed, stop = family[BASE], family[SIZE]
    chosen = length - fixed
    for i in range(chosen):
        picks[i] = fixed + i
    picks[chosen] = 0
    for _ in range(most):
        at = _claim(cursors, length, family[COUNT], pool)
        b = p = 0
        for i in range(length):
            own, picked = keys[b] | _NO_RANK * (b == fixed), keys[picks[p]] | _NO_RANK * (p == chosen)
            pool[at + i] = min(own, picked)
            b, p = b + (own < picked), p + (own >= picked)
        p = chosen - 1
        while p >= 0 and picks[p] == stop - chosen + p:
            p -= 1
        if p < 0:
            break
        picks[p] += 1
        for i in range(p + 1, chosen):
            picks[i] = picks[i - 1] + 1


@leaf
def _expand(
    families: Ints, items: Ints, ranks: Ints, lengths: _Lengths, cursors: Longs, pool: Ints, scratch: Ints
) -> None:
    """Write each family's members among the others of their length. `cursors` has the next record of each.

    The families go by steps that fit the CPU's cache. One that is just one member is sorted straight into its record,
    and the others into the spare end of the pool.
    """
    assume_columns(families, FAMILY_COLUMNS)
    keys, places, spare = scratch[0], scratch[1], cursors[len(cursors) - 1]
    first = 0
    while first < len(families):
        offset, stop, others = families[first, START], first, 0
        while stop < len(families) and families[stop, START] < offset + _STEP_ITEMS:
            stop += 1
        some = items[offset : families[stop - 1, START] + families[stop - 1, SIZE]]
        for i in range(len(some)):
            keys[i] = ranks[some[i]]
        for f in range(first, stop):
            family = families[f]
            start, (shortest, too_long) = family[START] - offset, _length_range(family, lengths)
            middle, end = start + family[BASE], start + family[SIZE]
            if (middle == end) & (shortest < too_long):
                rank_run(places, keys, start, end, _claim(cursors, family[SIZE], family[COUNT], pool))
            else:
                rank_run(places, keys, start, middle, spare + start)
                rank_run(places, keys, middle, end, spare + middle)
                scratch[2, others] = f
                others += 1
        for i in range(len(some)):
            pool[places[i]] = keys[i]
        for f in scratch[2, :others]:
            own, (shortest, too_long) = pool[spare + families[f, START] - offset :], _length_range(families[f], lengths)
            for length in range(shortest, too_long):
                _write_choices(families[f], own, length, lengths.most_each, cursors, pool, places)
        first = stop


@inner
def _precedes(pool: Ints, a: int, b: int) -> bool:
    """Compare two different records of one length."""
    a, b = a + HEAD, b + HEAD
    while pool[a] == pool[b]:
        a, b = a + 1, b + 1
    return bool(pool[a] < pool[b])


@inner
def _distribute(digits: Ints, top: int, shift: int, source: Ints, target: Ints, places: Ints) -> None:
    """One pass of a stable counting sort, by `digits[record]` or, given a `top`, by a part of its distance to that."""
    sign, mask = (-1, (1 << _DIGIT_BITS) - 1) if top else (1, -1)
    places[:] = 0
    for i in range(len(source)):
        places[top + sign * digits[source[i]] >> shift & mask] += 1
    total = 0
    for digit in range(len(places)):
        places[digit], total = total, total + places[digit]
    for i in range(len(source)):
        digit = top + sign * digits[source[i]] >> shift & mask
        target[places[digit]] = source[i]
        places[digit] += 1


@leaf
def _sort(pool: Ints, firsts: Longs, named: int, highest: int, span: int, orders: Ints, places: Ints) -> int:
    """Radix-sort each length by its items and then all by count. Return the row of `orders` that has the result."""
    for length in range(1, firsts.shape[1] - 1):
        first, stop = firsts[0, length], firsts[0, length + 1]
        few = stop - first <= _FEW
        own = orders[0 if few else length & 1, first:stop]
        for s in range(len(own)):
            to, record = s, firsts[1, length] + s * (HEAD + length)
            while few and to and _precedes(pool, record, own[to - 1]):
                own[to] = own[to - 1]
                to -= 1
            own[to] = record
        for column in range(-1 if few else length - 1, -1, -1):
            source, target = orders[~column & 1, first:stop], orders[column & 1, first:stop]
            _distribute(pool[HEAD + column :], 0, 0, source, target, places[:named])
    result = shift = 0
    while span >> shift:
        digits = min(span >> shift, (1 << _DIGIT_BITS) - 1) + 1
        _distribute(pool[SUPPORT:], highest, shift, orders[result], orders[result ^ 1], places[:digits])
        result, shift = result ^ 1, shift + _DIGIT_BITS
    return result
