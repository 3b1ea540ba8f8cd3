"""The first stage of topic scope: decodes a worker's partitions, in order of event time, into the merge topic."""

import time
from collections.abc import Iterator

import numpy as np
from confluent_kafka import Message

from panewise.arrays import Longs
from panewise.cluster import Partition
from panewise.worker.extent import OFFSET, TIME
from panewise.worker.metrics import Metrics
from panewise.worker.service.checkpoint import Checkpoint, Mark
from panewise.worker.service.decoding import Batch, Decoding
from panewise.worker.service.forwarded import GAP, RESTART, Forwarded, pack, signal
from panewise.worker.service.outputs import Sink
from panewise.worker.service.reader import Run, picked
from panewise.worker.service.recovery import Found, Plan
from panewise.worker.service.stage import MAX_UNSENT_BYTES, Records, Stage

BATCH_EVENTS = 16_384
PATIENCE_SECONDS = 5.0
"""A partition that has more to give, but gives nothing for this long, no longer holds the others back."""
NO_LIMIT = int(np.iinfo(np.int64).max)

_MESSAGE_BYTES = 250
_FLAGS = {
    Found.RECORDS_GONE: GAP,
    # No window may span these: its ranges would not say what it holds.
    Found.OTHER_SETTINGS: RESTART,
    Found.NO_CHECKPOINT: RESTART,
    Found.OTHER_TOPIC: RESTART,
}


class _Queue:
    """One partition's records that wait for their turn."""

    def __init__(self, plan: Plan) -> None:
        self.base = plan.checkpoint
        self.emitted: Checkpoint | None = None
        self.messages: list[Message] = []
        self.origins: Longs = np.empty((0, 3), np.int64)
        self.turns: Longs = np.empty(0, np.int64)
        """By record: the earliest event time from there on. It never falls, and one wrong clock delays nothing."""
        self.end = plan.checkpoint.position.offset
        self.horizon = 0
        self.at_end = False
        self.heard = time.monotonic()
        self.bytes_each = 0.0

    def add(self, run: Run) -> None:
        self.end, self.at_end, self.heard = run.end, run.at_end, time.monotonic()
        if not run.messages:
            return
        origins = run.origins()
        turns = np.minimum.accumulate(origins[::-1, TIME].clip(0, int(time.time() * 1000)))[::-1]
        size = self.bytes_each * len(self.messages) + sum(map(len, run.messages)) + _MESSAGE_BYTES * len(turns)
        self.messages += run.messages
        self.origins = np.concatenate([self.origins, origins])
        self.turns = np.concatenate([np.minimum(self.turns, turns[0]), turns])
        self.horizon, self.bytes_each = int(turns[-1]), size / len(self.messages)

    def take(self, count: int) -> tuple[list[Message], Longs, Longs]:
        taken = self.messages[:count], self.origins[:count], self.turns[:count]
        del self.messages[:count]
        self.origins, self.turns = self.origins[count:], self.turns[count:]
        return taken

    def checkpoint(self) -> Checkpoint:
        position = Mark(int(self.origins[0, OFFSET]) if self.messages else self.end)
        return Checkpoint(self.base.topic, self.base.settings, position, position, horizon=self.horizon)


class Forwarder(Stage):
    """One for all of a worker's input partitions, since a batch mixes them. It runs in the worker's loop."""

    def __init__(self, sink: Sink, decoding: Decoding, metrics: Metrics) -> None:
        super().__init__()
        self._sink, self._decoding, self._metrics = sink, decoding, metrics
        self._queues: dict[Partition, _Queue] = {}

    def add(self, plan: Plan) -> None:
        """Forward one more partition, from its committed position."""
        queue = self._queues[plan.partition] = _Queue(plan)
        queue.emitted = queue.checkpoint()
        flags = _FLAGS.get(plan.found, 0) | GAP * plan.checkpoint.gap
        self.emit([self._records([signal(flags)])] if flags else [], {plan.partition: queue.emitted}, [])

    def accept(self, run: Run) -> None:
        self._queues[run.partition].add(run)

    def backlog(self, partition: Partition) -> int:
        queue = self._queues[partition]
        return int(queue.bytes_each * len(queue.messages))

    @property
    def busy(self) -> bool:
        return any(queue.checkpoint() != queue.emitted or queue.messages for queue in self._queues.values())

    def forward(self, limit: int, everything: bool) -> None:
        """Pass on the records whose turn has come, up to event time `limit`: whole batches, or `everything`."""
        if self.unsent >= MAX_UNSENT_BYTES:
            return
        queues, since = self._queues.values(), time.monotonic() - PATIENCE_SECONDS
        behind = [queue.horizon for queue in queues if not queue.at_end and (queue.messages or queue.heard > since)]
        limit = min([limit, *behind])
        counts = [int(queue.turns.searchsorted(limit, "right")) for queue in queues]
        if sum(counts) < BATCH_EVENTS and not everything:
            return
        records, bad = [], 0
        if any(counts):
            groups, origins, turns = zip(*map(_Queue.take, queues, counts), strict=True)
            messages = [message for group in groups for message in group]
            places = np.concatenate(origins)
            order = np.argsort(np.concatenate(turns), kind="stable")
            for chosen in np.array_split(order, max(1, len(order) // BATCH_EVENTS)):
                more, letters = self._forward(picked(messages, chosen), places[chosen])
                records += more
                bad += letters
        checkpoints = {}
        for partition, queue in self._queues.items():
            if (checkpoint := queue.checkpoint()) != queue.emitted:
                checkpoints[partition] = queue.emitted = checkpoint
        if checkpoints:
            self.emit(records, checkpoints, [(self._metrics.bad_records, bad)])

    def _forward(self, messages: list[Message], origins: Longs) -> tuple[list[Records], int]:
        """Return the records for some events, and how many of those events are bad."""
        batch = self._decoding.batch(messages, origins)
        values, letters = [], list(batch.letters)
        for value, first in self._packed(batch):
            if len(value) <= self._sink.max_bytes:
                values.append(value)
            else:
                message = messages[int(np.flatnonzero((origins == first).all(axis=1))[0])]
                reason = f"its items take {len(value)} bytes, past max.message.bytes of topic {self._sink.name!r}"
                letters += self._decoding.letters([(message, reason)])
        return [self._records(values), *(records for letter in letters for records in letter.records)], len(letters)

    def _packed(self, batch: Batch) -> Iterator[tuple[bytes, Longs]]:
        """Yield records that fit the topic or hold one transaction, each with its first transaction's origin."""
        if size := batch.baskets.size:
            value = pack(Forwarded(batch.baskets, batch.origins))
            if len(value) <= self._sink.max_bytes or size == 1:
                yield value, batch.origins[0]
            else:
                step = max(1, size // (len(value) // self._sink.max_bytes + 1))
                for first in range(0, size, step):
                    yield from self._packed(batch.rows(first, first + step))

    def _records(self, values: list[bytes]) -> Records:
        return Records(self._sink.name, [None] * len(values), values, 0)
