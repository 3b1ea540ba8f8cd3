"""Item names and their ids. An id is freed, and used again, once no held transaction has its item."""

import os
from typing import NamedTuple

import numpy as np

from panewise.arrays import Bytes, Ints, Longs, grown, starts_of
from panewise.baskets import MAX_ITEM_BYTES, Baskets
from panewise.chains import link, unlink
from panewise.jit import inner, leaf
from panewise.miners.miner import Pane
from panewise.miners.tally import Tally
from panewise.scanning import copy_span, hash_of, padded, same_bytes
from panewise.vectors import CHUNK, assume_columns

HASH, NEXT, BEGIN, LENGTH, HEAD = range(COLUMNS := 5)
"""Columns of _Table.entries. NEXT chains a bucket or the free list. HEAD orders names by their first 7 bytes.

Id 0 is never given out, and ends each chain.
"""
TOP, FREE, LIVE, TEXT_END, TEXT_LIVE, TRANSACTIONS, SEED = range(7)
"""Entries of _Table.state."""


class Names(NamedTuple):
    """Name `i` is `text[starts[i]:starts[i + 1]]`. The text goes on for CHUNK bytes after the last."""

    text: Bytes
    starts: Longs

    @classmethod
    def of(cls, names: list[bytes]) -> "Names":
        """Lay some byte strings end to end."""
        return cls(padded(b"".join(names)), starts_of(np.fromiter(map(len, names), np.int64, len(names))))


@inner
def put_name(out: Bytes, at: int, names: Names, index: int) -> int:
    """Write one of some names from `at`, and return where it ends. Up to CHUNK bytes after that are overwritten."""
    return copy_span(names.text, names.starts[index], names.starts[index + 1], out, at)


class _Table(NamedTuple):
    state: Longs
    entries: Longs
    buckets: Ints
    uses: Ints
    last_seen: Longs
    """By id: the number of the last transaction that had it."""
    text: Bytes


class Vocabulary:
    """The names of the items that one pipeline holds."""

    def __init__(self) -> None:
        state = np.zeros(7, np.int64)
        state[SEED] = int.from_bytes(os.urandom(7))
        ints, longs = np.zeros(1, np.int32), np.zeros(1, np.int64)
        self._table = _Table(state, np.zeros((1, COLUMNS), np.int64), ints, ints.copy(), longs, np.zeros(8, np.uint8))
        self._last_sorted, self._ranks = np.zeros(0, np.int64), np.zeros(0, np.int32)

    def __len__(self) -> int:
        return int(self._table.state[LIVE])

    def take(self, baskets: Baskets) -> Pane:
        """Return the transactions as ids, each item once in each. The ids are held until they are released."""
        pane = Pane(np.empty(len(baskets.items), np.int32), np.zeros(baskets.size + 1, np.int64))
        ids = np.zeros(len(baskets.begins), np.int32)
        if baskets.ends.max(initial=0) + CHUNK > len(baskets.text):
            baskets = baskets._replace(text=padded(baskets.text.data))
        done = 0
        while (done := _take(self._table, baskets, ids, done, pane)) < baskets.size:
            own = baskets.items[baskets.starts[done] : baskets.starts[done + 1]]
            self._make_room(len(own), int((baskets.ends[own] - baskets.begins[own]).sum()))
        return Pane(pane.items[: pane.starts[-1]], pane.starts)

    def release(self, tally: Tally) -> None:
        """Give up the ids of some transactions that `take` returned."""
        _release(self._table, tally)

    def by_name(self, items: Ints) -> tuple[Longs, Ints]:
        """Return distinct ids by their names' code points, and by id the place of each, valid until the next call.

        This is quick where most were in the last call too.
        """
        self._ranks = grown(self._ranks, len(self._table.uses))
        ids, spare = np.empty((2, len(items) + 1), np.int64)
        _sort_by_name(self._table, items, self._last_sorted, ids, spare, self._ranks)
        self._last_sorted = ids[:-1]
        return self._last_sorted, self._ranks

    def names(self, ids: Longs) -> Names:
        """Return a copy of the names of `ids`."""
        return self._copy(ids, CHUNK)

    def _copy(self, ids: Longs, room: int) -> Names:
        starts = np.empty(len(ids) + 1, np.int64)
        names = Names(np.empty(_measure(self._table.entries, ids, starts) + room, np.uint8), starts)
        _copy_names(self._table, ids, names)
        return names

    def _make_room(self, names: int, size: int) -> None:
        table = self._table
        state = table.state
        if len(self) + names >= len(table.entries):
            entries = grown(table.entries, max(1024, len(self) + names + 1))
            uses, last_seen = np.zeros(len(entries), np.int32), np.zeros(len(entries), np.int64)
            uses[: len(table.uses)] = table.uses
            table = _Table(state, entries, np.zeros(4 * len(entries), np.int32), uses, last_seen, table.text)
            _rehash(table)
        if state[TEXT_END] + size + CHUNK > len(table.text):
            live = np.flatnonzero(table.uses)
            text, starts = self._copy(live, int(state[TEXT_LIVE]) + 2 * size + 64 * MAX_ITEM_BYTES)
            table.entries[live, BEGIN], state[TEXT_END] = starts[:-1], starts[-1]
            table = table._replace(text=text)
        self._table = table


@inner
def _bucket(buckets: Ints, hashed: int) -> int:
    return int((np.uint64(hashed) >> np.uint64(32)) * np.uint64(len(buckets)) >> np.uint64(32))


@inner
def _intern(table: _Table, text: Bytes, begin: int, end: int) -> int:
    state, entries = table.state, table.entries
    hashed: int = np.int64(hash_of(text, begin, end, state[SEED]))  # type: ignore[assignment]
    length = end - begin
    item: int = table.buckets[_bucket(table.buckets, hashed)]
    while item:
        if entries[item, HASH] == hashed and entries[item, LENGTH] == length:
            # The hash of a single word is one to one, so only longer names need comparing.
            own = entries[item, BEGIN]
            if length <= 8 or same_bytes(text, begin, end, table.text, own, own + length):
                return item
        item = entries[item, NEXT]

    item = int(state[FREE])
    if item:
        state[FREE] = entries[item, NEXT]
    else:
        state[TOP] += 1
        item = state[TOP]
    entries[item, HASH], entries[item, BEGIN], entries[item, LENGTH] = hashed, state[TEXT_END], length
    head = 0
    for i in range(min(length, 7)):
        head |= text[begin + i] * (1 << 48 - 8 * i)
    entries[item, HEAD] = head
    state[LIVE] += 1
    state[TEXT_END] = copy_span(text, begin, end, table.text, state[TEXT_END])
    state[TEXT_LIVE] += length
    link(table.buckets, _bucket(table.buckets, hashed), entries, NEXT, item)
    return item


@leaf
def _take(table: _Table, baskets: Baskets, ids: Ints, first: int, out: Pane) -> int:
    """Convert transactions from `first` on. Return the first for which there may be no room, or their number."""
    state, uses, last_seen = table.state, table.uses, table.last_seen
    assume_columns(table.entries, COLUMNS)
    end = out.starts[first]
    for t in range(first, len(baskets.starts) - 1):
        i, stop = baskets.starts[t], baskets.starts[t + 1]
        size = CHUNK + MAX_ITEM_BYTES * (stop - i)
        if state[TEXT_END] + size > len(table.text):
            size = CHUNK
            for name in baskets.items[i:stop]:
                size += baskets.ends[name] - baskets.begins[name]
        if state[LIVE] + stop - i >= len(uses) or state[TEXT_END] + size > len(table.text):
            return t
        state[TRANSACTIONS] = number = state[TRANSACTIONS] + 1
        while i < stop:
            name = baskets.items[i]
            item = ids[name]
            if not item:
                ids[name] = item = _intern(table, baskets.text, baskets.begins[name], baskets.ends[name])
            if last_seen[item] != number:
                last_seen[item], out.items[end] = number, item
                uses[item] += 1
                end += 1
            i += 1
        out.starts[t + 1] = end
    return len(baskets.starts) - 1


@leaf
def _release(table: _Table, tally: Tally) -> None:
    state, entries, uses = table.state, table.entries, table.uses
    for i in range(len(tally.items)):
        item = tally.items[i]
        uses[item] -= tally.counts[i]
        if uses[item]:
            continue
        unlink(table.buckets, _bucket(table.buckets, entries[item, HASH]), entries, NEXT, item)
        entries[item, NEXT], state[FREE] = state[FREE], item
        state[LIVE] -= 1
        state[TEXT_LIVE] -= entries[item, LENGTH]


@leaf
def _rehash(table: _Table) -> None:
    for item in range(len(table.uses)):
        if table.uses[item]:
            link(table.buckets, _bucket(table.buckets, table.entries[item, HASH]), table.entries, NEXT, item)


@leaf
def _measure(entries: Longs, ids: Longs, starts: Longs) -> int:
    starts[0] = end = 0
    for n in range(len(ids)):
        starts[n + 1] = end = end + entries[ids[n], LENGTH]
    return end


@leaf
def _copy_names(table: _Table, ids: Longs, out: Names) -> None:
    for n in range(len(ids)):
        begin = table.entries[ids[n], BEGIN]
        copy_span(table.text, begin, begin + table.entries[ids[n], LENGTH], out.text, out.starts[n])


@inner
def _precedes(table: _Table, a: int, b: int) -> bool:
    """UTF-8 bytes sort as their code points do."""
    entries, text = table.entries, table.text
    if entries[a, HEAD] != entries[b, HEAD]:
        return bool(entries[a, HEAD] < entries[b, HEAD])
    for i in range(min(entries[a, LENGTH], entries[b, LENGTH])):
        if text[entries[a, BEGIN] + i] != text[entries[b, BEGIN] + i]:
            return bool(text[entries[a, BEGIN] + i] < text[entries[b, BEGIN] + i])
    return bool(entries[a, LENGTH] < entries[b, LENGTH])


@leaf
def _sort_by_name(table: _Table, items: Ints, last: Longs, ids: Longs, spare: Longs, ranks: Ints) -> None:
    """Start from the order of the `last` ids, with the new ones after them."""
    for i in range(len(last)):
        ranks[last[i]] = 0
    for i in range(len(items)):
        ranks[items[i]] = 1
    size = 0
    for i in range(len(last)):
        ids[size] = last[i]
        size += ranks[last[i]]
        ranks[last[i]] = 0
    for i in range(len(items)):
        ids[size] = items[i]
        size += ranks[items[i]]
    _merge_sort(table, ids[:size], spare)
    for i in range(size):
        ranks[ids[i]] = i


@inner
def _merge_sort(table: _Table, ids: Longs, spare: Longs) -> None:
    width = 1
    while width < len(ids):
        for middle in range(width, len(ids), 2 * width):
            if _precedes(table, ids[middle - 1], ids[middle]):
                continue
            for i in range(width):
                spare[i] = ids[middle - width + i]
            left, right, stop = 0, middle, min(middle + width, len(ids))
            while left < width:
                to = left + right - width
                if right < stop and _precedes(table, ids[right], spare[left]):
                    ids[to] = ids[right]
                    right += 1
                else:
                    ids[to] = spare[left]
                    left += 1
        width *= 2
