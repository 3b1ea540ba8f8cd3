"""Records to batches of transactions: the one step in which an input partition and the merge topic differ."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from confluent_kafka import Message

from panewise.arrays import Longs
from panewise.baskets import Baskets
from panewise.worker.events_decoder import Decoder
from panewise.worker.extent import OFFSET
from panewise.worker.metrics import Metrics
from panewise.worker.service.dead_letters import dead_letter, log_bad_records
from panewise.worker.service.forwarded import GAP, MalformedError, unpack
from panewise.worker.service.outputs import Sink
from panewise.worker.service.reader import Run, values_of
from panewise.worker.service.stage import Records

_NO_BASKETS = Baskets.of([])
_NO_ORIGINS = np.empty((0, 3), np.int64)
_NO_OFFSETS = np.empty(0, np.int64)


class Letter(NamedTuple):
    """The dead letter for the record at `offset`."""

    offset: int
    records: list[Records]


class Batch(NamedTuple):
    """What the records before offset `end` held. A record is never spread over two batches."""

    end: int
    baskets: Baskets = _NO_BASKETS
    origins: Longs = _NO_ORIGINS
    offsets: Longs = _NO_OFFSETS
    """By transaction: the offset of the record that held it."""
    letters: Sequence[Letter] = ()
    flags: int = 0
    """Those of a forwarded batch."""

    @property
    def size(self) -> int:
        """Roughly its bytes."""
        arrays = sum(array.nbytes for array in (*self.baskets, self.origins, self.offsets))
        return 1000 + arrays + sum(records.size() for letter in self.letters for records in letter.records)

    def rows(self, first: int, stop: int) -> "Batch":
        """Return the batch with only these of its transactions."""
        starts = self.baskets.starts[first : stop + 1]
        baskets = self.baskets._replace(items=self.baskets.items[starts[0] : starts[-1]], starts=starts - starts[0])
        return self._replace(baskets=baskets, origins=self.origins[first:stop], offsets=self.offsets[first:stop])


class Decoding:
    """Decodes for all of a worker's partitions. What is re-read is not counted, logged or dead-lettered again."""

    def __init__(self, decoder: Decoder, dead_letters: Sink, metrics: Metrics) -> None:
        self._decoder = decoder
        self._dead_letters = dead_letters
        self._metrics = metrics

    def events(self, run: Run, reread: bool) -> Iterator[Batch]:
        """Decode a run of the input topic."""
        if run.messages:
            yield self.batch(run.messages, run.origins(), reread)._replace(end=run.end)
        else:
            yield Batch(run.end)

    def batch(self, messages: list[Message], origins: Longs, reread: bool = False) -> Batch:
        """Decode input records of any partitions, given a row of `origins` for each."""
        with self._metrics.stage["decode"].time():
            baskets, kept, bad, filtered = self._decoder.decode(values_of(messages))
        if len(kept) < len(messages):
            origins = origins[kept]
        letters = []
        if not reread:
            self._metrics.events.inc(len(messages))
            self._metrics.filtered.inc(filtered)
            letters = self.letters([(messages[index], reason) for index, reason in bad])
        return Batch(0, baskets, origins, origins[:, OFFSET].copy(), letters)

    def forwarded(self, run: Run, reread: bool) -> Iterator[Batch]:
        """Decode a run of the merge topic."""
        for message, offset in zip(run.messages, run.offsets.tolist(), strict=True):
            try:
                baskets, origins, flags = unpack(message.value() or b"")
            except MalformedError as reason:
                if not reread:
                    yield Batch(offset + 1, letters=self.letters([(message, str(reason))]), flags=GAP)
            else:
                yield Batch(offset + 1, baskets, origins, np.full(baskets.size, offset), flags=0 if reread else flags)
        yield Batch(run.end)

    def letters(self, bad: list[tuple[Message, str]]) -> list[Letter]:
        """Return a dead letter for each record and reason, and log the first."""
        if bad:
            log_bad_records(self._dead_letters, len(bad), *bad[0])
        return [Letter(each.offset() or 0, dead_letter(self._dead_letters, each, reason)) for each, reason in bad]
