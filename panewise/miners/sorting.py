"""Sorts for kernels that may not allocate."""

from panewise.arrays import Ints, Longs
from panewise.jit import inner, leaf
from panewise.miners.runs import rank_run

_LONG_RUN = 1024


@inner
def sort_by_key(values: Ints, keys: Ints | Longs) -> None:
    """Sort `values` by rising `keys[value]`. A Shell sort: for a few values it is an insertion sort."""
    gap = 1
    while gap * 9 < len(values):
        gap = gap * 3 + 1
    while gap:
        for i in range(gap, len(values)):
            value = values[i]
            key = keys[value]
            to = i
            while to >= gap and keys[values[to - gap]] > key:
                values[to] = values[to - gap]
                to -= gap
            values[to] = value
        gap //= 3


@leaf
def sort_runs(values: Ints, keys: Ints, starts: Longs, out: Ints, scratch: Ints) -> None:
    """Store each run of `values` in the order of its `keys`, which are distinct within it. `scratch` is as long."""
    for run in range(len(starts) - 1):
        begin, end = starts[run], starts[run + 1]
        if end - begin <= _LONG_RUN:
            rank_run(scratch, keys, begin, end)
            continue
        for i in range(begin, end):
            out[i] = i
        sort_by_key(out[begin:end], keys)
        for i in range(begin, end):
            scratch[out[i]] = i
    for i in range(len(values)):
        out[scratch[i]] = values[i]
