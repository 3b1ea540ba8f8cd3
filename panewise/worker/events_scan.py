"""A kernel that follows the routes through JSON events and cuts out their items, with no Python object for a value.

It checks all of each record. It is unsure of any that is bad, and of a few oddities, such as a key given twice.
"""

from typing import NamedTuple

import numpy as np

from panewise.arrays import Bytes, Longs, Words, starts_of
from panewise.baskets import MAX_ITEM_BYTES, MAX_ITEMS, Baskets
from panewise.jit import inner, leaf
from panewise.producers.batches import of_spans
from panewise.scanning import STRIDE, copy_span, hash_of, same_bytes
from panewise.worker.events_routes import (
    AMBIGUOUS,
    BEGIN,
    CHILDREN,
    ELEMENT,
    END,
    FINDS,
    FINDS_EMPTY_LIST,
    FINDS_LIST,
    FOR_STRINGS,
    ITEM,
    KEYED,
    LABEL,
    NOWHERE,
    ROLE,
    ROOT,
    SINGLE,
    STOP,
    TARGET,
    TESTED,
    TESTED_WHOLE,
    TESTS,
    Routes,
)
from panewise.worker.events_rules import PREFIX_BYTES
from panewise.worker.events_tokens import QUOTE, UNSURE, cut_bare, cut_string, skip_space

FILTERED = -2

_COMMA, _COLON, _EQUALS, _LIST, _LIST_END, _OBJECT, _OBJECT_END, _NULL = b",:=[]{}n"
_MAX_DEPTH = 128
_MAX_KEYS = 1024
"""In an object whose values are items."""


class _Work(NamedTuple):
    """What the kernels share. Name `i` is written to `out[bounds[i]:bounds[i + 1]]`."""

    text: Bytes
    out: Bytes
    bounds: Longs
    stack: Longs
    """By depth: the node of the enclosing list or object, and where it opens."""
    visited: Longs
    """By node: where in the text its key was last seen."""
    met: Longs
    """By condition: where the last record that met it ends."""
    keys: Words
    """The hashes of the keys so far, in an object whose values are items."""


def scan_events(values: list[bytes], routes: Routes) -> tuple[Baskets, Longs]:
    """Return the transactions that the kernel is sure of, and for each value its length, FILTERED or UNSURE."""
    text = np.frombuffer(b"\0".join([*values, bytes(STRIDE)]), np.uint8)
    lengths = np.fromiter(map(len, values), np.int64, len(values))
    # A name is no longer than its JSON but for its label, and a record uses each label at most once.
    out = np.empty(len(text) + len(routes.text) * len(values), np.uint8)
    bounds = np.empty(len(text) // 2, np.int64)
    visited, met = np.zeros(len(routes.nodes), np.int64), np.zeros(routes.conditions, np.int64)
    work = _Work(text, out, bounds, np.empty((_MAX_DEPTH, 2), np.int64), visited, met, np.empty(_MAX_KEYS, np.uint64))
    names = _cut_records(work, routes, lengths)
    starts = starts_of(lengths[lengths >= 0])
    return of_spans(out[: bounds[names] + STRIDE], bounds[:names], bounds[1 : names + 1], starts), lengths


@inner
def _is_word(routes: Routes, word: int, out: Bytes, begin: int, end: int) -> bool:
    return same_bytes(out, begin, end, routes.text, routes.words[word, BEGIN], routes.words[word, END])


@inner
def _child(routes: Routes, parent: int, out: Bytes, begin: int, end: int) -> int:
    """Return the node that a key leads to."""
    for word in range(routes.nodes[parent, CHILDREN], routes.nodes[parent, TESTS]):
        if _is_word(routes, word, out, begin, end):
            return int(routes.words[word, TARGET])
    return NOWHERE


@inner
def _is_new_key(work: _Work, keys: int, begin: int, end: int) -> bool:
    """Add a key to the `keys` that its object has had, and tell whether it surely differs from them."""
    if keys >= _MAX_KEYS:
        return False
    work.keys[keys] = hashed = hash_of(work.out, begin, end, end - begin)
    new = True
    for other in range(keys):
        new &= work.keys[other] != hashed
    return new


@inner
def _test(work: _Work, routes: Routes, node: int, is_string: bool, begin: int, end: int, record: int) -> int:
    """Return how many more of a record's conditions this value meets."""
    more = 0
    for word in range(routes.nodes[node, TESTS], routes.nodes[node, STOP]):
        if _is_word(routes, word, work.out, begin, end) and routes.words[word, FOR_STRINGS] >= is_string:
            condition = routes.words[word, TARGET]
            more += work.met[condition] != record
            work.met[condition] = record
    return more


@inner
def _cut_record(work: _Work, routes: Routes, at: int, end: int, first_name: int) -> int:
    """Add the names in the event from `at` to `end`. Return how many there are, FILTERED or UNSURE."""
    text, out, bounds, nodes = work.text, work.out, work.bounds, routes.nodes
    names, size = first_name, bounds[first_name]
    depth = met = keys = closing = opened = 0
    node, parent = ROOT, NOWHERE
    found = spoiled = False  # A missing path or a doubtful item matters only if the event passes its conditions.
    while True:
        # 1. The next value's node, and the key or the label that its name would begin with.
        at = skip_space(text, at)
        begin, keyed = size, False
        if closing == _OBJECT_END:
            if text[at] != QUOTE:
                return UNSURE
            at, key_end = cut_string(text, at, out, size)
            if at == UNSURE:
                return UNSURE
            at = skip_space(text, at)
            if text[at] != _COLON:
                return UNSURE
            node = _child(routes, parent, out, size, key_end)
            if node != NOWHERE and work.visited[node] > opened:
                return UNSURE
            work.visited[node] = at
            at = skip_space(text, at + 1)
            if nodes[parent, ROLE] & KEYED:
                spoiled |= not _is_new_key(work, keys, size, key_end)
                out[key_end] = _EQUALS
                begin, keyed, keys = key_end + 1, True, keys + 1
        elif depth:
            node = nodes[parent, ELEMENT]
        role, opening = nodes[node, ROLE], text[at]
        found |= role & FINDS != 0

        # 2. The value itself, or the opening of a list or an object.
        if opening == _LIST or opening == _OBJECT:
            if depth == _MAX_DEPTH or role & (TESTED_WHOLE if opening == _LIST else TESTED):
                return UNSURE
            spoiled |= keyed or role & SINGLE != 0
            work.stack[depth, 0], work.stack[depth, 1] = parent, opened
            depth, parent, opened, keys = depth + 1, node, at, 0
            closing = _LIST_END if opening == _LIST else _OBJECT_END
            at = skip_space(text, at + 1)
            found |= opening == _LIST and role & FINDS_LIST != 0
            if text[at] != closing:
                continue
            found |= opening == _LIST and role & FINDS_EMPTY_LIST != 0
        else:
            label_begin = label_end = 0
            if keyed:
                spoiled |= role & ITEM != 0
            elif role & ITEM:
                label_begin, label_end = routes.words[nodes[node, LABEL], BEGIN], routes.words[nodes[node, LABEL], END]
                spoiled |= role & AMBIGUOUS != 0
            # The plain values that follow this one in a list have the same role.
            while True:
                if label_begin < label_end:
                    begin = copy_span(routes.text, label_begin, label_end, out, size)
                at, stop = cut_string(text, at, out, begin) if opening == QUOTE else cut_bare(text, at, out, begin)
                if at == UNSURE or not depth:
                    return UNSURE
                if role & TESTED:
                    if stop == UNSURE:
                        return UNSURE
                    met += _test(work, routes, node, opening == QUOTE, begin, stop, end)
                if keyed or role & ITEM:
                    spoiled |= (stop == UNSURE) | (stop - size > MAX_ITEM_BYTES)
                    if stop > begin and opening != _NULL:
                        names += 1
                        bounds[names] = size = stop
                at = skip_space(text, at)
                if closing != _LIST_END or text[at] != _COMMA:
                    break
                following = skip_space(text, at + 1)
                opening = text[following]
                if opening == _LIST or opening == _OBJECT:
                    break
                at, begin = following, size

        # 3. Any closing brackets, and then a comma or the end.
        while text[at] == closing:
            at = skip_space(text, at + 1)
            depth -= 1
            if not depth:
                if at != end:
                    return UNSURE
                if met < routes.conditions:
                    return FILTERED
                return names - first_name if found and not spoiled and names - first_name <= MAX_ITEMS else UNSURE
            parent, opened = work.stack[depth, 0], work.stack[depth, 1]
            closing = _LIST_END if text[opened] == _LIST else _OBJECT_END
        if text[at] != _COMMA:
            return UNSURE
        at += 1


@leaf
def _cut_records(work: _Work, routes: Routes, lengths: Longs) -> int:
    """Replace each record's length in bytes with what `_cut_record` gives, and return the number of names."""
    work.bounds[0] = 0
    names: int = work.bounds[0]  # A literal 0 would compile each callee a second time.
    at = 0
    for record in range(len(lengths)):
        end = at + lengths[record]
        prefixed = lengths[record] > PREFIX_BYTES and not work.text[at]
        lengths[record] = _cut_record(work, routes, at + PREFIX_BYTES * prefixed, end, names)
        names += max(lengths[record], 0)
        at = end + 1
    return names
