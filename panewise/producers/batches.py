"""Whole-batch operations on `Baskets`: the limits, dropping items and writing rows out."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from panewise.arrays import Bytes, Flags, Longs, starts_of
from panewise.baskets import MAX_ITEM_BYTES, MAX_ITEMS, Baskets
from panewise.jit import leaf
from panewise.scanning import STRIDE, copy_span, padded


def quoted(text: str, limit: int = 40) -> str:
    """Return a user's text for a message: in quotes, short, and with control characters escaped."""
    return repr(text[:limit]) + ("..." if len(text) > limit else "")


def within_limits(names: Iterable[str], error: Callable[[str], Exception]) -> list[str]:
    """Return the distinct, non-empty names of one transaction, or raise `error` with the limit that they pass."""
    distinct = list(filter(None, dict.fromkeys(names)))
    if len(distinct) > MAX_ITEMS:
        raise error(f"{len(distinct):,} items in one transaction; the limit is {MAX_ITEMS:,}")
    for name in distinct:
        if len(name) * 4 > MAX_ITEM_BYTES and (size := len(name.encode())) > MAX_ITEM_BYTES:
            raise error(f"an item of {size:,} bytes, {quoted(name)}; the limit is {MAX_ITEM_BYTES:,}")
    return distinct


def checked(baskets: Baskets, error: Callable[[int, str], Exception]) -> Baskets:
    """Return the batch within the limits, or raise `error` with the first row that passes one."""
    longest_name = (baskets.ends - baskets.begins).max(initial=0)
    if longest_name <= MAX_ITEM_BYTES and np.diff(baskets.starts).max(initial=0) <= MAX_ITEMS:
        return baskets
    return Baskets.of([within_limits(names, partial(error, row)) for row, names in enumerate(baskets.rows())])


def of_spans(text: Bytes, begins: Longs, ends: Longs, starts: Longs) -> Baskets:
    """Return a batch in which each item has a name of its own, the next span of `text`."""
    return Baskets(text, begins, ends, np.arange(len(begins), dtype=np.int32), starts)


def without_names(baskets: Baskets, dropped: Flags) -> Baskets:
    """Return the same transactions without the flagged names."""
    if not dropped.any():
        return baskets
    kept = ~dropped
    stays = kept[baskets.items]
    renumbered = np.cumsum(kept, dtype=np.int32) - np.int32(1)
    starts = np.searchsorted(np.flatnonzero(stays), baskets.starts)
    return Baskets(baskets.text, baskets.begins[kept], baskets.ends[kept], renumbered[baskets.items[stays]], starts)


def without_empty_rows(baskets: Baskets) -> Baskets:
    """Return the transactions that hold an item."""
    lengths = np.diff(baskets.starts)
    return baskets if lengths.all() else baskets._replace(starts=starts_of(lengths[lengths > 0]))


def joined(baskets: Baskets, separator: bytes, opening: bytes = b"", closing: bytes = b"\n") -> bytes:
    """Return each transaction as `opening`, its names with `separator` between them, and `closing`."""
    names = int((baskets.ends - baskets.begins)[baskets.items].sum())
    room = names + len(separator) * len(baskets.items) + len(opening + closing) * baskets.size
    out, marks = np.empty(room + STRIDE, np.uint8), (opening, separator, closing)
    bounds = starts_of(np.array(list(map(len, marks))))
    size = _join(baskets._replace(text=padded(baskets.text.tobytes())), padded(b"".join(marks)), bounds, out)
    return out[:size].tobytes()


@leaf
def _join(baskets: Baskets, marks: Bytes, bounds: Longs, out: Bytes) -> int:
    text, begins, ends, items, starts = baskets
    opening, separator, closing, stop = bounds[0], bounds[1], bounds[2], bounds[3]
    size: int = starts[0]  # A literal 0 would compile the callee a second time.
    for row in range(len(starts) - 1):
        size = copy_span(marks, opening, separator, out, size)
        for at in range(starts[row], starts[row + 1]):
            if at > starts[row]:
                size = copy_span(marks, separator, closing, out, size)
            size = copy_span(text, begins[items[at]], ends[items[at]], out, size)
        size = copy_span(marks, closing, stop, out, size)
    return size
