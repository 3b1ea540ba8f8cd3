"""A kernel that cuts flat JSON into item names, with no Python object for an item.

It takes a strict subset of JSON: a list, an object or a single value made of strings without escapes, 64-bit
integers, `true`, `false` and `null`. It flags everything else, and so never has to say what is wrong.
"""

from typing import NamedTuple

import numpy as np

from panewise.arrays import Bytes, Flags, Longs, starts_of
from panewise.baskets import MAX_ITEM_BYTES, MAX_ITEMS, Baskets
from panewise.jit import inner, leaf
from panewise.producers.batches import back_to_back, copy_bytes

_QUOTE, _BACKSLASH, _COMMA, _COLON, _EQUALS, _MINUS, _POINT, _ZERO, _NINE = b'"\\,:=-.09'
_LIST, _OBJECT, _OBJECT_END, _SPACE, _TAB, _NEWLINE, _RETURN = b"[{} \t\n\r"
_TO_CLOSING = 2
"""In ASCII, each closing bracket is two past its opening one."""
_ITEMS_KEY, _TRUE, _FALSE, _NULL = (int.from_bytes(word) for word in (b'"items"', b"true", b"false", b"null"))
_INTEGER_CHARACTERS, _FLOAT_DIGITS = 19, 15
"""Any number of up to this length is kept exactly by the JSON parser."""
_ODD = -1


class Scan(NamedTuple):
    """One transaction a cell. An odd cell's is empty."""

    baskets: Baskets
    odd: Flags


def scan_events(data: bytes, bounds: Longs, valid_utf8: bool) -> Scan:
    """Cut unparsed records that are exactly `{"items": [...]}` or `[...]`."""
    return _scan(data, bounds[:-1], bounds[1:], b"", True, 0xFF if valid_utf8 else 0x7F)


def scan_values(data: bytes, begins: Longs, ends: Longs, label: bytes) -> Scan:
    """Cut values that orjson wrote. An object gives `key=value` names, and `label` precedes a single value."""
    return _scan(data, begins, ends, label, False, 0xFF)


def _scan(data: bytes, begins: Longs, ends: Longs, label: bytes, events: bool, highest: int) -> Scan:
    out = np.empty(len(data) + len(label) * len(begins) + 1, np.uint8)
    bounds = np.empty(len(data) // 2 + len(begins) + 1, np.int64)
    lengths = np.empty(len(begins), np.int64)
    text, prefix = np.frombuffer(data, np.uint8), np.frombuffer(label, np.uint8)
    names = _cut_cells(text, begins, ends, prefix, events, highest, out, bounds, lengths)
    starts = starts_of(np.maximum(lengths, 0))
    return Scan(back_to_back(out[: bounds[names]], bounds[: names + 1], starts), lengths == _ODD)


@inner
def _skip_space(text: Bytes, at: int, end: int) -> int:
    while at < end:
        byte = text[np.uint64(at)]
        if byte > _SPACE or not (byte == _SPACE or byte == _NEWLINE or byte == _TAB or byte == _RETURN):
            break
        at += 1
    return at


@inner
def _packed(text: Bytes, at: int, stop: int, end: int) -> int:
    """Return a few bytes as one number, or 0 if they pass `end`."""
    word = 0
    if stop <= end:
        for index in range(at, stop):
            word = word << 8 | text[index]
    return word


@inner
def _cut_value(text: Bytes, at: int, end: int, highest: int, out: Bytes, size: int) -> tuple[int, int]:
    """Append the name of the value at `at` to `out`. Return where the value ends, or `_ODD`, and the new size."""
    if at >= end:
        return _ODD, size
    first = text[at]
    if first == _QUOTE:
        for index in range(at + 1, end):
            byte = text[np.uint64(index)]
            if byte == _QUOTE:
                return index + 1, size
            if byte < _SPACE or byte == _BACKSLASH or byte > highest:
                break
            out[np.uint64(size)] = byte
            size += 1
        return _ODD, size
    digits = stop = at + (first == _MINUS)
    while stop < end and _ZERO <= text[np.uint64(stop)] <= _NINE:
        stop += 1
    after = stop
    if stop > digits:
        if stop - at > _INTEGER_CHARACTERS or (text[digits] == _ZERO and stop - at > 1):
            return _ODD, size
        if stop + 1 < end and text[stop] == _POINT and text[stop + 1] == _ZERO and stop - digits <= _FLOAT_DIGITS:
            after += 2
    else:
        word = _packed(text, at, at + 4, end)
        if word == _NULL:
            return at + 4, size
        after = stop = at + (4 if word == _TRUE else 5)
        if word != _TRUE and _packed(text, at, stop, end) != _FALSE:
            return _ODD, size
    return after, copy_bytes(text, at, stop, out, size)


@inner
def _find_list(text: Bytes, at: int, end: int) -> tuple[int, int]:
    """Return the span of an event's list, or an empty span if the event has any other form."""
    at = _skip_space(text, at, end)
    wrapped = at < end and text[at] == _OBJECT
    if wrapped:
        at = _skip_space(text, at + 1, end)
        colon = _skip_space(text, at + 7, end)
        if colon >= end or _packed(text, at, at + 7, end) != _ITEMS_KEY or text[colon] != _COLON:
            return end, end
        at = _skip_space(text, colon + 1, end)
    while at < end:
        if wrapped and text[end - 1] == _OBJECT_END:
            wrapped = False
        elif _skip_space(text, end - 1, end) < end:
            break
        end -= 1
    return (at, end) if at < end and text[at] == _LIST and not wrapped else (end, end)


@leaf
def _cut_cells(
    text: Bytes,
    begins: Longs,
    ends: Longs,
    label: Bytes,
    events: bool,
    highest: int,
    out: Bytes,
    bounds: Longs,
    lengths: Longs,
) -> int:
    """Write the names to `out` and `bounds`, and how many each cell has to `lengths`. Return how many there are."""
    bounds[0] = names = 0
    for cell in range(len(begins)):
        lengths[cell] = _ODD
        at, end = begins[cell], ends[cell]
        if events:
            at, end = _find_list(text, at, end)
        if at == end:
            continue
        opening = text[at]
        single = opening != _LIST and opening != _OBJECT
        if not single:
            end -= 1
            if text[end] != opening + _TO_CLOSING:
                continue
            at = _skip_space(text, at + 1, end)
        count = names
        more = at < end
        while more:
            size = bounds[count]
            if single:
                size = copy_bytes(label, bounds[0], len(label), out, size)
            elif opening == _OBJECT:
                at, size = _cut_value(text, at, end, highest, out, size)
                if at == _ODD:
                    break
                out[size] = _EQUALS
                at, size = at + 1, size + 1
            at, name_end = _cut_value(text, at, end, highest, out, size)
            if at == _ODD or name_end - bounds[count] > MAX_ITEM_BYTES:
                break
            if name_end > size:
                count += 1
                bounds[count] = name_end
            at = _skip_space(text, at, end)
            if at == end:
                more = False
            elif text[at] == _COMMA:
                at = _skip_space(text, at + 1, end)
            else:
                break
        if not more and count - names <= MAX_ITEMS:
            lengths[cell] = count - names
            names = count
    return names
