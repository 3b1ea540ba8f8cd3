"""`--exclude-item`: drop the items whose names match a glob."""

import fnmatch
import re
from itertools import pairwise

import numpy as np

from panewise.arrays import grown
from panewise.baskets import Baskets
from panewise.producers.batches import without_names
from panewise.worker.vocabulary import Vocabulary

_REMEMBERED_NAMES = 200_000
_REMEMBERED_BYTES = 1 << 24
_UNKNOWN, _KEPT, _DROPPED = range(3)


class Exclusion:
    """Matches each name once and remembers the verdict, until so many are remembered that it starts afresh."""

    def __init__(self, globs: tuple[str, ...]) -> None:
        self._pattern = re.compile("|".join(map(fnmatch.translate, globs)))
        self._vocabulary = Vocabulary()
        self._verdicts = np.zeros(1, np.uint8)
        self._bytes = 0

    def apply(self, baskets: Baskets) -> Baskets:
        """Return the same transactions without the matching items."""
        if len(self._vocabulary) > _REMEMBERED_NAMES or self._bytes > _REMEMBERED_BYTES:
            self._vocabulary, self._bytes = Vocabulary(), 0
            self._verdicts.fill(_UNKNOWN)
        count = len(baskets.begins)
        one_name_a_row = baskets._replace(items=np.arange(count, dtype=np.int32), starts=np.arange(count + 1))
        ids = self._vocabulary.take(one_name_a_row).items
        self._verdicts = grown(self._verdicts, int(ids.max(initial=0)) + 1)
        verdicts = self._verdicts.take(ids)
        if not verdicts.all():
            new = np.unique(ids[verdicts == _UNKNOWN]).astype(np.int64)
            names = self._vocabulary.names(new)
            text = names.text.tobytes()
            matches = (self._pattern.match(text[begin:end].decode()) for begin, end in pairwise(names.starts.tolist()))
            self._verdicts[new] = [_DROPPED if match else _KEPT for match in matches]
            self._bytes += len(text)
            verdicts = self._verdicts.take(ids)
        return without_names(baskets, verdicts == _DROPPED)
