"""Kernels for the index: a bit row for each tracked item, and a count for each pair of them."""

from typing import NamedTuple

import numpy as np

from panewise.arrays import Bytes, Flags, Ints, Longs, Words
from panewise.jit import inner, leaf
from panewise.miners.miner import Pane
from panewise.miners.runs import pair_run
from panewise.vectors import BLOCK, ONE, count_across, count_both, lowest_bit, prefetch

UNTRACKED = -1

CELLS = 1 << 13
"""Room for the cells that `count_listed` changes at one go: more than there are slots."""
_AHEAD = 64


class Tables(NamedTuple):
    """Each tracked item has a slot. A free slot has no owner, no bits and no counts."""

    slots: Ints
    """By item."""
    owners: Ints
    """By slot."""
    rows: Words
    """By slot: a ring with a bit for each transaction of the window."""
    pairs: Bytes
    """The lower triangle of a matrix of counts, by slots: the lowest byte of each, so that more of it stays cached."""
    carries: Ints
    """The rest of each count. Most pairs are rare, and theirs is seldom read."""
    links: Words
    """By slot: a bit for each slot with which it reaches the index's floor."""


class Selection(NamedTuple):
    """Transactions as runs of slots."""

    slots: Ints
    starts: Longs


@inner
def cell(a: int, b: int) -> int:
    """Return where the count of two different slots is."""
    high = np.int64(max(a, b))
    return (high * (high - 1) >> 1) + min(a, b)  # type: ignore[return-value]


@inner
def count_at(tables: Tables, at: int) -> int:
    """Return the count in a cell."""
    return int(tables.carries[at] * 256 + tables.pairs[at])


@inner
def _add(tables: Tables, at: int, change: int, floor: int) -> bool:
    """Change the count in a cell, and return whether it has crossed the floor."""
    before = count_at(tables, at)
    after = before + change
    tables.pairs[at], tables.carries[at] = after & 255, after >> 8
    return (before < floor) != (after < floor)


@inner
def bit(position: int) -> np.uint64:
    """Return the bit of a position within its word."""
    return ONE << np.uint64(position & 63)


@inner
def _toggle(links: Words, a: int, b: int) -> None:
    links[a, b >> 6] ^= bit(b)
    links[b, a >> 6] ^= bit(a)


@leaf
def select(pane: Pane, slots: Ints, out: Selection) -> int:
    """Keep the items that have one of the `slots`. Return the number of pairs among them."""
    end = pairs = 0
    out.starts[0] = 0
    for t in range(len(pane.starts) - 1):
        begin = end
        for i in range(pane.starts[t], pane.starts[t + 1]):
            slot = slots[pane.items[i]]
            out.slots[end] = slot
            end += slot != UNTRACKED
        out.starts[t + 1] = end
        pairs += (end - begin) * (end - begin - 1) >> 1
    return pairs


@leaf
def flip(rows: Words, selection: Selection, positions: Longs, origin: int) -> None:
    """Flip the bits of some transactions, whose `positions` count from the ring's bit `origin`."""
    slots, starts = selection
    ring = 64 * rows.shape[1]
    origin %= ring
    for t in range(len(positions)):
        position = origin + positions[t]
        position -= ring * (position >= ring)
        word, mask = np.uint64(position >> 6), bit(position)
        for i in range(starts[t], starts[t + 1]):
            rows[slots[i], word] ^= mask


@inner
def _change_cells(tables: Tables, cells: Ints, size: int, sign: int, floor: int) -> None:
    pairs = tables.pairs
    # A cell needs its carry only if its byte is about to wrap, or may be about to cross the floor.
    wrapping, crossing = (255, floor - 1 & 255) if sign > 0 else (0, floor & 255)
    for i in range(size):
        prefetch(pairs, cells[i + _AHEAD])
        at = cells[i]
        if (pairs[at] != wrapping) & (pairs[at] != crossing):
            pairs[at] += sign
        elif _add(tables, at, sign, floor):
            high = int(np.sqrt(2.0 * at + 0.25) + 0.5)
            _toggle(tables.links, high, at - cell(high, 0))


@leaf
def count_listed(tables: Tables, own: Selection, others: Selection, sign: int, floor: int, cells: Ints) -> None:
    """Add `sign` to each pair within a transaction's `own` slots, and between those and its `others`, if any.

    The cells are listed first, so that the misses in a large triangle overlap.
    """
    size = 0
    for t in range(len(own.starts) - 1):
        end = own.starts[t + 1]
        first, more = (others.starts[t], others.starts[t + 1] - others.starts[t]) if len(others.slots) else (0, 0)
        for i in range(own.starts[t], end):
            if size + end - i + more > len(cells) - _AHEAD:
                _change_cells(tables, cells, size, sign, floor)
                size = 0
            slot = own.slots[i]
            pair_run(cells, size, own.slots, i + 1, end - i - 1, slot)
            size += end - i - 1
            pair_run(cells, size, others.slots, first, more, slot)
            size += more
    _change_cells(tables, cells, size, sign, floor)


@leaf
def count_on_rows(tables: Tables, rows: Words, own: Flags, sign: int, floor: int) -> None:
    """Add `sign` times its count on `rows` to each pair with one of the `own` slots."""
    for a in range(1, len(own)):
        row, whole = rows[a], own[a]
        for b in range(a):
            if (whole or own[b]) and _add(tables, cell(a, b), sign * count_both(row, rows[b]), floor):
                _toggle(tables.links, a, b)


@leaf
def count_on_columns(tables: Tables, rows: Words, columns: Words, sign: int, floor: int, joint: Longs) -> None:
    """Add `sign` times its count on some short `rows` to every pair. `columns` is their transpose, in whole vectors."""
    for a in range(1, len(rows)):
        for b in range(0, a, BLOCK):
            count_across(joint, rows[a], columns, b)
        for first in range(0, a, 64):
            at, changes, crossed = cell(a, first), joint[first : min(first + 64, a)], np.uint64(0)
            for b in range(len(changes)):
                crossed |= np.uint64(_add(tables, at + b, sign * changes[b], floor)) << np.uint64(b)
            while crossed:
                _toggle(tables.links, a, first + lowest_bit(crossed))
                crossed &= crossed - ONE


@leaf
def link(tables: Tables, floor: int) -> None:
    """Link the pairs that reach `floor`, starting from no links."""
    for a in range(1, len(tables.owners)):
        first = cell(a, 0)
        for b in range(a):
            if count_at(tables, first + b) >= floor:
                _toggle(tables.links, a, b)
