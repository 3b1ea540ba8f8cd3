"""Kernels for the index: a bit row for each tracked item, and a count for each pair of them."""

from typing import NamedTuple

import numpy as np

from panewise.arrays import Flags, Ints, Longs, Words
from panewise.jit import inner, leaf
from panewise.miners.miner import Pane
from panewise.vectors import ONE, count_both

UNTRACKED = -1

BEGIN, LEADS_END, END = range(3)
"""Columns of Selection.bounds."""


class Tables(NamedTuple):
    """Each tracked item has a slot. A free slot has no owner, no bits and no counts."""

    slots: Ints
    """By item."""
    owners: Ints
    """By slot."""
    rows: Words
    """By slot: a ring with a bit for each transaction of the window."""
    pairs: Ints
    """The lower triangle of a matrix of counts, by slots."""
    links: Words
    """By slot: a bit for each slot with which it reaches the index's floor."""


class Selection(NamedTuple):
    """Transactions as slots. The *leads*, whose bits and pairs are to change, come first in each."""

    slots: Ints
    bounds: Longs


@inner
def cell(a: int, b: int) -> int:
    """Return where the count of two different slots is."""
    high = np.int64(max(a, b))
    return (high * (high - 1) >> 1) + min(a, b)  # type: ignore[return-value]


@inner
def bit(position: int) -> np.uint64:
    """Return the bit of a position within its word."""
    return ONE << np.uint64(position & 63)


@inner
def _toggle(links: Words, a: int, b: int) -> None:
    links[a, b >> 6] ^= bit(b)
    links[b, a >> 6] ^= bit(a)


@leaf
def select(pane: Pane, leads: Ints, others: Ints, out: Selection) -> int:
    """Turn items into slots by two maps, of which `others` may be empty. Return the number of pairs with a lead."""
    end = pairs = 0
    for t in range(len(out.bounds)):
        items = pane.items[pane.starts[t] : pane.starts[t + 1]]
        begin = end
        for i in range(len(items)):
            slot = leads[items[i]]
            out.slots[end] = slot
            end += slot != UNTRACKED
        middle = end
        if middle > begin and len(others):
            for i in range(len(items)):
                slot = others[items[i]]
                out.slots[end] = slot
                end += slot != UNTRACKED
        out.bounds[t, BEGIN], out.bounds[t, LEADS_END], out.bounds[t, END] = begin, middle, end
        pairs += (middle - begin) * (2 * end - middle - begin - 1) >> 1
    return pairs


@leaf
def flip(rows: Words, selection: Selection, position: int) -> None:
    """Flip the leads' bits for consecutive transactions, the first of them at `position` of the ring."""
    slots, bounds = selection
    ring = 64 * rows.shape[1]
    position %= ring
    for t in range(len(bounds)):
        word, mask = position >> 6, bit(position)
        for i in range(bounds[t, BEGIN], bounds[t, LEADS_END]):
            rows[np.uint32(slots[i]), word] ^= mask
        position = position + 1 if position + 1 < ring else 0


@leaf
def count_listed(tables: Tables, selection: Selection, sign: int, floor: int) -> None:
    """Add `sign` to the count of every pair with a lead, transaction by transaction."""
    slots, bounds = selection
    pairs = tables.pairs
    edge = floor if sign > 0 else floor - 1
    for t in range(len(bounds)):
        listed = slots[bounds[t, BEGIN] : bounds[t, END]]
        for i in range(bounds[t, LEADS_END] - bounds[t, BEGIN]):
            a = listed[i]
            later = listed[i + 1 :]
            for j in range(len(later)):
                at = np.uint64(cell(a, later[j]))
                pairs[at] += sign
                if pairs[at] == edge:
                    _toggle(tables.links, a, later[j])


@leaf
def count_on_rows(tables: Tables, rows: Words, leads: Flags, sign: int, floor: int) -> None:
    """Add `sign` times its count on `rows` to the count of every pair with a lead."""
    owners, pairs = tables.owners, tables.pairs
    for a in range(len(leads)):
        if not leads[a]:
            continue
        row = rows[a]
        for b in range(len(leads)):
            if b == a or (b > a and leads[b]) or owners[b] == UNTRACKED:
                continue
            at = cell(a, b)
            before = pairs[at]
            pairs[at] += sign * count_both(row, rows[b])
            if (before < floor) != (pairs[at] < floor):
                _toggle(tables.links, a, b)


@leaf
def release(tables: Tables, slots: Ints, floor: int) -> None:
    """Clear the pairs of some slots."""
    pairs = tables.pairs
    for b in range(len(tables.owners)):
        for i in range(len(slots)):
            a = slots[i]
            if a != b:
                if pairs[cell(a, b)] >= floor:
                    _toggle(tables.links, a, b)
                pairs[cell(a, b)] = 0


@leaf
def link(tables: Tables, floor: int) -> None:
    """Link the pairs that reach `floor`, starting from no links."""
    for a in range(1, len(tables.owners)):
        counts = tables.pairs[cell(a, 0) : cell(a, 0) + a]
        for b in range(a):
            if counts[b] >= floor:
                _toggle(tables.links, a, b)
