"""The frequent bushes, sorted into a class for each item, and their children as bit rows.

Uniting any two bushes, as section 3.6 does, forms each itemset many times over. Uniting only the bushes of the class
of an itemset's rarest item forms it once. Their children are all children of that item's own bush, so a bit row needs
only a bit for each of those.
"""

from typing import NamedTuple

import numpy as np

from panewise.arrays import Ints, Longs, Words
from panewise.jit import inner, leaf
from panewise.miners.tifim_bushes import (
    COVERAGE,
    HIGH,
    LOW,
    MAX_BYTES,
    USED,
    Bushes,
    Table,
    find,
    past_the_bound,
    read_children,
)
from panewise.vectors import BLOCK, ONE, bit_rows

WITNESS, OWN, LATER = range(3)
"""What a bush's other item is to a class: in none of its itemsets, in all of them, or in some.

A witness is a rarer item. It can only show that an itemset is not closed or not maximal.
"""
_ROW_BITS = 64 * BLOCK


class Classes(NamedTuple):
    """Class `c` is entries `starts[c]` up to `starts[c + 1]`: bushes that hold `items[c]`, by role and then coverage.

    The most frequent item's class comes first. `numbers[item]` is a frequent item's place in that order, and
    `counts[item]` its coverage.
    """

    items: Ints
    counts: Ints
    numbers: Longs
    starts: Longs
    bushes: Longs
    partners: Ints
    roles: Longs


class Rows(NamedTuple):
    """Room for the bit rows of one class, end to end: one for each bush, and as many again and two for unions."""

    words: Words
    children: Ints
    positions: Ints


def classify(bushes: Bushes, counts: Ints, min_count: int, required: Ints, witnesses: bool) -> Classes:
    """Sort the frequent bushes into classes. With `required` items there is one class, the rarest one's."""
    frequent = np.flatnonzero(counts >= min_count)
    numbers = np.empty(len(counts), np.int64)
    numbers[frequent[np.argsort(-counts[frequent])]] = np.arange(len(frequent))
    table = bushes.table.bushes[: bushes.table.state[USED]]
    chosen = np.flatnonzero(table[:, COVERAGE] >= min_count)
    low, high = table[chosen, LOW], table[chosen, HIGH]
    items = np.where(numbers[low] > numbers[high], low, high)
    roles = np.where(low == high, OWN, LATER)
    if len(required):
        rarest = required[np.argmax(numbers[required])]
        chosen = chosen[(low == rarest) | (high == rarest)]
        items = np.full(len(chosen), rarest)
        roles = np.where(np.isin(table[chosen, LOW], required) & np.isin(table[chosen, HIGH], required), OWN, LATER)
        if np.count_nonzero(roles == OWN) < len(required):
            chosen, items, roles = chosen[:0], items[:0], roles[:0]
    elif witnesses:
        pairs = np.flatnonzero(low != high)
        chosen, items = np.append(chosen, chosen[pairs]), np.append(items, (low ^ high ^ items)[pairs])
        roles = np.append(roles, np.full(len(pairs), WITNESS))
    order = np.argsort(numbers[items] << 33 | roles << 31 | table[chosen, COVERAGE])
    chosen, items = chosen[order], items[order]
    starts = np.flatnonzero(np.diff(items, prepend=-1, append=-1))
    partners = table[chosen, LOW] ^ table[chosen, HIGH] ^ items
    return Classes(items[starts[:-1]], counts, numbers, starts, chosen, partners, roles[order])


def room_for(classes: Classes, transactions: int) -> Rows:
    """Return room for the largest class, or raise `InputError` if that is past the bound."""
    words = _most_words(classes)
    if words * np.dtype(np.uint64).itemsize > MAX_BYTES:
        raise past_the_bound()
    return Rows(bit_rows(1, words, np.empty)[0], np.empty(transactions, np.int32), np.empty(transactions, np.int32))


@inner
def shape_of(classes: Classes, number: int) -> tuple[int, int]:
    """Return how many bit rows a class needs, and how many words each has."""
    size = classes.starts[number + 1] - classes.starts[number]
    return 2 * size + 2, (classes.counts[classes.items[number]] // _ROW_BITS + 1) * BLOCK


@leaf
def _most_words(classes: Classes) -> int:
    most = 0
    for number in range(len(classes.items)):
        height, words = shape_of(classes, number)
        most = max(most, height * words)
    return most


@inner
def project(table: Table, classes: Classes, number: int, rows: Rows, bits: Words) -> None:
    """Write the children of a class's bushes as the first rows of `bits`."""
    _, children, positions = rows
    item = classes.items[number]
    for position in range(read_children(table, find(table.bushes, table.buckets, item, item), children)):
        positions[children[position]] = position
    for index, bush in enumerate(classes.bushes[classes.starts[number] : classes.starts[number + 1]]):
        row = bits[index]
        for word in range(len(row)):
            row[word] = 0
        for child in children[: read_children(table, bush, children)]:
            row[positions[child] >> 6] |= ONE << np.uint64(positions[child] & 63)
