"""Itemsets and rules as text, assembled in kernels from names that were escaped once."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import orjson

from panewise.arrays import Bytes, Floats, Ints, Longs
from panewise.jit import inner, leaf
from panewise.miners.itemsets import (
    AHEAD,
    HEAD,
    LENGTH,
    LENGTH_BITS,
    SUPPORT,
    Itemsets,
    Listed,
    Packed,
    Picked,
)
from panewise.miners.rules import Rules
from panewise.scanning import copy_span, padded
from panewise.vectors import CHUNK, lowest_bit, prefetch
from panewise.worker.vocabulary import Names, put_name

_COMMA, _ZERO = b",0"
_DIGITS, _FLOAT_BYTES = 10, 25
_OPENING, _MIDDLE, _CLOSING, _CONSEQUENT, _LIFT, _RULE_END = range(6)

_JSON_ITEMSET = Names.of([b'{"items":[', b'],"count":', b"},"])
_JSON_RULE = Names.of([b'{"antecedent":[', b'],"count":', b',"confidence":', b'],"consequent":[', b'"lift":', b"},"])
_ESCAPED = Names.of([orjson.dumps(chr(byte))[1:-1] if byte < 128 else bytes([byte]) for byte in range(256)])
_QUOTE = ord('"')


class Lines(NamedTuple):
    """Line `i` is `text[starts[i]:starts[i + 1]]`, and the text ends with the last."""

    text: Bytes
    starts: Longs


class Page(NamedTuple):
    """Lines `first` up to `stop` go into `text` from `at`, as long as they end by `limit`.

    The line that does not fit is written too, so the text needs room for it.
    """

    text: Bytes
    at: int
    limit: int
    first: int
    stop: int


class Section(NamedTuple):
    """So many lines, yet to be written. `write` returns where its text ends, and the first line that it left."""

    lines: int
    most_bytes: int
    """All the lines take no more than this."""
    margin: int
    """What is written past the limit of a page takes no more than this."""
    write: Callable[[Page], tuple[int, int]]


def json_names(names: Names) -> Names:
    """Return each name as a JSON string with a comma after it."""
    count = len(names.starts) - 1
    quoted = Names(np.empty(6 * names.starts[-1] + 3 * count + CHUNK, np.uint8), np.zeros(count + 1, np.int64))
    _quote(names, _ESCAPED, quoted)
    return quoted


def json_itemsets(listed: Listed, names: Names) -> Section:
    """Return each itemset as a JSON object with a comma after it. `names` comes from `json_names`."""
    if isinstance(listed, Picked):
        write = partial(_write_records, listed, names, _JSON_ITEMSET, _tail(_JSON_ITEMSET))
        return _section(len(listed.order), len(listed.pool) - HEAD * len(listed.order), names, _JSON_ITEMSET, 0, write)
    # Each byte of a key is written as one phrase, which has all the names that the byte holds.
    width = -(-listed.named // 8)
    phrases = Names(np.empty(128 * names.starts[-1] + CHUNK, np.uint8), np.zeros(256 * width + 1, np.int64))
    _phrase(names, phrases)
    write = partial(_write_keys, listed, phrases, _JSON_ITEMSET, _tail(_JSON_ITEMSET))
    return _section(len(listed.keys), listed.occurrences, names, _JSON_ITEMSET, 0, write)


def json_rules(rules: Rules, itemsets: Itemsets, names: Names) -> Section:
    """Return each rule likewise."""
    write = partial(
        _write_rules, rules, itemsets, names, _JSON_RULE, _numbers(rules.confidences), _numbers(rules.lifts)
    )
    occurrences = len(rules.itemsets) * int(np.diff(itemsets.starts).max(initial=0))
    return _section(len(rules.itemsets), occurrences, names, _JSON_RULE, 2 * _FLOAT_BYTES, write)


def itemset_lines(itemsets: Itemsets, names: Names, frame: Names = _JSON_ITEMSET, separator: int = 1) -> Lines:
    """Write each itemset between the first two strings of `frame`, then its count and the third.

    Each name ends with a separator of so many bytes, which is left off the last.
    """
    rows = len(itemsets.counts)
    size = int(np.diff(names.starts).take(itemsets.items).sum() + rows * (frame.starts[-1] + _DIGITS))
    text, starts = np.empty(size + CHUNK, np.uint8), np.zeros(rows + 1, np.int64)
    _write_runs(itemsets, names, frame, separator, _tail(frame), Lines(text, starts))
    return Lines(text[: starts[-1]], starts)


def _section(
    lines: int, occurrences: int, names: Names, frame: Names, more: int, write: Callable[[Page], tuple[int, int]]
) -> Section:
    around = len(frame.text) - CHUNK + _DIGITS + more
    return Section(
        lines, lines * around + occurrences * _longest(names.starts), around + int(names.starts[-1]) + CHUNK, write
    )


def _tail(frame: Names) -> Bytes:
    """Return room for what follows the items of a line."""
    return np.empty(len(frame.text) + _DIGITS, np.uint8)


def _numbers(values: Floats) -> Names:
    """Return the values as JSON numbers, each with a comma after it."""
    listed = memoryview(orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY))
    text = padded(b"".join((listed[1:-1], b",")))
    return Names(text, np.concatenate(([0], (text == _COMMA).nonzero()[0] + 1)))


@inner
def _put_count(out: Bytes, at: int, count: int) -> int:
    end, rest = at + 1, count
    while rest >= 10:
        end, rest = end + 1, rest // 10
    for i in range(end - 1, at - 1, -1):
        out[i] = _ZERO + count % 10
        count //= 10
    return end


@leaf
def _quote(names: Names, escaped: Names, out: Names) -> None:
    at = 0
    for n in range(len(names.starts) - 1):
        out.text[at] = _QUOTE
        at += 1
        for i in range(names.starts[n], names.starts[n + 1]):
            at = put_name(out.text, at, escaped, names.text[i])
        out.text[at], out.text[at + 1] = _QUOTE, _COMMA
        at += 2
        out.starts[n + 1] = at


@leaf
def _longest(starts: Longs) -> int:
    longest = 0
    for i in range(len(starts) - 1):
        longest = max(longest, starts[i + 1] - starts[i])
    return longest


@leaf
def _phrase(names: Names, phrases: Names) -> None:
    """A phrase is that of its byte without the lowest bit, and then that bit's name."""
    for phrase in range(len(phrases.starts) - 1):
        at, bits = phrases.starts[phrase], phrase & 255
        name = (phrase >> 8) * 8 + 7 - lowest_bit(bits)
        if bits and name < len(names.starts) - 1:
            at = put_name(phrases.text, put_name(phrases.text, at, phrases, phrase & phrase - 1), names, name)
        phrases.starts[phrase + 1] = at


@inner
def _make_tail(tail: Bytes, frame: Names, count: int) -> int:
    return put_name(tail, _put_count(tail, put_name(tail, 0, frame, _MIDDLE), count), frame, _CLOSING)


@leaf
def _write_keys(listed: Packed, phrases: Names, frame: Names, tail: Bytes, page: Page) -> tuple[int, int]:
    out, at, limit, first, stop = page
    tail_size = tail_count = 0
    for s in range(first, stop):
        count = listed.highest - int(np.int64(listed.keys[s] >> np.uint64(listed.named + LENGTH_BITS)))
        if count != tail_count:
            tail_size, tail_count = _make_tail(tail, frame, count), count
        end, held, byte = put_name(out, at, frame, _OPENING), ~listed.keys[s] << np.uint64(64 - listed.named), 0
        while byte < len(phrases.starts) - 1:
            end = put_name(out, end, phrases, byte + int(np.int64(held >> np.uint64(56))))
            held, byte = held << np.uint64(8), byte + 256
        end = copy_span(tail, 0, tail_size, out, end - 1)
        if end > limit:
            return at, s
        at = end
    return at, stop


@inner
def _put_items(out: Bytes, at: int, frame: Names, names: Names, items: Ints, begin: int, end: int) -> int:
    at = put_name(out, at, frame, _OPENING)
    while begin < end:
        at = put_name(out, at, names, items[begin])
        begin += 1
    return at


@leaf
def _write_records(listed: Picked, names: Names, frame: Names, tail: Bytes, page: Page) -> tuple[int, int]:
    (pool, order), (out, at, limit, first, stop) = listed, page
    tail_size = tail_count = 0
    for line in range(first, stop):
        soon, record = order[min(line + AHEAD, stop - 1)], order[line]
        prefetch(pool, soon)
        prefetch(pool, soon + HEAD + 3)
        if pool[record + SUPPORT] != tail_count:
            tail_size, tail_count = _make_tail(tail, frame, pool[record + SUPPORT]), pool[record + SUPPORT]
        end = _put_items(out, at, frame, names, pool, record + HEAD, record + HEAD + pool[record + LENGTH])
        end = copy_span(tail, 0, tail_size, out, end - 1)
        if end > limit:
            return at, line
        at = end
    return at, stop


@leaf
def _write_runs(itemsets: Itemsets, names: Names, frame: Names, separator: int, tail: Bytes, out: Lines) -> None:
    items, starts, counts = itemsets
    at = tail_size = tail_count = 0
    for s in range(len(counts)):
        if counts[s] != tail_count:
            tail_size, tail_count = _make_tail(tail, frame, counts[s]), counts[s]
        at = _put_items(out.text, at, frame, names, items, starts[s], starts[s + 1])
        out.starts[s + 1] = at = copy_span(tail, 0, tail_size, out.text, at - separator)


@leaf
def _write_rules(
    rules: Rules, itemsets: Itemsets, names: Names, frame: Names, confidences: Names, lifts: Names, page: Page
) -> tuple[int, int]:
    out, at, limit, first, stop = page
    for r in range(first, stop):
        s, consequent = rules.itemsets[r], rules.consequents[r]
        end = put_name(out, at, frame, _OPENING)
        for i in range(itemsets.starts[s], itemsets.starts[s + 1]):
            after = put_name(out, end, names, itemsets.items[i])
            end = end if itemsets.items[i] == consequent else after
        end = put_name(out, put_name(out, end - 1, frame, _CONSEQUENT), names, consequent)
        end = _put_count(out, put_name(out, end - 1, frame, _MIDDLE), itemsets.counts[s])
        end = put_name(out, put_name(out, end, frame, _CLOSING), confidences, r)
        end = put_name(out, put_name(out, end, frame, _LIFT), lifts, r)
        end = put_name(out, end - 1, frame, _RULE_END)
        if end > limit:
            return at, r
        at = end
    return at, stop
