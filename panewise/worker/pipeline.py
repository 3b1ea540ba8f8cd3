"""The one pipeline: transactions in, cut into panes, each window's result out. It knows nothing of Kafka."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from panewise.arrays import Longs, starts_of
from panewise.baskets import Baskets
from panewise.jit import leaf
from panewise.miners.answers import Answers, new_miner
from panewise.miners.miner import Pane
from panewise.worker.encode import FORMAT_VERSION, Result
from panewise.worker.settings import Settings
from panewise.worker.vocabulary import Vocabulary

PARTITION, OFFSET, TIME = range(3)
"""Columns of `origins`, which has a row for each transaction."""
NO_TIME = -1

_LATEST = np.iinfo(np.int64).max


class _Extent(NamedTuple):
    """Where the transactions of one pane came from."""

    size: int
    offsets: dict[int, tuple[int, int]]
    """The first and the last, by partition."""
    earliest: int
    latest: int


class Pipeline:
    """A sliding window over one partition or, if `partition` is None, a whole topic. Use from one thread at a time."""

    def __init__(self, settings: Settings, topic: str, partition: int | None) -> None:
        self._settings, self._topic, self._partition = settings, topic, partition
        self._vocabulary = Vocabulary()
        self._miner = new_miner(settings.miner)
        required = self._vocabulary.take(Baskets.of([settings.query.with_items])).items
        self._answers = Answers(self._miner, settings.query, required, self._vocabulary.by_name)
        self._queue: deque[tuple[Pane, Longs]] = deque()
        self._extents: deque[_Extent] = deque()
        self.queued = 0
        """Transactions that were fed and are not yet in the window."""
        self.transactions = 0
        """Transactions in the window."""

    @property
    def ready(self) -> bool:
        """Whether a whole pane is queued."""
        return self._settings.pane_size is not None and self.queued >= self._settings.pane_size

    @property
    def full(self) -> bool:
        """Whether the window has all its panes."""
        return len(self._extents) == (self._settings.window_panes if self._settings.pane_size else 1)

    @property
    def nodes(self) -> int:
        """The size of the miner's tree."""
        return self._miner.nodes

    def feed(self, baskets: Baskets, origins: Longs) -> None:
        """Queue some transactions."""
        if baskets.size:
            self._queue.append((self._vocabulary.take(baskets), origins))
            self.queued += baskets.size

    def slide(self) -> None:
        """Move the window on by the next pane or, with no pane size, make all that is queued the window."""
        if self.full:
            self._vocabulary.release(self._miner.expire())
            self.transactions -= self._extents.popleft().size
        pane, origins = self._dequeue(self._settings.pane_size or self.queued)
        self._miner.add(pane)
        self._extents.append(self._extent(origins))
        self.transactions += pane.size

    def result(self, window: int, gap: bool = False) -> Result:
        """Mine the window as it stands."""
        answer = self._answers.answer(self.transactions)
        header = {"v": FORMAT_VERSION, **self._place(window), "transactions": self.transactions}
        header |= {"min_count": answer.min_count, "limited": answer.limited, "gap": gap}
        return Result(header, self._vocabulary.names(answer.ids), answer.itemsets, answer.rules)

    def _dequeue(self, size: int) -> tuple[Pane, Longs]:
        """Take transactions off the queue. A batch that is partly taken stays there, with its first starts cut off."""
        self.queued -= size
        panes, places = [], []
        while size:
            batch, origins = self._queue.popleft()
            taken = min(size, batch.size)
            starts = batch.starts[: taken + 1]
            panes.append(Pane(batch.items[starts[0] : starts[-1]], starts - starts[0]))
            places.append(origins[:taken])
            if taken < batch.size:
                self._queue.appendleft((Pane(batch.items, batch.starts[taken:]), origins[taken:]))
            size -= taken
        if len(panes) == 1:
            return panes[0], places[0]
        lengths = np.concatenate([np.diff(pane.starts) for pane in panes])
        return Pane(np.concatenate([pane.items for pane in panes]), starts_of(lengths)), np.concatenate(places)

    def _extent(self, origins: Longs) -> _Extent:
        offsets = {}
        if self._partition is None:
            partitions, firsts = np.unique(origins[:, PARTITION], return_index=True)
            _, lasts = np.unique(origins[::-1, PARTITION], return_index=True)
            ends = zip(origins[firsts, OFFSET].tolist(), origins[-1 - lasts, OFFSET].tolist(), strict=True)
            offsets = dict(zip(partitions.tolist(), ends, strict=True))
        else:
            offsets[self._partition] = int(origins[0, OFFSET]), int(origins[-1, OFFSET])
        return _Extent(len(origins), offsets, *_time_span(origins))

    def _place(self, window: int) -> dict[str, Any]:
        """Return the header fields that say which transactions the window holds."""
        topic, partition, extents = self._topic, self._partition, self._extents
        *_, earliest, latest = zip(*extents, strict=True)
        times = (min(earliest), max(latest)) if max(latest) >= 0 else (None, None)
        first = last = None
        if partition is None:
            firsts = {source: ends[0] for extent in reversed(extents) for source, ends in extent.offsets.items()}
            lasts = {source: ends[1] for extent in extents for source, ends in extent.offsets.items()}
            ranges = [{"partition": p, "first_offset": firsts[p], "last_offset": lasts[p]} for p in sorted(firsts)]
            name, more = f"{topic}/all/{window}", {"ranges": ranges}
        else:
            first, last = extents[0].offsets[partition][0], extents[-1].offsets[partition][1]
            name, more = f"{topic}/{partition}/{first}-{last}", {}
        return {
            **{"id": name, "topic": topic, "partition": partition, "window": window},
            **{"first_offset": first, "last_offset": last, **more, "start_time": times[0], "end_time": times[1]},
        }


@leaf
def _time_span(origins: Longs) -> tuple[int, int]:
    earliest, latest = _LATEST, NO_TIME
    for t in range(len(origins)):
        time = origins[t, TIME]
        earliest, latest = min(earliest, time if time >= 0 else _LATEST), max(latest, time)
    return earliest, latest
