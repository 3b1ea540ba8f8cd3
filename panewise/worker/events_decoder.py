"""Kafka values to transactions, a batch at a time.

A kernel cuts the items straight from the records' bytes. `Rules` reads the records that the kernel is not sure of, one
at a time, and gives the reasons for bad ones.
"""

from typing import NamedTuple, cast

import numpy as np

from panewise.arrays import Longs, starts_of
from panewise.baskets import MAX_ITEM_BYTES, MAX_ITEMS, Baskets
from panewise.producers.batches import without_names
from panewise.producers.fimi import split_lines
from panewise.worker.events import EventOptions
from panewise.worker.events_exclusion import Exclusion
from panewise.worker.events_routes import routes_of
from panewise.worker.events_rules import JSON_OPENINGS, BadRecord, Rules, is_text
from panewise.worker.events_scan import FILTERED, scan_events
from panewise.worker.events_tokens import UNSURE


class Decoded(NamedTuple):
    """What a batch of values held. Tombstones appear nowhere."""

    baskets: Baskets
    kept: Longs
    """For each transaction, the index of its value."""
    bad: list[tuple[int, str]]
    """The index of each bad record, and the reason."""
    filtered: int


class Decoder:
    """Decodes values under one set of options. One thread at a time may use it."""

    def __init__(self, options: EventOptions) -> None:
        self._rules = Rules(options)
        self._routes = routes_of(self._rules)
        self._exclusion = Exclusion(options.exclude) if options.exclude else None

    def warm_up(self) -> None:
        """Compile or load the kernels that `decode` needs."""
        self.decode([b"a"])
        self.exclude(Baskets.of([["a"]]))

    def decode(self, values: list[bytes | None]) -> Decoded:
        """Return the transactions among `values`, in order."""
        present = cast(list[bytes], values) if all(values) else [value or b"" for value in values]
        baskets, lengths = _scan_words(present) if self._rules.text else scan_events(present, self._routes)
        kept, filtered = np.flatnonzero(lengths >= 0), int(np.count_nonzero(lengths == FILTERED))
        rows: dict[int, list[str]] = {}
        bad = []
        for index in np.flatnonzero(lengths == UNSURE).tolist():
            if (value := values[index]) is not None:
                try:
                    if (names := self._rules.transaction(value)) is None:
                        filtered += 1
                    else:
                        rows[index] = names
                except BadRecord as reason:
                    bad.append((index, str(reason)))
        if rows:
            places = np.searchsorted(kept, list(rows))
            baskets = _inserted(baskets, places, Baskets.of(list(rows.values())))
            kept = np.insert(kept, places, list(rows))
        return Decoded(self.exclude(baskets), kept, bad, filtered)

    def exclude(self, baskets: Baskets) -> Baskets:
        """Drop the items that match `--exclude-item`. Every transaction stays."""
        return self._exclusion.apply(baskets) if self._exclusion else baskets


def _scan_words(values: list[bytes]) -> tuple[Baskets, Longs]:
    """Do for text values what `scan_events` does for JSON."""
    sizes = np.fromiter(map(len, values), np.int64, len(values))
    data = b"\n".join(values) + b"\n"
    if data.count(b"\n") != len(values):
        data = b"".join([value.replace(b"\n", b" ") + b"\n" for value in values])
    baskets = split_lines(data)
    lengths = np.diff(baskets.starts)
    unsure = (sizes == 0) | (lengths > MAX_ITEMS)
    long_names = np.flatnonzero(baskets.ends - baskets.begins > MAX_ITEM_BYTES)
    unsure[np.searchsorted(baskets.starts, long_names, side="right") - 1] = True
    if b'"' in data or not is_text(data):
        unsure |= [value.startswith(JSON_OPENINGS) or not is_text(value) for value in values]
    if unsure.any():
        baskets = without_names(baskets, np.repeat(unsure, lengths))._replace(starts=starts_of(lengths[~unsure]))
    return baskets, np.where(unsure, UNSURE, lengths)


def _inserted(baskets: Baskets, places: Longs, more: Baskets) -> Baskets:
    """Return a batch with each transaction of `more` before the one at its place."""
    lengths = np.diff(more.starts)
    return Baskets(
        np.concatenate((baskets.text, more.text)),
        np.concatenate((baskets.begins, more.begins + len(baskets.text))),
        np.concatenate((baskets.ends, more.ends + len(baskets.text))),
        np.insert(baskets.items, np.repeat(baskets.starts[places], lengths), more.items + len(baskets.begins)),
        starts_of(np.insert(np.diff(baskets.starts), places, lengths)),
    )
