"""The stage that slides one window over one partition, and knows the checkpoint at every step."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from prometheus_client import Counter

from panewise.cluster import Partition
from panewise.worker.advice import limit_advice
from panewise.worker.encode import PART_BYTES, Result
from panewise.worker.metrics import Metrics
from panewise.worker.pipeline import Pipeline
from panewise.worker.service.checkpoint import Mark
from panewise.worker.service.decoding import Batch, Letter
from panewise.worker.service.forwarded import GAP, RESTART
from panewise.worker.service.outputs import Sink
from panewise.worker.service.reader import Run
from panewise.worker.service.recovery import GAP_ADVICE, Found, Plan
from panewise.worker.service.stage import Records, Stage
from panewise.worker.settings import Settings

log = logging.getLogger(__name__)


class WindowSetup(NamedTuple):
    """What all of a worker's windows share."""

    settings: Settings
    topic: str
    """The input topic."""
    decode: Callable[[Run, bool], Iterator[Batch]]
    results: Sink
    metrics: Metrics


class Window(Stage):
    """The worker's loop calls `accept`, which decodes. The mining thread calls `step`, which does all the rest."""

    def __init__(self, plan: Plan, source: int | None, setup: WindowSetup) -> None:
        super().__init__()
        self.partition = plan.partition
        self._plan, self._source, self._setup = plan, source, setup
        self._pane_size = setup.settings.pane_size or 1
        self._committed = plan.checkpoint.position
        self._number, self._gap = plan.checkpoint.window, plan.checkpoint.gap
        self._inbox: deque[Batch] = deque()
        self._accepted = self._finished = self._working = 0
        self._letters: deque[Letter] = deque()
        self._reread: int | None = 0
        """Transactions found before the committed position, until it is reached."""
        self._opened = time.perf_counter()
        self._end = plan.checkpoint.start
        self._checkpointed: Mark | None = None
        self._empty_window()
        self._enqueue(Batch(self._end.offset))

    def accept(self, run: Run) -> None:
        if run.end <= self._committed.offset:
            parts = [(run, True)]
        elif len(run.offsets) and run.offsets[0] < self._committed.offset:
            parts = list(zip(run.split(self._committed.offset), (True, False), strict=True))
        else:
            parts = [(run, False)]
        for part, reread in parts:
            for batch in self._setup.decode(part, reread):
                self._enqueue(batch)

    def backlog(self, partition: Partition) -> int:
        return self._accepted - self._finished

    @property
    def busy(self) -> bool:
        return self._accepted > self._finished

    @property
    def nodes(self) -> int:
        """The size of the tree."""
        return self._pipeline.nodes

    @property
    def transactions(self) -> int:
        """Those in the window."""
        return self._pipeline.transactions

    def progress(self) -> tuple[int, int]:
        """Return the transactions that the window has so far, and the number that it must have to give a result."""
        needed = self._pane_size * self._setup.settings.window_panes
        return min(needed, self._fed), needed

    def step(self) -> None:
        """Slide by one pane, or else take in one batch. Call this only while `busy`."""
        if self._pane_ends:
            self._slide()
        else:
            self._take(self._inbox.popleft())
        if not self._pane_ends:
            if self._end >= self._committed and self._end != self._checkpointed:
                self._publish([], self._end, self._pipeline.queued, [])
                self._note_rebuilt()
            self._finished += self._working

    def _enqueue(self, batch: Batch) -> None:
        self._inbox.append(batch)
        self._accepted += batch.size

    def _empty_window(self) -> None:
        self._pipeline = Pipeline(self._setup.settings, self._setup.topic, self._source)
        self._fed = self._kept = 0
        """`_kept` counts the transactions in the window that the next window will have too."""
        self._pane_starts: deque[Mark] = deque()
        """Of each pane that the next window will have, whole or not."""
        self._pane_ends: deque[Mark] = deque()
        """Of each whole pane that has yet to enter the window."""

    def _take(self, batch: Batch) -> None:
        self._working = batch.size
        if batch.flags & RESTART:
            log.warning(
                "%s: the input was reset, or is read under other settings: the window begins anew", self.partition
            )
            self._empty_window()
        self._gap |= bool(batch.flags & GAP)
        self._letters += batch.letters
        # `first` and `index` count from the start of the batch, though its first record may be partly done.
        size, first = batch.baskets.size, self._before(batch, self._plan.checkpoint.start)
        self._end = max(self._end, Mark(batch.end))
        if self._reread is not None:
            self._count_reread(max(0, self._before(batch, self._committed) - first))
        pane = self._pane_size
        self._pane_starts += (_mark(batch, index) for index in range(first + -self._fed % pane, size, pane))
        self._pane_ends += (_mark_after(batch, index) for index in range(first + ~self._fed % pane, size, pane))
        self._fed += size - first
        rest = batch.rows(first, size) if first else batch
        self._pipeline.feed(rest.baskets, rest.origins)

    @staticmethod
    def _before(batch: Batch, mark: Mark) -> int:
        """Return how many of a batch's transactions lie before `mark`."""
        offsets = batch.offsets
        if not len(offsets) or offsets[0] > mark.offset:
            return 0
        return min(int(offsets.searchsorted(mark.offset)) + mark.done, int(offsets.searchsorted(mark.offset, "right")))

    def _count_reread(self, transactions: int) -> None:
        """Compaction removes records in silence. Only their number shows it."""
        assert self._reread is not None
        self._reread += transactions
        if self._end >= self._committed:
            if self._plan.found is Found.CHECKPOINT and self._reread != self._plan.checkpoint.transactions:
                found = f"{self._reread} of {self._plan.checkpoint.transactions} transactions are left"
                log.error("%s: %s; %s", self.partition, GAP_ADVICE, found, extra=self.partition.fields)
                self._setup.metrics.gaps.inc()
                self._gap = True
            self._reread = None

    def _note_rebuilt(self) -> None:
        if self._opened and self._plan.checkpoint.start < self._committed:
            seconds = time.perf_counter() - self._opened
            self._setup.metrics.rebuilds.inc()
            self._setup.metrics.stage["rebuild"].observe(seconds)
            log.info("%s: rebuilt the window in %.2f s", self.partition, seconds, extra=self.partition.fields)
        self._opened = 0.0

    def _slide(self) -> None:
        pipeline, stage = self._pipeline, self._setup.metrics.stage
        began = time.perf_counter()
        pipeline.slide()
        slid = time.perf_counter()
        stage["slide"].observe(slid - began)
        end = self._pane_ends.popleft()
        self._kept = pipeline.transactions - pipeline.full * self._pane_size
        if pipeline.full:
            self._pane_starts.popleft()
        if pipeline.full and end > self._committed:
            self._note_rebuilt()
            result = pipeline.result(self._number, self._gap)
            mined = time.perf_counter()
            records = self._records(result)
            stage["mine"].observe(mined - slid)
            stage["encode"].observe(time.perf_counter() - mined)
            self._number, self._gap = self._number + 1, False
            metrics, limited = self._setup.metrics, result.header["limited"]
            counts = [(metrics.windows, 1), (metrics.itemsets, result.size), (metrics.limited, int(limited))]
            self._publish(records, end, 0, counts)
            if limited:
                advice = limit_advice(result.header["id"], result.header["min_count"], self._setup.settings.query)
                log.warning("%s", advice, extra=self.partition.fields)

    def _records(self, result: Result) -> list[Records]:
        sink, changes = self._setup.results, self._plan.changes
        parts = result.parts(min(PART_BYTES, sink.max_bytes))
        key = f"{self._setup.topic}/{'all' if self._source is None else self._source}".encode()
        return [Records(sink.name, [key] * len(parts), parts), *(changes.records(result) if changes else ())]

    def _publish(self, records: list[Records], position: Mark, queued: int, counts: list[tuple[Counter, int]]) -> None:
        """Emit `records`, the dead letters before `position`, and the checkpoint there."""
        while self._letters and self._letters[0].offset < position.offset:
            records += self._letters.popleft().records
            counts.append((self._setup.metrics.bad_records, 1))
        transactions = self._kept + queued
        checkpoint = self._plan.checkpoint._replace(
            start=self._pane_starts[0] if transactions else position,
            position=position,
            transactions=transactions,
            window=self._number,
            gap=self._gap,
        )
        self._checkpointed = position
        self.emit(records, {self.partition: checkpoint}, counts)


def _mark(batch: Batch, index: int) -> Mark:
    """Return the place just before a transaction."""
    offset = int(batch.offsets[index])
    return Mark(offset, index - int(batch.offsets.searchsorted(offset)))


def _mark_after(batch: Batch, index: int) -> Mark:
    offset = int(batch.offsets[index])
    shares_record = index + 1 < len(batch.offsets) and batch.offsets[index + 1] == offset
    return _mark(batch, index + 1) if shares_record else Mark(offset + 1)
