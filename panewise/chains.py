"""Hash chains through the rows of a table. One column holds the next row, and row 0 ends every chain."""

from panewise.arrays import Ints, Longs
from panewise.jit import inner


@inner
def link(buckets: Ints, bucket: int, table: Ints | Longs, column: int, row: int) -> None:
    """Put a row at the head of a bucket's chain."""
    table[row, column] = buckets[bucket]
    buckets[bucket] = row


@inner
def unlink(buckets: Ints, bucket: int, table: Ints | Longs, column: int, row: int) -> None:
    """Take a row out of its bucket's chain."""
    before = buckets[bucket]
    if before == row:
        buckets[bucket] = table[row, column]
        return
    while table[before, column] != row:
        before = table[before, column]
    table[before, column] = table[row, column]
