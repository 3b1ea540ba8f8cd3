"""A window's result, and its JSON records."""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import orjson

from panewise.arrays import Longs
from panewise.miners.itemsets import Itemsets, Packed, as_runs
from panewise.miners.rules import Rules
from panewise.worker.spelling import (
    Lines,
    as_phrases,
    itemset_lines,
    itemset_starts,
    itemset_text,
    json_names,
    json_rule_lines,
)
from panewise.worker.vocabulary import Names

FORMAT_VERSION = 1
PART_BYTES = 900_000
"""The largest record, unless the caller knows better. Kafka's default limit is about 1 MB."""

_FRAME_BYTES = len('"part":1000000000,"parts":1000000000,"itemsets":[],"rules":[]}')


class Result:
    """One window's answer. It shares nothing with the pipeline, so it stays valid while the window moves on."""

    def __init__(self, header: dict[str, Any], names: Names, listed: Itemsets | Packed, rules: Rules | None) -> None:
        self.header = header
        """The fields that every part repeats."""
        self.rules = rules
        self._names, self._listed = names, listed

    @property
    def size(self) -> int:
        """The number of itemsets."""
        return len(self._listed.keys if isinstance(self._listed, Packed) else self._listed.counts)

    @cached_property
    def itemsets(self) -> Itemsets:
        """Their items are indices into `names`."""
        return as_runs(self._listed)

    @cached_property
    def names(self) -> list[str]:
        """The names of the items, by code point."""
        text = self._names.text.tobytes()
        return [text[begin:end].decode() for begin, end in pairwise(self._names.starts.tolist())]

    def lines(self, names: list[bytes], opening: bytes, separator: bytes, middle: bytes, closing: bytes) -> Lines:
        """Write each itemset as: opening, its `names` with the separator between them, middle, count, closing."""
        separated = Names.of([name + separator for name in names])
        return itemset_lines(self.itemsets, separated, Names.of([opening, middle, closing]), len(separator))

    def parts(self, max_bytes: int = PART_BYTES) -> list[bytes]:
        """Return the JSON records: the itemsets and then the rules, as many in each as fit `max_bytes`, or else one."""
        names, header = json_names(self._names), orjson.dumps(self.header)[:-1]
        itemsets, words = as_phrases(self._listed, names) if isinstance(self._listed, Packed) else (self._listed, names)
        starts = itemset_starts(itemsets, words)
        rules = None if self.rules is None else json_rule_lines(self.rules, self.itemsets, names)
        cuts = _cut([starts, rules.starts] if rules else [starts], max_bytes - len(header) - _FRAME_BYTES)
        records = []
        for part, (begins, ends) in enumerate(pairwise(cuts), 1):
            # Each part is written on its own, so that it is still in the CPU's cache when it is joined.
            text = itemset_text(itemsets, words, starts, begins[0], ends[0])
            pieces: list[bytes | memoryview]
            pieces = [header, b',"part":%d,"parts":%d,"itemsets":[' % (part, len(cuts) - 1), text[:-1].data]
            if rules:
                pieces += b'],"rules":[', rules.text[rules.starts[begins[1]] : rules.starts[ends[1]]][:-1].data
            records.append(b"".join([*pieces, b"]}"]))
        return records


def _cut(lists: list[Longs], room: int) -> list[list[int]]:
    """Return, for each border between parts, how many lines of each list, given by their starts, come before it."""
    sizes = [len(starts) - 1 for starts in lists]
    cuts = [[0] * len(lists)]
    while len(cuts) == 1 or cuts[-1] != sizes:
        cut, left = cuts[-1].copy(), room
        for i, starts in enumerate(lists):
            begin = cut[i]
            fitting = int(np.searchsorted(starts, starts[begin] + left, "right")) - 1
            cut[i] = min(max(fitting, begin + (left == room)), sizes[i])
            left -= int(starts[cut[i]] - starts[begin])
            if cut[i] < sizes[i]:
                break
        cuts.append(cut)
    return cuts
