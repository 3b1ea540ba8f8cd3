"""Kafka values to transactions, a batch at a time.

Each record is settled by the first of three steps that is sure of it:

1. A kernel cuts flat events with `items`, bare lists and text values straight from their bytes.
2. orjson parses the record, the paths pick its values, orjson writes those out flat, and the kernel cuts them.
3. `Rules` reads what is left, one record at a time, and gives the reasons for bad ones.
"""

from collections.abc import Iterator
from itertools import compress
from typing import Any, NamedTuple, cast

import numpy as np
import orjson

from panewise.arrays import Flags, Longs, starts_of
from panewise.baskets import MAX_ITEM_BYTES, MAX_ITEMS, Baskets
from panewise.producers.batches import without_names
from panewise.producers.fimi import split_words
from panewise.producers.source import NEWLINE
from panewise.worker.events import EventOptions
from panewise.worker.events_exclusion import Exclusion
from panewise.worker.events_paths import MISSING, EventPath
from panewise.worker.events_rules import CONTAINERS, JSON_OPENINGS, BadRecord, Rules, is_text, without_prefix
from panewise.worker.events_scan import scan_events, scan_values

_CHUNK = 64
"""Events parsed at a time. So few stay in the CPU's cache until their items are picked."""
_BREAK = orjson.Fragment(b"\n")
_ITEMS = EventPath("items", "--items")
_NOTHING = Baskets.of([])


class Decoded(NamedTuple):
    """What a batch of values held. Tombstones appear nowhere."""

    baskets: Baskets
    kept: Longs
    """For each transaction, the index of its value."""
    bad: list[tuple[int, str]]
    """The index of each bad record, and the reason."""
    filtered: int


class _Part(NamedTuple):
    """Items of the records at the rising indices `records`. A record's items may be spread over several parts."""

    baskets: Baskets
    records: Longs


class Decoder:
    """Decodes values under one set of options. One thread at a time may use it."""

    def __init__(self, options: EventOptions) -> None:
        self._rules = Rules(options)
        self._exclusion = Exclusion(options.exclude) if options.exclude else None

    def warm_up(self) -> None:
        """Compile or load the kernels that `decode` needs."""
        if self._rules.text:
            self.decode([b"a"])
        else:
            self.exclude(scan_events(b"[1]", np.array([0, 3]), valid_utf8=True).baskets)

    def decode(self, values: list[bytes | None]) -> Decoded:
        """Return the transactions among `values`, in order."""
        rules = self._rules
        present = cast(list[bytes], values) if all(values) else [value or b"" for value in values]
        if present and not rules.text and present[0].startswith(b"\0"):
            present = list(map(without_prefix, present))
        parts: list[_Part] = []
        left: Longs = np.arange(len(values))
        filtered = 0
        if rules.text or not (rules.paths or rules.conditions):
            left = self._cut_raw(present, parts)
        if len(left) and not rules.text:
            left, filtered = self._cut_parsed(present, left, parts)
        rows: dict[int, list[str]] = {}
        bad = []
        for index in left.tolist():
            if (value := values[index]) is not None:
                try:
                    if (names := rules.transaction(value)) is None:
                        filtered += 1
                    else:
                        rows[index] = names
                except BadRecord as reason:
                    bad.append((index, str(reason)))
        if rows:
            parts.append(_Part(Baskets.of(list(rows.values())), np.array(list(rows))))
        baskets, kept = _merged(parts)
        return Decoded(self.exclude(baskets), kept, bad, filtered)

    def exclude(self, baskets: Baskets) -> Baskets:
        """Drop the items that match `--exclude-item`. Every transaction stays."""
        return self._exclusion.apply(baskets) if self._exclusion else baskets

    def _cut_raw(self, values: list[bytes], parts: list[_Part]) -> Longs:
        """Add the records that need no parser to `parts`, and return the indices of the others."""
        sizes = np.fromiter(map(len, values), np.int64, len(values))
        data = b"\n".join(values) + b"\n"
        bounds = starts_of(sizes + 1)
        if not self._rules.text:
            baskets, odd = scan_events(data, bounds, is_text(data))
        else:
            baskets = split_words(data, bounds)
            odd = (sizes == 0) | (np.diff(baskets.starts) > MAX_ITEMS)
            long_names = np.flatnonzero(baskets.ends - baskets.begins > MAX_ITEM_BYTES)
            odd[np.searchsorted(baskets.starts, long_names, side="right") - 1] = True
            if b'"' in data or not is_text(data):
                odd |= [value.startswith(JSON_OPENINGS) or not is_text(value) for value in values]
        parts.append(_settled(baskets, np.arange(len(values)), odd))
        return np.flatnonzero(odd)

    def _cut_parsed(self, values: list[bytes], records: Longs, parts: list[_Part]) -> tuple[Longs, int]:
        """Add those of `records` whose picked values are flat to `parts`.

        Return the indices of the records that are left, and how many were filtered out.
        """
        rules = self._rules
        if len(records) < len(values):
            values = [values[index] for index in records.tolist()]
        labels = rules.labels or [""]
        written: list[list[bytes]] = [[] for _ in labels]
        chosen: list[bool] = []
        for events in _parsed(values):
            if rules.conditions:
                passed = rules.selected(events)
                if not CONTAINERS.issuperset(map(type, events)):
                    passed = [ok or type(event) not in CONTAINERS for ok, event in zip(passed, events, strict=True)]
                chosen += passed
                events = list(compress(events, passed))
            if events:
                for pieces, column in zip(written, self._columns(events), strict=True):
                    pieces.append(_written(column))
        if rules.conditions:
            records = records[np.frombuffer(bytes(chosen), np.bool_)]
        scans = []
        odd = np.zeros(len(records), np.bool_)
        found = odd.copy()
        lengths = np.zeros(len(records), np.int64)
        for pieces, label in zip(written, labels, strict=True):
            data = b"".join(pieces)
            begins, ends = _cells(data)
            scan = scan_values(data, begins, ends, label.encode())
            scans.append(scan.baskets)
            found |= ends > begins
            odd |= scan.odd & (ends > begins)
            lengths += np.diff(scan.baskets.starts)
        odd |= ~found | (lengths > MAX_ITEMS)
        parts += [_settled(baskets, records, odd) for baskets in scans]
        return records[odd], len(values) - len(records)

    def _columns(self, events: list[Any]) -> list[list[Any]]:
        if self._rules.paths:
            return [path.column(events) for path in self._rules.paths]
        lists = zip(events, _ITEMS.column(events), strict=True)
        return [[items if type(items) is list else event if type(event) is list else MISSING for event, items in lists]]


def _parsed(values: list[bytes]) -> Iterator[list[Any]]:
    """Yield the events in chunks, with None for each value that is not JSON."""
    for start in range(0, len(values), _CHUNK):
        chunk = values[start : start + _CHUNK]
        events: list[Any] = []
        parsing = map(orjson.loads, chunk)
        while len(events) < len(chunk):
            try:
                events.extend(parsing)
            except orjson.JSONDecodeError:
                events.append(None)
        yield events


def _written(column: list[Any]) -> bytes:
    """Return `[A,\\n,B,\\n]` for the values A and B. orjson writes no other line feed, so `_cells` can find them."""
    spaced: list[Any] = [_BREAK] * (2 * len(column))
    spaced[::2] = column
    try:
        return orjson.dumps(spaced)
    except orjson.JSONEncodeError:
        # orjson reads deeper nesting than it writes. Any nested list stands in well: the kernel only flags it.
        return b"".join(_written([value]) for value in column) if len(column) > 1 else _written([[[]]])


def _cells(data: bytes) -> tuple[Longs, Longs]:
    """Return the span of each value in back-to-back outputs of `_written`."""
    text = np.frombuffer(data, np.uint8)
    breaks = np.flatnonzero(text == NEWLINE)
    begins = np.ones(len(breaks), np.int64)
    begins[1:] = breaks[:-1] + 2 + (text[breaks[:-1] + 1] == ord("]"))
    return begins, breaks - 1


def _settled(baskets: Baskets, records: Longs, odd: Flags) -> _Part:
    """Return the rows that are not odd, from a batch in which each item has a name of its own."""
    if not odd.any():
        return _Part(baskets, records)
    lengths = np.diff(baskets.starts)
    if lengths[odd].any():
        baskets = without_names(baskets, np.repeat(odd, lengths))
    return _Part(baskets._replace(starts=starts_of(lengths[~odd])), records[~odd])


def _merged(parts: list[_Part]) -> _Part:
    """Gather each record's items from all the parts."""
    parts = [part for part in parts if len(part.records)]
    if len(parts) < 2:
        return parts[0] if parts else _Part(_NOTHING, np.empty(0, np.int64))
    size = max(part.records[-1] for part in parts) + 1
    lengths = np.zeros(size, np.int64)
    kept = np.zeros(size, np.bool_)
    for baskets, records in parts:
        lengths[records] += np.diff(baskets.starts)
        kept[records] = True
    filled = starts_of(lengths)
    items = np.empty(filled[-1], np.int32)
    begins, ends = [], []
    names = text_size = 0
    for baskets, records in parts:
        counts = np.diff(baskets.starts)
        places = np.repeat(filled[records] - baskets.starts[:-1], counts) + np.arange(len(baskets.items))
        items[places] = baskets.items + names
        filled[records] += counts
        begins.append(baskets.begins + text_size)
        ends.append(baskets.ends + text_size)
        names += len(baskets.begins)
        text_size += len(baskets.text)
    text = np.concatenate([part.baskets.text for part in parts])
    merged = Baskets(text, np.concatenate(begins), np.concatenate(ends), items, starts_of(lengths[kept]))
    return _Part(merged, np.flatnonzero(kept))
