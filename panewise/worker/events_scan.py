"""A kernel that cuts flat JSON into item names, with no Python object for an item.

It takes a strict subset of JSON: a single value, or a list or an object of them, where a value is a string without
escapes, a 64-bit integer, `true`, `false` or `null`. It flags all else, and so never has to say what is wrong.
"""

from typing import NamedTuple, cast

import numpy as np

from panewise.arrays import Bytes, Flags, Longs, starts_of
from panewise.baskets import MAX_ITEM_BYTES, MAX_ITEMS, Baskets
from panewise.jit import inner, leaf
from panewise.producers.batches import back_to_back, copy_bytes

_QUOTE, _BACKSLASH, _COMMA, _COLON, _EQUALS, _MINUS, _POINT, _ZERO, _NINE = b'"\\,:=-.09'
_LIST, _OBJECT, _SPACE, _TAB, _NEWLINE, _RETURN = b"[{ \t\n\r"
_TO_CLOSING = 2
"""In ASCII, each closing bracket is two past its opening one."""
_ITEMS_KEY, _TRUE, _FALSE, _NULL = (int.from_bytes(word) for word in (b'"items"', b"true", b"false", b"null"))
_INTEGER_CHARACTERS, _FLOAT_DIGITS = 19, 15
"""Any number of up to this length is kept exactly by the JSON parser."""
_WANTED = cast(bool, np.True_)
"""A literal True would compile its callee a second time."""
_ODD = -1
"""In place of a position or a length: the text is outside the subset."""


class Scan(NamedTuple):
    """One transaction a cell. An odd cell's is empty."""

    baskets: Baskets
    odd: Flags


def scan_events(data: bytes, bounds: Longs, valid_utf8: bool) -> Scan:
    """Cut unparsed records: `[...]`, or `{"items": [...]}` with any other fields that are flat too."""
    return _scan(data, bounds[:-1], bounds[1:], b"", True, 0xFF if valid_utf8 else 0x7F)


def scan_values(data: bytes, begins: Longs, ends: Longs, label: bytes) -> Scan:
    """Cut values that orjson wrote. An object gives `key=value` names, and `label` precedes a single value."""
    return _scan(data, begins, ends, label, False, 0xFF)


class _Work(NamedTuple):
    """What the kernels share. Name `i` is written to `out[bounds[i]:bounds[i + 1]]`."""

    text: Bytes
    highest: int
    """The highest byte that a string may hold."""
    label: Bytes
    out: Bytes
    bounds: Longs


def _scan(data: bytes, begins: Longs, ends: Longs, label: bytes, events: bool, highest: int) -> Scan:
    out = np.empty(len(data) + len(label) * len(begins) + 1, np.uint8)
    bounds = np.empty(len(data) // 2 + len(begins) + 1, np.int64)
    lengths = np.empty(len(begins), np.int64)
    text, prefix = np.frombuffer(data, np.uint8), np.frombuffer(label, np.uint8)
    names = _cut_cells(_Work(text, highest, prefix, out, bounds), begins, ends, events, lengths)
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
def _skip_digits(text: Bytes, at: int, end: int) -> int:
    while at < end and _ZERO <= text[np.uint64(at)] <= _NINE:
        at += 1
    return at


@inner
def _cut_value(work: _Work, at: int, end: int, size: int, wanted: bool) -> tuple[int, int]:
    """Write the name of the value at `at` after `size` bytes. Return where the next token is, and the new size.

    A fraction is odd if it is `wanted` as an item, since it has many spellings.
    """
    text, out = work.text, work.out
    if at >= end:
        return _ODD, size
    first = text[at]
    if first == _QUOTE:
        for index in range(at + 1, end):
            byte = text[np.uint64(index)]
            if byte == _QUOTE:
                return _skip_space(text, index + 1, end), size
            if byte < _SPACE or byte == _BACKSLASH or byte > work.highest:
                break
            out[np.uint64(size)] = byte
            size += 1
        return _ODD, size
    digits = at + (first == _MINUS)
    after = stop = _skip_digits(text, digits, end)
    if stop > digits:
        if stop - at > _INTEGER_CHARACTERS or (text[digits] == _ZERO and stop - digits > 1):
            return _ODD, size
        if stop < end and text[stop] == _POINT:
            after = _skip_digits(text, stop + 1, end)
            whole = after == stop + 2 and text[stop + 1] == _ZERO and stop - digits <= _FLOAT_DIGITS
            if after == stop + 1 or (wanted and not whole):
                return _ODD, size
        if text[digits] == _ZERO:
            at = digits
    else:
        word = _packed(text, at, at + 4, end)
        after = stop = at + (4 if word == _TRUE or word == _NULL else 5)
        if word == _NULL:
            at = stop
        elif word != _TRUE and _packed(text, at, stop, end) != _FALSE:
            return _ODD, size
    return _skip_space(text, after, end), copy_bytes(text, at, stop, out, size)


@inner
def _cut_key(work: _Work, at: int, end: int, size: int) -> tuple[int, int]:
    """Write the key at `at` as `key=`. Return where its value is, and the new size."""
    if at < end and work.text[at] == _QUOTE:
        at, size = _cut_value(work, at, end, size, _WANTED)
        if at != _ODD and at < end and work.text[at] == _COLON:
            work.out[size] = _EQUALS
            return _skip_space(work.text, at + 1, end), size + 1
    return _ODD, size


@inner
def _cut_flat(work: _Work, at: int, end: int, names: int, wanted: bool) -> tuple[int, int]:
    """Add the names in a list, an object or a single value. Return where the next token is, and the new count."""
    text, bounds = work.text, work.bounds
    if at >= end:
        return _ODD, names
    opening = text[at]
    single = opening != _LIST and opening != _OBJECT
    if not single:
        at = _skip_space(text, at + 1, end)
        if at < end and text[at] == opening + _TO_CLOSING:
            return _skip_space(text, at + 1, end), names
    while True:
        size = bounds[names]
        if single:
            size = copy_bytes(work.label, bounds[0], len(work.label), work.out, size)
        elif opening == _OBJECT:
            at, size = _cut_key(work, at, end, size)
            if at == _ODD:
                break
        at, name_end = _cut_value(work, at, end, size, wanted)
        if at == _ODD or name_end - bounds[names] > MAX_ITEM_BYTES:
            break
        if wanted and name_end > size:
            names += 1
            bounds[names] = name_end
        if single:
            return at, names
        if at < end and text[at] == opening + _TO_CLOSING:
            return _skip_space(text, at + 1, end), names
        if at == end or text[at] != _COMMA:
            break
        at = _skip_space(text, at + 1, end)
    return _ODD, names


@inner
def _cut_event(work: _Work, at: int, end: int, names: int) -> tuple[int, int]:
    """Add the names in the `items` list of the object at `at`. Return where the next token is, and the new count."""
    text = work.text
    found = False
    while True:
        at = _skip_space(text, at + 1, end)
        wanted = _packed(text, at, at + 7, end) == _ITEMS_KEY
        at, _ = _cut_key(work, at, end, work.bounds[names])
        if at == _ODD or at == end or (wanted and (found or text[at] != _LIST)):
            break
        found |= wanted
        at, names = _cut_flat(work, at, end, names, wanted)
        if at == _ODD or at == end:
            break
        if found and text[at] == _OBJECT + _TO_CLOSING:
            return _skip_space(text, at + 1, end), names
        if text[at] != _COMMA:
            break
    return _ODD, names


@leaf
def _cut_cells(work: _Work, begins: Longs, ends: Longs, events: bool, lengths: Longs) -> int:
    """Write how many names each cell has to `lengths`, and return how many there are in all."""
    work.bounds[0] = 0
    names: int = work.bounds[0]  # A literal 0 would compile each callee a second time.
    for cell in range(len(begins)):
        end = ends[cell]
        at = _skip_space(work.text, begins[cell], end)
        lengths[cell] = _ODD
        if at == end:
            continue
        if events and work.text[at] != _LIST:
            at, count = _cut_event(work, at, end, names) if work.text[at] == _OBJECT else (_ODD, names)
        else:
            at, count = _cut_flat(work, at, end, names, _WANTED)
        if at == end and count - names <= MAX_ITEMS:
            lengths[cell] = count - names
            names = count
    return names
