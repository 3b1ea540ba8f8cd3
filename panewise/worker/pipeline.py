"""The one pipeline: transactions in, cut into panes, each window's result out. It knows nothing of Kafka."""

from collections import deque

import numpy as np

from panewise.arrays import Longs, starts_of
from panewise.baskets import Baskets
from panewise.miners.answers import Answers, new_miner
from panewise.miners.miner import Pane
from panewise.worker.encode import FORMAT_VERSION, Result
from panewise.worker.extent import Extent
from panewise.worker.settings import Settings
from panewise.worker.vocabulary import Vocabulary


class Pipeline:
    """A sliding window over one partition or, if `partition` is None, a whole topic. Use from one thread at a time."""

    def __init__(self, settings: Settings, topic: str, partition: int | None) -> None:
        self._settings, self._extent = settings, Extent(topic, partition)
        self._vocabulary = Vocabulary()
        self._miner = new_miner(settings.miner)
        required = self._vocabulary.take(Baskets.of([settings.query.with_items])).items
        self._answers = Answers(self._miner, settings.query, required, self._vocabulary.by_name)
        self._queue: deque[tuple[Pane, Longs]] = deque()
        self.queued = 0
        """Transactions that were fed and are not yet in the window."""

    @property
    def transactions(self) -> int:
        """Transactions in the window."""
        return self._extent.transactions

    @property
    def ready(self) -> bool:
        """Whether a whole pane is queued."""
        return self._settings.pane_size is not None and self.queued >= self._settings.pane_size

    @property
    def full(self) -> bool:
        """Whether the window has all its panes."""
        return self._extent.panes == (self._settings.window_panes if self._settings.pane_size else 1)

    @property
    def nodes(self) -> int:
        """The size of the miner's tree."""
        return self._miner.nodes

    def feed(self, baskets: Baskets, origins: Longs) -> None:
        """Queue some transactions. `origins` has the columns that `extent` names."""
        if baskets.size:
            self._queue.append((self._vocabulary.take(baskets), origins))
            self.queued += baskets.size

    def slide(self) -> None:
        """Move the window on by the next pane or, with no pane size, make all that is queued the window."""
        if self.full:
            self._vocabulary.release(self._miner.expire())
            self._extent.expire()
        pane, origins = self._dequeue(self._settings.pane_size or self.queued)
        self._miner.add(pane)
        self._extent.add(origins)

    def result(self, window: int, gap: bool = False) -> Result:
        """Mine the window as it stands."""
        answer = self._answers.answer(self.transactions)
        header = {"v": FORMAT_VERSION, **self._extent.fields(window)}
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
