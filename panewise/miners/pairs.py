"""The index's tables: a bit row for each tracked item, and a count for each pair of them."""

from typing import NamedTuple

import numpy as np

from panewise.arrays import Bytes, Ints, Words
from panewise.jit import inner, leaf
from panewise.vectors import ONE, TILE, bit_rows, count_both, filled_words, lowest_bit, popcount, row_words

UNTRACKED = -1
SPARE_BITS = 3

LOW, CARRIED = 127, 128
"""A cell's byte has the low bits of its count, and a bit that is set if the count has more than those."""


class Tables(NamedTuple):
    """Each tracked item has a slot. A free slot has no owner, no bits and no counts."""

    slots: Ints
    """By item."""
    owners: Ints
    """By slot."""
    rows: Words
    """By slot: a ring with a bit for each transaction of the window."""
    pairs: Bytes
    """The lower triangle of a matrix of counts, by slots: a byte for each, so that more of it stays cached.

    TILE more bytes follow the last.
    """
    carries: Ints
    """The rest of each count. Most pairs are rare, and theirs is never read."""
    links: Words
    """By slot: a bit for each slot with which it reaches the index's floor."""


def new_tables(slots: Ints, size: int, words: int) -> Tables:
    """Return tables of so many free slots."""
    cells, owners = size * (size - 1) // 2, np.full(size, UNTRACKED, np.int32)
    pairs, carries = np.zeros(cells + TILE, np.uint8), np.zeros(cells, np.int32)
    return Tables(slots, owners, bit_rows(size, words), pairs, carries, bit_rows(size, row_words(size)))


def first_slots(tables: Tables, size: int) -> Tables:
    """Return a view of the first slots."""
    slots, owners, rows, pairs, carries, links = tables
    cells = size * (size - 1) // 2
    return Tables(slots, owners[:size], rows[:size], pairs[: cells + TILE], carries[:cells], links[:size])


@inner
def cell(a: int, b: int) -> int:
    """Return where the count of two different slots is."""
    high = np.int64(max(a, b))
    return (high * (high - 1) >> 1) + min(a, b)  # type: ignore[return-value]


@inner
def count_at(tables: Tables, at: int) -> int:
    """Return the count in a cell."""
    byte = tables.pairs[at]
    return int(tables.carries[at] + (byte & LOW) if byte & CARRIED else byte)


@inner
def add(tables: Tables, a: int, b: int, change: int, floor: int) -> None:
    """Change the count of two slots, and their link if that crosses the floor."""
    at = cell(a, b)
    before = count_at(tables, at)
    after = before + change
    tables.pairs[at] = after & LOW | CARRIED * (after > LOW)
    if (after ^ before) > LOW:
        tables.carries[at] = after & ~LOW
    if (before < floor) != (after < floor):
        toggle(tables.links, a, b)


@inner
def bit(position: int) -> np.uint64:
    """Return the bit of a position within its word."""
    return ONE << np.uint64(position & 63)


@inner
def toggle(links: Words, a: int, b: int) -> None:
    """Link two slots, or unlink them."""
    links[a, b >> 6] ^= bit(b)
    links[b, a >> 6] ^= bit(a)


@inner
def list_bits(row: Words, out: Ints) -> int:
    """Store the positions of a sparse row's bits, and return their number. `out` has SPARE_BITS more entries."""
    count = 0
    for first in range(0, len(row), 64):
        filled = filled_words(row, first, min(first + 64, len(row)))
        while filled:
            w = first + lowest_bit(filled)
            filled &= filled - ONE
            word = row[w]
            stop = count + popcount(word)
            # Storing more than a word is likely to have spares a mispredicted exit.
            while word:
                for i in range(SPARE_BITS):
                    out[count + i] = 64 * w + lowest_bit(word)
                    word &= word - ONE
                count += SPARE_BITS
            count = stop
    return count


@leaf
def list_holders(rows: Words, slots: Ints, origin: int, joined: Words, out: Ints) -> int:
    """Store where the transactions that hold any of the `slots` are in the window, and return their number."""
    for slot in slots:
        row = rows[slot]
        for w in range(len(joined)):
            joined[w] |= row[w]
    size = list_bits(joined, out)
    for i in range(size):
        out[i] += 64 * len(joined) * (out[i] < origin) - origin
    return size


@leaf
def count_on_rows(tables: Tables, new: Ints, floor: int) -> None:
    """Count the pairs of some `new` slots, which have their bits but no owners yet."""
    for b in range(len(tables.owners)):
        for i in range(len(new) if tables.owners[b] != UNTRACKED else 0):
            add(tables, new[i], b, count_both(tables.rows[new[i]], tables.rows[b]), floor)
    for i in range(len(new)):
        for j in range(i):
            add(tables, new[i], new[j], count_both(tables.rows[new[i]], tables.rows[new[j]]), floor)


@leaf
def clear(tables: Tables, slots: Ints, floor: int) -> None:
    """Take the bits and counts from some slots, which come in rising order."""
    for slot in slots:
        tables.rows[slot][:] = 0
    lower = 0
    for a in range(len(tables.owners)):
        cleared = lower < len(slots) and slots[lower] == a
        for i in range(a if cleared else lower):
            b = i if cleared else slots[i]
            if tables.pairs[cell(a, b)]:
                add(tables, a, b, -count_at(tables, cell(a, b)), floor)
        lower += cleared


@leaf
def link(tables: Tables, floor: int) -> None:
    """Link the pairs that reach `floor`, starting from no links."""
    for a in range(1, len(tables.owners)):
        first = cell(a, 0)
        for b in range(a):
            if tables.pairs[first + b] >= min(floor, CARRIED) and count_at(tables, first + b) >= floor:
                toggle(tables.links, a, b)
