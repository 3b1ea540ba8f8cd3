"""A batch of transactions whose items are still text: what readers and decoders hand to the pipeline."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from panewise.arrays import Bytes, Ints, Longs, starts_of

MAX_ITEMS = 10_000
"""Items in one transaction."""
MAX_ITEM_BYTES = 1024
"""UTF-8 bytes in one item."""


class Baskets(NamedTuple):
    """Transaction `t` is `items[starts[t]:starts[t + 1]]`, and item `i` is named `text[begins[i]:ends[i]]`.

    Names are valid, non-empty UTF-8 within the limits above. They need not be distinct or all in use, and a
    transaction may repeat one. `starts[0]` is 0. All arrays are writable, so that kernels need one signature.
    """

    text: Bytes
    begins: Longs
    ends: Longs
    items: Ints
    starts: Longs

    @property
    def size(self) -> int:
        """The number of transactions."""
        return len(self.starts) - 1

    @classmethod
    def of(cls, rows: Sequence[Sequence[str]]) -> "Baskets":
        """Build a batch from lists of names."""
        words = list(chain.from_iterable(rows))
        ids = {name: index for index, name in enumerate(dict.fromkeys(words))}
        names = list(map(str.encode, ids))
        bounds = starts_of(np.fromiter(map(len, names), np.int64, len(names)))
        return cls(
            np.frombuffer(bytearray().join(names), np.uint8),
            bounds[:-1],
            bounds[1:],
            np.fromiter(map(ids.__getitem__, words), np.int32, len(words)),
            starts_of(np.fromiter(map(len, rows), np.int64, len(rows))),
        )

    def rows(self) -> list[list[str]]:
        """Return each transaction as a list of names."""
        text = self.text.tobytes()
        names = [text[begin:end].decode() for begin, end in zip(self.begins.tolist(), self.ends.tolist(), strict=True)]
        words = [names[item] for item in self.items.tolist()]
        return [words[start:stop] for start, stop in pairwise(self.starts.tolist())]
