"""What differs between two tables of counts, as the keys and values of change records."""

import os
from io import BytesIO
from typing import NamedTuple

import numpy as np
import orjson

from panewise.arrays import Bytes, Flags, Longs, starts_of
from panewise.jit import inner, leaf
from panewise.worker.encode import Result

_Frame = tuple[Bytes, ...]
_POWERS = 10 ** np.arange(19)
_SEED = np.uint64(int.from_bytes(os.urandom(8)))


class Table(NamedTuple):
    """Row `r` is the end of its key, as `["milk","tea"]}`, from `starts[r]`, and then its count from `middles[r]`."""

    text: Bytes
    starts: Longs
    middles: Longs

    @classmethod
    def of(cls, counts: dict[bytes, bytes]) -> "Table":
        """Lay out the ends of some keys, and their counts as text."""
        text = bytearray().join(key + count for key, count in counts.items())
        keys, digits = (np.fromiter(map(len, texts), np.int64, len(counts)) for texts in (counts, counts.values()))
        starts = starts_of(keys + digits)
        return cls(np.frombuffer(text, np.uint8), starts, starts[:-1] + keys)

    @classmethod
    def listing(cls, result: Result) -> "Table":
        """Lay out a result's itemsets."""
        text, starts = result.lines(list(map(orjson.dumps, result.names)), b"[", b",", b"]}", b"")
        return cls(text, starts, starts[1:] - _POWERS.searchsorted(result.itemsets.counts, "right"))


def differences(before: Table, now: Table, prefix: bytes, head: bytes) -> tuple[list[bytes], list[bytes | None]]:
    """Return keys and values: the rows that are new or have another count, then a tombstone for each that has left.

    Each key begins with `prefix`, and each value with `head`.
    """
    old, new = len(before.middles), len(now.middles)
    words = prefix, head, b',"count":', b',"previous_count":', b"null", b"}"
    frame = tuple(np.frombuffer(bytearray(word), np.uint8) for word in words)
    text = np.empty(new * sum(map(len, words)) + old * len(prefix) + 2 * len(now.text) + len(before.text), np.uint8)
    slots, sizes = np.full(2 << old.bit_length(), -1), np.empty(2 * new + old, np.int64)
    changed, gone, size = _compare(before, now, frame, _SEED, slots, np.zeros(old, np.bool_), text, sizes)
    pieces = list(map(BytesIO(text[:size].data).read, sizes[: 2 * changed + gone].tolist()))
    return pieces[: 2 * changed : 2] + pieces[2 * changed :], [*pieces[1 : 2 * changed : 2], *[None] * gone]


@inner
def _same(one: Bytes, other: Bytes) -> bool:
    at = 0
    while at < len(one) == len(other) and one[at] == other[at]:
        at += 1
    return at == len(one) == len(other)


@inner
def _slot(table: Table, slots: Longs, seed: np.uint64, key: Bytes) -> int:
    """Return the slot that holds the row of `table` with this key, or else the empty one where it belongs."""
    mixed = seed
    for i in range(len(key)):
        mixed = (mixed ^ mixed >> np.uint64(29) ^ np.uint64(key[i])) * np.uint64(0x9E3779B97F4A7C15)
    slot = int(np.int64(mixed >> np.uint64(32))) & len(slots) - 1
    text, starts, middles = table
    while slots[slot] >= 0 and not _same(text[starts[slots[slot]] : middles[slots[slot]]], key):
        slot = slot + 1 & len(slots) - 1
    return slot


@inner
def _put(out: Bytes, at: int, text: Bytes) -> int:
    for i in range(len(text)):
        out[at + i] = text[i]
    return at + len(text)


@leaf
def _compare(
    before: Table, now: Table, frame: _Frame, seed: np.uint64, slots: Longs, stays: Flags, out: Bytes, sizes: Longs
) -> tuple[int, int, int]:
    """Write each change's key and value, then each tombstone's key. Return the numbers of both, and of bytes."""
    prefix, head, count_field, previous_field, null, closing = frame
    for old in range(len(stays)):
        slots[_slot(before, slots, seed, before.text[before.starts[old] : before.middles[old]])] = old
    changed = gone = at = 0
    for row in range(len(now.middles)):
        key, count = now.text[now.starts[row] : now.middles[row]], now.text[now.middles[row] : now.starts[row + 1]]
        old, previous = slots[_slot(before, slots, seed, key)], null
        if old >= 0:
            stays[old], previous = True, before.text[before.middles[old] : before.starts[old + 1]]
        if not _same(count, previous):
            middle = end = _put(out, _put(out, at, prefix), key)
            for text in head, key[:-1], count_field, count, previous_field, previous, closing:
                end = _put(out, end, text)
            sizes[2 * changed], sizes[2 * changed + 1] = middle - at, end - middle
            changed, at = changed + 1, end
    for old in range(len(stays)):
        if not stays[old]:
            end = _put(out, _put(out, at, prefix), before.text[before.starts[old] : before.middles[old]])
            sizes[2 * changed + gone] = end - at
            gone, at = gone + 1, end
    return changed, gone, at
