"""What the worker's loop asks of the stages that turn records into output."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from prometheus_client import Counter

from panewise.arrays import Bytes
from panewise.cluster import Partition
from panewise.worker.service.checkpoint import Checkpoint
from panewise.worker.service.reader import Run

ANY_PARTITION = -1
MAX_UNSENT_BYTES = 64 << 20
"""Work stops while this much output awaits a commit."""

Headers = list[tuple[str, str | bytes | None]]


class Records(NamedTuple):
    """Records for one topic."""

    topic: str
    keys: Sequence[bytes | None]
    values: Sequence[bytes | Bytes | None]
    partition: int = ANY_PARTITION
    headers: Headers | None = None

    def size(self) -> int:
        """Return roughly how many bytes they take."""
        headers = (value for _, value in self.headers or ())
        pieces = chain(self.keys, self.values, headers)
        return sum(len(piece) for piece in pieces if piece is not None) + 100 * len(self.values)


class Output(NamedTuple):
    """Records, and the checkpoints that hold once they are published. They commit together or not at all."""

    records: list[Records]
    checkpoints: dict[Partition, Checkpoint]
    counts: list[tuple[Counter, int]]
    """What to add to the metrics then."""
    size: int


class Stage(ABC):
    """Lives while the worker owns its partitions. What it has not committed goes with it.

    One thread emits output and another settles it, so each of them has a running total of its own.
    """

    def __init__(self) -> None:
        self.outbox: deque[Output] = deque()
        self.committed: dict[Partition, Checkpoint] = {}
        self._emitted = self._settled = 0

    @abstractmethod
    def accept(self, run: Run) -> None:
        """Take a partition's next records."""

    @abstractmethod
    def backlog(self, partition: Partition) -> int:
        """Return roughly how many bytes of a partition are accepted and waiting."""

    @property
    @abstractmethod
    def busy(self) -> bool:
        """Whether something accepted has yet to reach the outbox."""

    @property
    def unsent(self) -> int:
        """The bytes in the outbox."""
        return self._emitted - self._settled

    def emit(
        self, records: list[Records], checkpoints: dict[Partition, Checkpoint], counts: Iterable[tuple[Counter, int]]
    ) -> None:
        """Add to the outbox."""
        size = sum(map(Records.size, records)) + 500 * len(checkpoints)
        self._emitted += size
        self.outbox.append(Output(records, checkpoints, list(counts), size))

    def settle(self, outputs: int) -> None:
        """Remove the oldest `outputs`, which are now committed."""
        for _ in range(outputs):
            output = self.outbox.popleft()
            self._settled += output.size
            self.committed |= output.checkpoints
            for counter, count in output.counts:
                counter.inc(count)
