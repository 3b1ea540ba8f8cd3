"""Itemsets and rules as text, assembled in kernels from names that were escaped once."""

from typing import NamedTuple

import numpy as np
import orjson

from panewise.arrays import Bytes, Floats, Longs
from panewise.jit import inner, leaf
from panewise.miners.itemsets import LENGTH_BITS, Itemsets, Packed, new_itemsets
from panewise.miners.rules import Rules
from panewise.vectors import CHUNK, copy_chunk, lowest_bit
from panewise.worker.vocabulary import Names

_COMMA, _ZERO = b",0"
_DIGITS = 10
_OPENING, _MIDDLE, _CLOSING, _CONSEQUENT, _LIFT, _RULE_END = range(6)

_JSON_ITEMSET = Names.of([b'{"items":[', b'],"count":', b"},"])
_JSON_RULE = Names.of([b'{"antecedent":[', b'],"count":', b',"confidence":', b'],"consequent":[', b'"lift":', b"},"])
_ESCAPED = Names.of([orjson.dumps(chr(byte))[1:-1] if byte < 128 else bytes([byte]) for byte in range(256)])
_QUOTE = ord('"')


class Lines(NamedTuple):
    """Line `i` is `text[starts[i]:starts[i + 1]]`, and the text ends with the last."""

    text: Bytes
    starts: Longs


def json_names(names: Names) -> Names:
    """Return each name as a JSON string with a comma after it."""
    count = len(names.starts) - 1
    quoted = Names(np.empty(6 * names.starts[-1] + 3 * count + CHUNK, np.uint8), np.zeros(count + 1, np.int64))
    _quote(names, _ESCAPED, quoted)
    return quoted


def as_phrases(listed: Packed, names: Names) -> tuple[Itemsets, Names]:
    """Return the same text in fewer pieces: each byte of a key is one item, named by all the names that it holds."""
    width, rows = -(-listed.named // 8), len(listed.keys)
    phrases = Names(np.empty(128 * names.starts[-1] + CHUNK, np.uint8), np.zeros(256 * width + 1, np.int64))
    itemsets = new_itemsets(rows, rows * width)
    _phrase(listed, names, itemsets, phrases)
    return itemsets, phrases


def itemset_lines(itemsets: Itemsets, names: Names, frame: Names = _JSON_ITEMSET, separator: int = 1) -> Lines:
    """Write each itemset between the first two strings of `frame`, then its count and the third.

    Each name ends with a separator of so many bytes, which is left off the last.
    """
    starts = itemset_starts(itemsets, names, frame, separator)
    return Lines(itemset_text(itemsets, names, starts, 0, len(itemsets.counts), frame, separator), starts)


def itemset_starts(itemsets: Itemsets, names: Names, frame: Names = _JSON_ITEMSET, separator: int = 1) -> Longs:
    """Return the `starts` of `itemset_lines`."""
    starts = np.empty_like(itemsets.starts)
    _measure(itemsets, names.starts[1:] - names.starts[:-1], int(frame.starts[-1]) - separator, starts)
    return starts


def itemset_text(
    itemsets: Itemsets,
    names: Names,
    starts: Longs,
    first: int,
    stop: int,
    frame: Names = _JSON_ITEMSET,
    separator: int = 1,
) -> Bytes:
    """Return the text of some of the `itemset_lines`."""
    text = np.empty(starts[stop] - starts[first] + separator + CHUNK, np.uint8)
    some = Itemsets(itemsets.items, itemsets.starts[first:], itemsets.counts[first:stop])
    return text[: _write_itemsets(some, names, frame, separator, np.empty(len(frame.text) + _DIGITS, np.uint8), text)]


def json_rule_lines(rules: Rules, itemsets: Itemsets, names: Names) -> Lines:
    """Write each rule as a JSON object with a comma after it. `names` comes from `json_names`."""
    confidences, lifts = _numbers(rules.confidences), _numbers(rules.lifts)
    sizes = np.add.reduceat(np.diff(names.starts)[itemsets.items], itemsets.starts[:-1])
    rows = len(rules.itemsets)
    size = (
        sizes[rules.itemsets].sum() + len(confidences.text) + len(lifts.text) + rows * (_JSON_RULE.starts[-1] + _DIGITS)
    )
    lines = Lines(np.empty(size + CHUNK, np.uint8), np.zeros(rows + 1, np.int64))
    _write_rules(rules, itemsets, names, _JSON_RULE, confidences, lifts, lines)
    return Lines(lines.text[: lines.starts[-1]], lines.starts)


def _numbers(values: Floats) -> Names:
    """Return the values as JSON numbers, each with a comma after it."""
    listed = memoryview(orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY))
    text = np.frombuffer(bytearray().join((listed[1:-1], b",", bytes(CHUNK))), np.uint8)
    return Names(text, np.concatenate(([0], (text == _COMMA).nonzero()[0] + 1)))


@inner
def _put_bytes(out: Bytes, at: int, text: Bytes, begin: int, size: int) -> int:
    """Copy in whole chunks: what is written past the end, the next write replaces."""
    copy_chunk(out, at, text, begin)
    done = CHUNK
    while done < size:
        copy_chunk(out, at + done, text, begin + done)
        done += CHUNK
    return at + size


@inner
def _put(out: Bytes, at: int, names: Names, index: int) -> int:
    return _put_bytes(out, at, names.text, names.starts[index], names.starts[index + 1] - names.starts[index])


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
            at = _put(out.text, at, escaped, names.text[i])
        out.text[at], out.text[at + 1] = _QUOTE, _COMMA
        at += 2
        out.starts[n + 1] = at


@leaf
def _phrase(listed: Packed, names: Names, out: Itemsets, phrases: Names) -> None:
    named, width = listed.named, len(phrases.starts) >> 8
    # A phrase is that of its byte without the lowest bit, and then that bit's name.
    for phrase in range(256 * width):
        at, bits = phrases.starts[phrase], phrase & 255
        name = (phrase >> 8) * 8 + 7 - lowest_bit(bits)
        if bits and name < named:
            at = _put(phrases.text, _put(phrases.text, at, phrases, phrase & phrase - 1), names, name)
        phrases.starts[phrase + 1] = at
    end = 0
    for s in range(len(listed.keys)):
        held = ~listed.keys[s] << np.uint64(64 - named)
        while end < (s + 1) * width:
            out.items[end] = 256 * (end - s * width) + np.int64(held >> np.uint64(56))
            held <<= np.uint64(8)
            end += 1
        out.starts[s + 1] = end
        out.counts[s] = listed.highest - np.int64(listed.keys[s] >> np.uint64(named + LENGTH_BITS))


@leaf
def _measure(itemsets: Itemsets, sizes: Longs, frame: int, out: Longs) -> None:
    items, starts, counts = itemsets
    out[0] = end = 0
    digits, lowest = _DIGITS, 10 ** (_DIGITS - 1)
    for s in range(len(counts)):
        while counts[s] < lowest:
            digits, lowest = digits - 1, lowest // 10
        at = starts[s]
        while at < starts[s + 1]:
            out[s + 1] = end = end + sizes[items[at]]
            at += 1
        out[s + 1] = end = end + frame + digits


@leaf
def _write_itemsets(itemsets: Itemsets, names: Names, frame: Names, separator: int, tail: Bytes, out: Bytes) -> int:
    items, starts, counts = itemsets
    at = tail_size = tail_count = 0
    for s in range(len(counts)):
        if counts[s] != tail_count:
            tail_count = counts[s]
            tail_size = _put(tail, _put_count(tail, _put(tail, 0, frame, _MIDDLE), tail_count), frame, _CLOSING)
        at = _put(out, at, frame, _OPENING)
        for i in range(starts[s], starts[s + 1]):
            at = _put(out, at, names, items[i])
        at = _put_bytes(out, at - separator, tail, 0, tail_size)
    return at


@leaf
def _write_rules(
    rules: Rules, itemsets: Itemsets, names: Names, frame: Names, confidences: Names, lifts: Names, out: Lines
) -> None:
    text = out.text
    at = 0
    for r in range(len(rules.itemsets)):
        s, consequent = rules.itemsets[r], rules.consequents[r]
        at = _put(text, at, frame, _OPENING)
        own = itemsets.items[itemsets.starts[s] : itemsets.starts[s + 1]]
        for i in range(len(own)):
            after = _put(text, at, names, own[i])
            at = at if own[i] == consequent else after
        at = _put(text, _put(text, at - 1, frame, _CONSEQUENT), names, consequent)
        at = _put(text, _put_count(text, _put(text, at - 1, frame, _MIDDLE), itemsets.counts[s]), frame, _CLOSING)
        at = _put(text, _put(text, _put(text, at, confidences, r), frame, _LIFT), lifts, r)
        at = _put(text, at - 1, frame, _RULE_END)
        out.starts[r + 1] = at
