"""Sorts for kernels that may not allocate."""

from panewise.arrays import Ints, Longs
from panewise.jit import inner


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
