"""The records of the merge topic: many decoded transactions each, with their origins.

A record is a header, the columns of `_Columns` in order, and the names back to back. A column is its values less
the lowest, each in as many bits as the highest needs, in little-endian 64-bit words.
"""

import struct
from typing import NamedTuple

import numpy as np

from panewise.arrays import Longs, Words, starts_of
from panewise.baskets import MAX_ITEM_BYTES, MAX_ITEMS, Baskets
from panewise.errors import ServiceError
from panewise.jit import leaf
from panewise.worker.extent import NO_TIME, OFFSET, PARTITION, TIME
from panewise.worker.vocabulary import Vocabulary

VERSION = 1
GAP, RESTART = 1, 2
"""Flags: input records were lost here, or the window must begin anew here."""

_MAGIC = b"PWB"
_HEADER = struct.Struct("<3sBI4I8q8B")
"""Magic, version and flags; the numbers of partitions, transactions, items and names; each column's lowest and bits."""
_MAX_OFFSET = 1 << 61


class Forwarded(NamedTuple):
    """What one record holds."""

    baskets: Baskets
    origins: Longs
    flags: int = 0


class MalformedError(Exception):
    """A record is no forwarded batch."""


class _Columns(NamedTuple):
    partitions: Longs
    first_offsets: Longs
    sources: Longs
    """By transaction: its index in `partitions`."""
    offsets: Longs
    """By transaction: its distance from that partition's first offset."""
    times: Longs
    lengths: Longs
    items: Longs
    name_lengths: Longs


def pack(batch: Forwarded) -> bytes:
    """Return the record for a batch. Each name is written once, and an item once in a transaction."""
    origins = batch.origins
    vocabulary = Vocabulary()
    pane = vocabulary.take(batch.baskets)
    # A new vocabulary numbers its names from 1 as it meets them.
    names = vocabulary.names(np.arange(1, len(vocabulary) + 1))
    partitions, firsts, sources = np.unique(origins[:, PARTITION], return_index=True, return_inverse=True)
    first_offsets = origins[firsts, OFFSET]
    columns = _Columns(
        partitions,
        first_offsets,
        sources,
        origins[:, OFFSET] - first_offsets[sources],
        np.maximum(origins[:, TIME], NO_TIME),
        np.diff(pane.starts),
        pane.items.astype(np.int64) - 1,
        np.diff(names.starts),
    )
    lowest, widths, words = zip(*map(_packed, columns), strict=True)
    counts = len(partitions), len(origins), len(pane.items), len(vocabulary)
    header = _HEADER.pack(_MAGIC, VERSION, batch.flags, *counts, *lowest, *widths)
    return b"".join([header, *words, names.text[: names.starts[-1]].tobytes()])


def unpack(record: bytes) -> Forwarded:
    """Read a record. Kernels trust their input, so every length and index is checked here."""
    _require(record.startswith(_MAGIC) and len(record) >= _HEADER.size, "it lacks the header")
    _, version, flags, partitions, transactions, items, names, *rest = _HEADER.unpack_from(record)
    if version > VERSION:
        raise ServiceError(f"the merge topic has a batch of version {version}, from a later Panewise: upgrade")
    counts = [partitions] * 2 + [transactions] * 4 + [items, names]
    data = bytearray(record)
    at, values = _HEADER.size, []
    for count, lowest, width in zip(counts, rest[:8], rest[8:], strict=True):
        size = _words(count, width)
        _require(1 <= width <= 64 and at + 8 * size <= len(data), "a column is cut short")
        column = np.empty(count, np.int64)
        _read_bits(np.frombuffer(data, np.uint64, size, at), width, lowest, column)
        values.append(column)
        at += 8 * size
    columns = _Columns(*values)
    text = np.frombuffer(data, np.uint8)[at:]
    bounds, starts = starts_of(columns.name_lengths), starts_of(columns.lengths)
    _require(
        _within(columns.partitions, 0, 2**31 - 1)
        and _within(columns.first_offsets, 0, _MAX_OFFSET)
        and _within(columns.sources, 0, partitions - 1)
        and _within(columns.offsets, 0, _MAX_OFFSET)
        and _within(columns.lengths, 0, MAX_ITEMS)
        and _within(columns.items, 0, names - 1)
        and _within(columns.name_lengths, 1, MAX_ITEM_BYTES),
        "a number is out of range",
    )
    _require(starts[-1] == items and bounds[-1] == len(text), "its lengths do not add up")
    _require(_is_utf8(record[at:]) and not (text[bounds[:-1]] >> 6 == 2).any(), "a name is not UTF-8")
    origins = np.empty((transactions, 3), np.int64)
    origins[:, PARTITION] = columns.partitions[columns.sources]
    origins[:, OFFSET] = columns.first_offsets[columns.sources] + columns.offsets
    origins[:, TIME] = columns.times
    return Forwarded(Baskets(text, bounds[:-1], bounds[1:], columns.items.astype(np.int32), starts), origins, flags)


def signal(flags: int) -> bytes:
    """Return a record that has flags and no transactions."""
    return pack(Forwarded(Baskets.of([]), np.empty((0, 3), np.int64), flags))


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise MalformedError(f"not a batch that Panewise forwarded: {fault}")


def _within(column: Longs, low: int, high: int) -> bool:
    return not len(column) or bool(low <= column.min() and column.max() <= high)


def _is_utf8(text: bytes) -> bool:
    return text.isascii() or text.decode(errors="replace").encode() == text


def _words(count: int, width: int) -> int:
    return (count * width + 63) // 64


def _packed(column: Longs) -> tuple[int, int, bytes]:
    lowest, highest = (int(column.min()), int(column.max())) if len(column) else (0, 0)
    # With no column of zero bits, a short record cannot claim to hold billions of numbers.
    width = max(1, (highest - lowest).bit_length())
    words = np.zeros(_words(len(column), width), np.uint64)
    _write_bits(column, lowest, width, words)
    return lowest, width, words.tobytes()


@leaf
def _write_bits(column: Longs, lowest: int, width: int, words: Words) -> None:
    for i in range(len(column)):
        word, bit = np.uint64(i * width >> 6), i * width & 63
        value = np.uint64(column[i] - lowest)
        words[word] |= value << np.uint64(bit)
        if bit + width > 64:
            words[word + np.uint64(1)] = value >> np.uint64(64 - bit)


@leaf
def _read_bits(words: Words, width: int, lowest: int, column: Longs) -> None:
    mask = ~np.uint64(0) >> np.uint64(64 - width)
    last = len(words) - 1
    for i in range(len(column)):
        word, bit = i * width >> 6, np.uint64(i * width & 63)
        # Two shifts, because one of 64 bits is undefined.
        spill = words[np.uint64(min(word + 1, last))] << np.uint64(1) << (np.uint64(63) - bit)
        column[i] = lowest + np.int64((words[np.uint64(word)] >> bit | spill) & mask)
