"""TIFIM's cache of the window (section 3.1): a bush for each pair of items, with the pair's transactions as children.

A single item has a bush too, whose root holds it twice. Children are kept in one log, in segments: a segment is what
one pane gave one bush, and it points to the bush's segment before it. Expiry drops the log's oldest segments.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from panewise.arrays import Ints, Longs
from panewise.errors import InputError
from panewise.jit import inner, leaf
from panewise.miners.miner import Pane

MAX_BYTES = 1 << 30
"""The most that a window's bushes may hold."""
CHILD_BYTES, SEGMENT_BYTES, BUSH_BYTES = 4, 12, 28

LOW, HIGH, COVERAGE, NEWEST, ARRIVING, CHAIN = range(6)
"""Columns of a bush: its root, its number of children, its newest segment, children on their way, its hash chain."""
BUSH, SIZE, OLDER, CHILDREN = range(4)
"""Offsets in a segment."""
USED, FREE, LIVE, SEGMENTS, LOG_ORIGIN, FIRST_CHILD = range(6)
"""Slots of `Table.state`. The last two are the address of `log[0]` and the number of the oldest transaction."""
NO_BUSH = 0
WRAP = (1 << 31) - 1
"""Addresses and transaction numbers are stored modulo 2^31, which is more than a window can span."""


class Table(NamedTuple):
    """The bushes, as kernels see them."""

    bushes: Ints
    buckets: Ints
    log: Ints
    state: Longs


def past_the_bound() -> InputError:
    """Return the error for a window that TIFIM cannot hold."""
    return InputError(
        f"TIFIM needs more than its {MAX_BYTES >> 20:,} MiB for this window, as it stores every pair of items in every "
        "transaction: use --miner cofi2, or a smaller --pane-size or --window-panes"
    )


class Bushes:
    """The bushes of a window's panes."""

    def __init__(self) -> None:
        state = np.zeros(FIRST_CHILD + 1, np.int64)
        state[USED] = 1
        self.table = Table(np.zeros((1, CHAIN + 1), np.int32), np.zeros(1, np.int32), np.empty(0, np.int32), state)
        self.transactions = 0
        self._panes: deque[tuple[int, int]] = deque()
        self._begin = self._end = 0

    @property
    def size(self) -> int:
        """The number of bushes."""
        return int(self.table.state[LIVE])

    @property
    def bytes(self) -> int:
        """The memory that counts against `MAX_BYTES`."""
        return self.size * BUSH_BYTES + (self._end - self._begin) * CHILD_BYTES

    def add(self, pane: Pane) -> None:
        """Add a pane, or raise `InputError`, after which the bushes are of no further use."""
        lengths = np.diff(pane.starts)
        roots = lengths * (lengths + 1) // 2
        children, widest = int(roots.sum()), int(roots.max(initial=0))
        self._check(children, widest, max(0, widest - self.size))
        targets = np.empty(children, np.int32)
        self.table.state[SEGMENTS] = row = done = 0
        while row < len(lengths):
            self._make_room(widest)
            row, done = _find_bushes(self.table, pane, row, targets, done)
            self._check(children, int(self.table.state[SEGMENTS]), 0)
        length = children + int(self.table.state[SEGMENTS]) * CHILDREN
        self._make_log_room(length)
        _attach(self.table, targets, roots, self.transactions, self._end)
        self._panes.append((len(lengths), length))
        self._end += length
        self.transactions += len(lengths)

    def expire(self) -> None:
        """Drop the oldest pane's children, and the bushes that are left with none."""
        transactions, length = self._panes.popleft()
        _detach(self.table, self._begin, self._begin + length)
        self._begin += length
        self.transactions -= transactions
        self.table.state[FIRST_CHILD] += transactions

    def _check(self, children: int, segments: int, bushes: int) -> None:
        if self.bytes + children * CHILD_BYTES + segments * SEGMENT_BYTES + bushes * BUSH_BYTES > MAX_BYTES:
            raise past_the_bound()

    def _make_room(self, more: int) -> None:
        old = self.table.bushes
        if self.size + more < len(old):
            return
        rows = max(self.size + more + 1, min(4 * len(old), MAX_BYTES // BUSH_BYTES))
        bushes = np.zeros((rows, CHAIN + 1), np.int32)
        bushes[: len(old)] = old
        self.table = self.table._replace(bushes=bushes, buckets=np.zeros(rows, np.int32))
        _rehash(self.table)

    def _make_log_room(self, more: int) -> None:
        if self._end + more <= len(self.table.log):
            return
        live = self.table.log[self._begin : self._end]
        log = np.empty(len(live) + len(live) // 2 + more, np.int32)
        log[: len(live)] = live
        self.table.state[LOG_ORIGIN] += self._begin
        self.table, self._begin, self._end = self.table._replace(log=log), 0, len(live)


@inner
def _bucket(buckets: Ints, low: int, high: int) -> int:
    mixed = (np.uint64(low) << np.uint64(32) | np.uint64(high)) * np.uint64(0x9E3779B97F4A7C15)
    return int(np.int64((mixed >> np.uint64(32)) * np.uint64(len(buckets)) >> np.uint64(32)))


@inner
def find(bushes: Ints, buckets: Ints, first: int, second: int) -> int:
    """Return the bush whose root is the two items, or `NO_BUSH`."""
    low, high = min(first, second), max(first, second)
    bush = buckets[_bucket(buckets, low, high)]
    while bush != NO_BUSH and (bushes[bush, LOW] != low or bushes[bush, HIGH] != high):
        bush = bushes[bush, CHAIN]
    return int(bush)


@inner
def read_children(table: Table, bush: int, children: Ints) -> int:
    """Put a bush's children at the front of `children`, as positions in the window. Return how many there are."""
    log, state = table.log, table.state
    left, address = table.bushes[bush, COVERAGE], table.bushes[bush, NEWEST]
    coverage, first = left, state[FIRST_CHILD]
    while left:
        segment = log[(address - state[LOG_ORIGIN]) & WRAP :]
        left -= segment[SIZE]
        source, target = segment[CHILDREN:], children[left:]
        for index in range(segment[SIZE]):
            target[index] = (source[index] - first) & WRAP
        address = segment[OLDER]
    return int(coverage)


@inner
def _chain(bushes: Ints, buckets: Ints, bush: int) -> None:
    bucket = _bucket(buckets, bushes[bush, LOW], bushes[bush, HIGH])
    bushes[bush, CHAIN] = buckets[bucket]
    buckets[bucket] = bush


@leaf
def _rehash(table: Table) -> None:
    for bush in range(1, table.state[USED]):
        if table.bushes[bush, COVERAGE] or table.bushes[bush, ARRIVING]:
            _chain(table.bushes, table.buckets, bush)


@leaf
def _find_bushes(table: Table, pane: Pane, begin: int, targets: Ints, done: int) -> tuple[int, int]:
    """List the bush of every pair from transaction `begin` on, forming new ones for as long as there is room."""
    (bushes, buckets, _, state), (items, starts) = table, pane
    for row in range(begin, len(starts) - 1):
        basket = items[starts[row] : starts[row + 1]]
        if state[LIVE] + len(basket) * (len(basket) + 1) // 2 >= len(bushes):
            return row, done
        for index, first in enumerate(basket):
            for second in basket[index:]:
                bush = find(bushes, buckets, first, second)
                if bush == NO_BUSH:
                    bush = state[FREE] or state[USED]
                    state[USED] += bush == state[USED]
                    state[FREE] = bushes[bush, CHAIN]
                    state[LIVE] += 1
                    bushes[bush, LOW], bushes[bush, HIGH] = min(first, second), max(first, second)
                    _chain(bushes, buckets, bush)
                state[SEGMENTS] += bushes[bush, ARRIVING] == 0
                bushes[bush, ARRIVING] += 1
                targets[done] = bush
                done += 1
    return len(starts) - 1, done


@leaf
def _attach(table: Table, targets: Ints, roots: Longs, position: int, end: int) -> None:
    """Write one pane's segments at `log[end:]`. Its transaction `t` is a child of the next `roots[t]` targets."""
    bushes, _, log, state = table
    origin, done = state[LOG_ORIGIN], 0
    for row in range(len(roots)):
        child = (state[FIRST_CHILD] + position + row) & WRAP
        for bush in targets[done : done + roots[row]]:
            arriving = bushes[bush, ARRIVING]
            if arriving:
                log[end + BUSH], log[end + SIZE], log[end + OLDER] = bush, 0, bushes[bush, NEWEST]
                bushes[bush, NEWEST], bushes[bush, ARRIVING] = (origin + end) & WRAP, 0
                bushes[bush, COVERAGE] += arriving
                end += CHILDREN + arriving
            segment = (bushes[bush, NEWEST] - origin) & WRAP
            log[segment + CHILDREN + log[segment + SIZE]] = child
            log[segment + SIZE] += 1
        done += roots[row]


@leaf
def _detach(table: Table, segment: int, end: int) -> None:
    bushes, buckets, log, state = table
    while segment < end:
        bush, size = log[segment + BUSH], log[segment + SIZE]
        segment += CHILDREN + size
        bushes[bush, COVERAGE] -= size
        if bushes[bush, COVERAGE]:
            continue
        bucket = _bucket(buckets, bushes[bush, LOW], bushes[bush, HIGH])
        before = buckets[bucket]
        if before == bush:
            buckets[bucket] = bushes[bush, CHAIN]
        else:
            while bushes[before, CHAIN] != bush:
                before = bushes[before, CHAIN]
            bushes[before, CHAIN] = bushes[bush, CHAIN]
        bushes[bush, CHAIN], state[FREE] = state[FREE], bush
        state[LIVE] -= 1
