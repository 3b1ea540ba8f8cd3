"""What differs between two tables of counts, as the keys and values of change records."""

import os
from io import BytesIO
from typing import NamedTuple

import numpy as np
import orjson

from panewise.arrays import Bytes, Flags, Longs, starts_of
from panewise.jit import inner, leaf
from panewise.scanning import STRIDE, copy_span, hash_of, padded, same_bytes
from panewise.worker.encode import Result
from panewise.worker.vocabulary import Names, put_name

_PREFIX, _HEAD, _COUNT, _PREVIOUS, _NULL, _CLOSING = range(6)
_POWERS = 10 ** np.arange(19)
_SEED = int.from_bytes(os.urandom(7))


class Table(NamedTuple):
    """Row `r` is the end of its key, as `["milk","tea"]}`, from `starts[r]`, and then its count from `middles[r]`.

    The text goes on for STRIDE bytes after the last row.
    """

    text: Bytes
    starts: Longs
    middles: Longs

    @classmethod
    def of(cls, counts: dict[bytes, bytes]) -> "Table":
        """Lay out the ends of some keys, and their counts as text."""
        text = padded(b"".join(key + count for key, count in counts.items()))
        keys, digits = (np.fromiter(map(len, texts), np.int64, len(counts)) for texts in (counts, counts.values()))
        starts = starts_of(keys + digits)
        return cls(text, starts, starts[:-1] + keys)

    @classmethod
    def listing(cls, result: Result) -> "Table":
        """Lay out a result's itemsets."""
        text, starts = result.lines(list(map(orjson.dumps, result.names)), b"[", b",", b"]}", b"")
        return cls(padded(text.data), starts, starts[1:] - _POWERS.searchsorted(result.itemsets.counts, "right"))


def differences(before: Table, now: Table, prefix: bytes, head: bytes) -> tuple[list[bytes], list[bytes | None]]:
    """Return keys and values: the rows that are new or have another count, then a tombstone for each that has left.

    Each key begins with `prefix`, and each value with `head`.
    """
    old, new = len(before.middles), len(now.middles)
    frame = Names.of([prefix, head, b',"count":', b',"previous_count":', b"null", b"}"])
    room = new * frame.starts[-1] + old * len(prefix) + 2 * len(now.text) + len(before.text)
    text = np.empty(room + STRIDE, np.uint8)
    slots, sizes = np.full(2 << old.bit_length(), -1), np.empty(2 * new + old, np.int64)
    changed, gone, size = _compare(before, now, frame, _SEED, slots, np.zeros(old, np.bool_), text, sizes)
    pieces = list(map(BytesIO(text[:size].data).read, sizes[: 2 * changed + gone].tolist()))
    return pieces[: 2 * changed : 2] + pieces[2 * changed :], [*pieces[1 : 2 * changed : 2], *[None] * gone]


@inner
def _slot(table: Table, slots: Longs, seed: int, keys: Table, row: int) -> int:
    """Return the slot that holds the row of `table` with the key of a row of `keys`, or else the empty one for it."""
    text, starts, middles = table
    begin, end = keys.starts[row], keys.middles[row]
    slot = int(np.int64(hash_of(keys.text, begin, end, seed) >> np.uint64(32))) & len(slots) - 1
    while slots[slot] >= 0 and not same_bytes(keys.text, begin, end, text, starts[slots[slot]], middles[slots[slot]]):
        slot = slot + 1 & len(slots) - 1
    return slot


@leaf
def _compare(
    before: Table, now: Table, frame: Names, seed: int, slots: Longs, stays: Flags, out: Bytes, sizes: Longs
) -> tuple[int, int, int]:
    """Write each change's key and value, then each tombstone's key. Return the numbers of both, and of bytes."""
    for old in range(len(stays)):
        slots[_slot(before, slots, seed, before, old)] = old
    changed = gone = at = 0
    for row in range(len(now.middles)):
        key, count, stop = now.starts[row], now.middles[row], now.starts[row + 1]
        old = slots[_slot(before, slots, seed, now, row)]
        previous, first, last = frame.text, frame.starts[_NULL], frame.starts[_NULL + 1]
        if old >= 0:
            stays[old] = True
            previous, first, last = before.text, before.middles[old], before.starts[old + 1]
        if not same_bytes(now.text, count, stop, previous, first, last):
            middle = copy_span(now.text, key, count, out, put_name(out, at, frame, _PREFIX))
            end = copy_span(now.text, key, max(key, count - 1), out, put_name(out, middle, frame, _HEAD))
            end = copy_span(now.text, count, stop, out, put_name(out, end, frame, _COUNT))
            end = copy_span(previous, first, last, out, put_name(out, end, frame, _PREVIOUS))
            end = put_name(out, end, frame, _CLOSING)
            sizes[2 * changed], sizes[2 * changed + 1] = middle - at, end - middle
            changed, at = changed + 1, end
    for old in range(len(stays)):
        if not stays[old]:
            at, begin = put_name(out, at, frame, _PREFIX), at
            at = copy_span(before.text, before.starts[old], before.middles[old], out, at)
            sizes[2 * changed + gone] = at - begin
            gone += 1
    return changed, gone, at
