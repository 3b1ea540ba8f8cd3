"""A window's result, and its JSON records."""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import orjson

from panewise.arrays import Bytes
from panewise.miners.itemsets import Itemsets, Listed, Packed, as_runs
from panewise.miners.rules import Rules
from panewise.worker.spelling import Lines, Page, Section, itemset_lines, json_itemsets, json_names, json_rules
from panewise.worker.vocabulary import Names

FORMAT_VERSION = 1
PART_BYTES = 900_000
"""The largest record, unless the caller knows better. Kafka's default limit is about 1 MB."""

_FRAME_BYTES = len('"part":1000000000,"parts":1000000000,"itemsets":[],"rules":[]}')
_BLOCK_BYTES = 30 << 20
"""Records are written into blocks of up to this size, which the allocator reuses and maps in huge pages."""


class Result:
    """One window's answer. It shares nothing with the pipeline, so it stays valid while the window moves on."""

    def __init__(self, header: dict[str, Any], names: Names, listed: Listed, rules: Rules | None) -> None:
        self.header = header
        """The fields that every part repeats."""
        self.rules = rules
        self._names, self._listed = names, listed

    @property
    def size(self) -> int:
        """The number of itemsets."""
        return len(self._listed.keys if isinstance(self._listed, Packed) else self._listed.order)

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

    def parts(self, max_bytes: int = PART_BYTES) -> list[Bytes]:
        """Return the JSON records: the itemsets and then the rules, as many in each as fit `max_bytes`, or else one."""
        names, header = json_names(self._names), orjson.dumps(self.header)[:-1]
        sections = [(json_itemsets(self._listed, names), b"]}" if self.rules is None else b'],"rules":[')]
        if self.rules is not None:
            sections.append((json_rules(self.rules, self.itemsets, names), b"]}"))
        gap = len(header) + _FRAME_BYTES
        bodies = _write_bodies(sections, gap, max(0, max_bytes - gap))
        records = []
        for part, (block, begin, end) in enumerate(bodies, 1):
            opening = b'%b,"part":%d,"parts":%d,"itemsets":[' % (header, part, len(bodies))
            block.data[begin - len(opening) : begin] = opening
            records.append(block[begin - len(opening) : end])
        return records


def _write_bodies(sections: list[tuple[Section, bytes]], gap: int, room: int) -> list[tuple[Bytes, int, int]]:
    """Write each part's lines, each section with its closing, after a `gap`. Return the block and the span of each.

    The lines of a part take no more than `room`.
    """
    most = sum(section.most_bytes for section, _ in sections)
    margin = gap + _FRAME_BYTES + sum(section.margin for section, _ in sections)
    done, lines = [0] * len(sections), [section.lines for section, _ in sections]
    bodies: list[tuple[Bytes, int, int]] = []
    block, at = np.empty(0, np.uint8), 0
    while not bodies or done != lines:
        if len(block) - at < min(room, most) + margin:
            block, at = np.empty(min(most + most // 64, max(room, _BLOCK_BYTES)) + margin, np.uint8), 0
        begin = at = at + gap
        left, reached = room, True
        for i, (section, closing) in enumerate(sections):
            end, first = at, done[i]
            if reached and first < section.lines:
                end, done[i] = section.write(Page(block, at, at + left, first, section.lines))
                if end == at and left == room:
                    end, done[i] = section.write(Page(block, at, len(block), first, first + 1))
            left, most, reached = left - (end - at), most - (end - at), reached and done[i] == section.lines
            at = end - (end > at) + len(closing)
            block.data[at - len(closing) : at] = closing
        bodies.append((block, begin, at))
    return bodies
