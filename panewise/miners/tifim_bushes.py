"""TIFIM's cache of the window (section 3.1): a bush for each pair of items, with the pair's transactions as children.

A single item has a bush too, whose root holds it twice. Children are kept in one log, in segments: a segment is what
one pane gave one bush, and it points to the bush's segment before it. Expiry drops the log's oldest segments.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from panewise.arrays import Ints, Longs, grown, starts_of
from panewise.chains import link, unlink
from panewise.errors import InputError
from panewise.jit import inner, leaf
from panewise.miners.miner import Pane
from panewise.miners.tally import Tally, count_items, tally_of

MAX_BYTES = 1 << 30
"""The most that a window's bushes may hold."""
CHILD_BYTES, SEGMENT_BYTES, BUSH_BYTES = 4, 12, 28

LOW, HIGH, COVERAGE, NEWEST, CHAIN = range(5)
"""Columns of a bush: its root, its number of children, the address of its newest segment, and its hash chain."""
BUSH, SIZE, OLDER, CHILDREN = range(4)
"""Offsets in a segment."""
USED, FREE, LIVE, LOG_BEGIN, LOG_END, LOG_ORIGIN, FIRST_CHILD = range(7)
"""Slots of `Table.state`. The last two are the address of `log[0]` and the number of the oldest transaction."""
NO_BUSH = 0
WRAP = (1 << 31) - 1
"""Addresses and transaction numbers are stored modulo 2^31, which is more than a window can span."""
_BUSHES_AHEAD = 100_000


class Table(NamedTuple):
    """The bushes, as kernels see them."""

    bushes: Ints
    buckets: Ints
    log: Ints
    state: Longs


class _Arrival(NamedTuple):
    """A pane on its way in. Each of its `turns`, an item, is in the transactions `rows[bounds[i]:bounds[i + 1]]`.

    The items of transaction `t` that have had their turn are `items[starts[t]:ends[t]]`. `tally` is by item id, and
    all zero between turns.
    """

    turns: Ints
    bounds: Longs
    rows: Ints
    starts: Longs
    ends: Longs
    items: Ints
    tally: Ints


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
        self._tally = np.zeros(0, np.int32)

    @property
    def size(self) -> int:
        """The number of bushes."""
        return int(self.table.state[LIVE])

    @property
    def bytes(self) -> int:
        """The memory that counts against `MAX_BYTES`."""
        return _bytes(self.table.state)

    def add(self, pane: Pane) -> Tally:
        """Add a pane and return its tally, or raise `InputError`, after which the bushes are of no further use."""
        lengths = np.diff(pane.starts)
        roots = lengths * (lengths + 1) // 2
        children, widest = int(roots.sum()), int(roots.max(initial=0))
        self._check(children * CHILD_BYTES + widest * SEGMENT_BYTES + max(0, widest - self.size) * BUSH_BYTES)
        self._tally = grown(self._tally, int(pane.items.max(initial=0)) + 1)
        tally = tally_of(pane.items, self._tally)
        arrival = _arrival(pane, tally, self._tally)
        distinct = len(arrival.turns)
        segments = min(children, distinct * (distinct + 1) // 2, MAX_BYTES // SEGMENT_BYTES)
        self._make_log_room(children + (segments + distinct) * CHILDREN)
        state, done = self.table.state, 0
        begin = int(state[LOG_END])
        scratch = np.empty((3, len(pane.items)), np.int32)
        while done < distinct:
            self._make_room(distinct + min(segments, _BUSHES_AHEAD))
            done = _attach(self.table, arrival, done, self.transactions, MAX_BYTES, scratch)
            self._check(0)
        self._panes.append((pane.size, int(state[LOG_END]) - begin))
        self.transactions += pane.size
        return tally

    def expire(self) -> None:
        """Drop the oldest pane's children, and the bushes that are left with none."""
        transactions, length = self._panes.popleft()
        _detach(self.table, length)
        self.transactions -= transactions
        self.table.state[FIRST_CHILD] += transactions

    def _check(self, more_bytes: int) -> None:
        if self.bytes + more_bytes > MAX_BYTES:
            raise past_the_bound()

    def _make_room(self, more: int) -> None:
        old = self.table.bushes
        if self.size + more < len(old):
            return
        rows = max(self.size + more + 1, min(2 * len(old), MAX_BYTES // BUSH_BYTES))
        bushes = np.empty((rows, CHAIN + 1), np.int32)
        bushes[: len(old)] = old
        self.table = self.table._replace(bushes=bushes, buckets=np.zeros(1 << rows.bit_length(), np.int32))
        _rehash(self.table)

    def _make_log_room(self, more: int) -> None:
        state = self.table.state
        if state[LOG_END] + more <= len(self.table.log):
            return
        live = self.table.log[state[LOG_BEGIN] : state[LOG_END]]
        log = np.empty(len(live) + len(live) // 2 + more, np.int32)
        log[: len(live)] = live
        state[LOG_ORIGIN] += state[LOG_BEGIN]
        state[LOG_BEGIN], state[LOG_END] = 0, len(live)
        self.table = self.table._replace(log=log)


def _arrival(pane: Pane, counted: Tally, tally: Ints) -> _Arrival:
    rows, order = np.empty_like(pane.items), counted.items.argsort()
    turns, bounds = counted.items[order], starts_of(counted.counts[order])
    tally[turns] = bounds[:-1]
    _list_rows(pane, tally, rows)
    tally[turns] = 0
    return _Arrival(turns, bounds, rows, pane.starts, pane.starts.copy(), np.empty_like(pane.items), tally)


@leaf
def _list_rows(pane: Pane, places: Ints, rows: Ints) -> None:
    for row in range(len(pane.starts) - 1):
        for item in pane.items[pane.starts[row] : pane.starts[row + 1]]:
            rows[places[item]] = row
            places[item] += 1


@leaf
def _bytes(state: Longs) -> int:
    return int(state[LIVE] * BUSH_BYTES + (state[LOG_END] - state[LOG_BEGIN]) * CHILD_BYTES)


@inner
def _bucket(buckets: Ints, low: int, high: int) -> int:
    # Adding `low` unscrambled keeps the bushes of one turn in neighbouring buckets.
    return ((high * 0x9E3779B97F4A7 >> 20) + low) & (len(buckets) - 1)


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
    link(buckets, _bucket(buckets, bushes[bush, LOW], bushes[bush, HIGH]), bushes, CHAIN, bush)


@leaf
def _rehash(table: Table) -> None:
    for bush in range(1, table.state[USED]):
        if table.bushes[bush, COVERAGE]:
            _chain(table.bushes, table.buckets, bush)


@inner
def _open_segment(table: Table, low: int, high: int, size: int) -> int:
    """Give a bush, which is formed if need be, a segment for `size` more children. Return where they go in the log."""
    bushes, buckets, log, state = table
    bush = find(bushes, buckets, low, high)
    if bush == NO_BUSH:
        if state[FREE]:
            bush, state[FREE] = state[FREE], bushes[state[FREE], CHAIN]
        else:
            bush, state[USED] = state[USED], state[USED] + 1
        state[LIVE] += 1
        bushes[bush, LOW], bushes[bush, HIGH], bushes[bush, COVERAGE] = low, high, 0
        _chain(bushes, buckets, bush)
    segment = state[LOG_END]
    log[segment + BUSH], log[segment + SIZE], log[segment + OLDER] = bush, size, bushes[bush, NEWEST]
    bushes[bush, NEWEST] = (state[LOG_ORIGIN] + segment) & WRAP
    bushes[bush, COVERAGE] += size
    state[LOG_END] += CHILDREN + size
    return int(segment + CHILDREN)


@leaf
def _attach(table: Table, arrival: _Arrival, done: int, position: int, max_bytes: int, scratch: Ints) -> int:
    """Give each item its turn, while there is room, and return how many are done.

    A turn pairs the item with itself and with those before it, so that each bush is looked up once a pane.
    """
    turns, bounds, rows, starts, ends, items, tally = arrival
    log, state, partners, children, distinct = table.log, table.state, scratch[0], scratch[1], scratch[2]
    first_child = state[FIRST_CHILD] + position
    while done < len(turns) and state[LIVE] + len(turns) < len(table.bushes) and _bytes(state) <= max_bytes:
        item, pairs = turns[done], 0
        for row in rows[bounds[done] : bounds[done + 1]]:
            items[ends[row]] = item
            ends[row] += 1
            for partner in items[starts[row] : ends[row]]:
                partners[pairs], children[pairs] = partner, (first_child + row) & WRAP
                pairs += 1
        met = distinct[: count_items(partners[:pairs], tally, distinct)]
        for partner in met:
            tally[partner] = _open_segment(table, partner, item, tally[partner])
        for pair in range(pairs):
            partner = partners[pair]
            log[tally[partner]] = children[pair]
            tally[partner] += 1
        for partner in met:
            tally[partner] = 0
        done += 1
    return done


@leaf
def _detach(table: Table, length: int) -> None:
    bushes, buckets, log, state = table
    segment = state[LOG_BEGIN]
    state[LOG_BEGIN] += length
    while segment < state[LOG_BEGIN]:
        bush, size = log[segment + BUSH], log[segment + SIZE]
        segment += CHILDREN + size
        bushes[bush, COVERAGE] -= size
        if bushes[bush, COVERAGE]:
            continue
        unlink(buckets, _bucket(buckets, bushes[bush, LOW], bushes[bush, HIGH]), bushes, CHAIN, bush)
        bushes[bush, CHAIN], state[FREE] = state[FREE], bush
        state[LIVE] -= 1
