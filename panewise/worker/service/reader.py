"""Reads one topic's partitions from given offsets, a batch at a time.

The reader belongs to no group. A rebalance therefore neither interrupts a batch nor moves a position.
"""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import filterfalse
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from confluent_kafka import KafkaError, Message, TopicPartition

from panewise.arrays import Longs
from panewise.cluster import CLIENT_ERRORS, Cluster, Partition
from panewise.errors import ServiceError
from panewise.worker.extent import OFFSET, PARTITION, TIME

BATCH_RECORDS = 4096
LEADER_SECONDS = 0.1

_OUT_OF_RANGE = (KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION, KafkaError.OFFSET_OUT_OF_RANGE)
_NO_OFFSETS = np.empty(0, np.int64)

log = logging.getLogger(__name__)


class Run(NamedTuple):
    """A partition's next records, perhaps none. Nothing else lies before offset `end`."""

    partition: Partition
    messages: list[Message]
    offsets: Longs
    end: int
    at_end: bool = False
    """Whether the partition held nothing more."""

    def origins(self) -> Longs:
        """Return each record's partition, offset and timestamp, which is -1 where it has none."""
        origins = np.empty((len(self.messages), 3), np.int64)
        origins[:, PARTITION], origins[:, OFFSET] = self.partition.number, self.offsets
        origins[:, TIME] = np.fromiter(
            map(itemgetter(1), map(Message.timestamp, self.messages)), np.int64, len(origins)
        )
        return origins

    def split(self, offset: int) -> tuple["Run", "Run"]:
        """Return what lies before `offset`, and the rest."""
        cut = int(self.offsets.searchsorted(offset))
        before = Run(self.partition, self.messages[:cut], self.offsets[:cut], min(offset, self.end))
        return before, self._replace(messages=self.messages[cut:], offsets=self.offsets[cut:])


@dataclass
class Cursor:
    """How far a partition has been read."""

    offset: int
    at_end: bool = False
    paused: bool = False
    out_of_range: bool = False
    """The partition no longer holds `offset`, and reading has stopped."""


class Reader:
    """Hands over each committed record of its partitions once, in offset order."""

    def __init__(self, cluster: Cluster, topic: str, group: str) -> None:
        self.cursors: dict[int, Cursor] = {}
        self._cluster = cluster
        self._topic = topic
        self._ever_read: set[int] = set()
        """While this is one partition, no record can be of another."""
        self._consumer = cluster.onlooker(
            {"fetch.wait.max.ms": 100, "fetch.error.backoff.ms": 100},
            # Any other reset policy would pass over deleted records in silence.
            {"group.id": group, "auto.offset.reset": "error", "enable.partition.eof": True},
        )

    def start(self, number: int, offset: int) -> None:
        """Begin to read a partition."""
        self.cursors[number] = Cursor(offset, paused=True)
        self.resume(number)
        if not self._ever_read:
            # Left to itself, the client looks for a new topic's leaders at its next tick, up to a second away.
            with suppress(*CLIENT_ERRORS):
                self._consumer.list_topics(self._topic, LEADER_SECONDS)
        self._ever_read.add(number)

    def stop(self, number: int) -> None:
        """Forget a partition, if it is being read."""
        if number in self.cursors:
            self.pause(number)
            del self.cursors[number]

    def pause(self, number: int) -> None:
        """Hand over nothing more from a partition. What was prefetched is lost, so this is not cheap."""
        cursor = self.cursors[number]
        if not cursor.paused:
            self._consumer.incremental_unassign([TopicPartition(self._topic, number)])
            cursor.paused, cursor.at_end = True, False

    def resume(self, number: int) -> None:
        """Go on after the last record handed over."""
        cursor = self.cursors[number]
        if cursor.paused:
            self._consumer.incremental_assign([TopicPartition(self._topic, number, cursor.offset)])
            cursor.paused = False

    def read(self, seconds: float) -> list[Run]:
        """Return what arrives within `seconds`, or sooner when there is a full batch."""
        messages = self._consumer.consume(BATCH_RECORDS, seconds)
        notices = list(filter(Message.error, messages))
        if notices:
            messages = list(filterfalse(Message.error, messages))
        runs = [self._advance(number, group) for number, group in self._by_partition(messages)]
        runs += map(self._heed, notices)
        return [run for run in runs if run is not None]

    def close(self) -> None:
        """Release the client."""
        self._consumer.close()

    def _by_partition(self, messages: list[Message]) -> Iterator[tuple[int, list[Message]]]:
        if messages and len(self._ever_read) == 1:
            yield min(self._ever_read), messages
            return
        numbers = np.fromiter(map(Message.partition, messages), np.int32, len(messages))
        for number in np.flatnonzero(np.bincount(numbers)).tolist():
            indexes = np.flatnonzero(numbers == number)
            first, last = int(indexes[0]), int(indexes[-1])
            adjacent = last - first + 1 == len(indexes)
            yield number, messages[first : last + 1] if adjacent else picked(messages, indexes)

    def _advance(self, number: int, messages: list[Message]) -> Run | None:
        cursor = self.cursors.get(number)
        offsets = _offsets_of(messages)
        run = Run(Partition(self._topic, number), messages, offsets, int(offsets[-1]) + 1)
        if cursor is None or cursor.paused or run.end <= cursor.offset:
            return None
        if offsets[0] < cursor.offset:
            _, run = run.split(cursor.offset)
        cursor.offset, cursor.at_end = run.end, False
        return run

    def _heed(self, notice: Message) -> Run | None:
        error, number, offset = notice.error(), notice.partition() or 0, notice.offset() or 0
        assert error is not None
        cursor = self.cursors.get(number)
        if error.code() == KafkaError._PARTITION_EOF:
            if cursor and offset >= cursor.offset:
                # This also steps over trailing transaction markers and aborted records.
                cursor.offset, cursor.at_end = offset, True
                return Run(Partition(self._topic, number), [], _NO_OFFSETS, offset, at_end=True)
        elif error.code() in _OUT_OF_RANGE:
            if cursor:
                cursor.out_of_range = True
        elif error.fatal() or self._cluster.lasting(error):
            raise ServiceError(f"cannot read topic {self._topic!r}: {self._cluster.explain(error)}")
        else:
            log.warning("waiting to read topic %r: %s", self._topic, self._cluster.explain(error))
        return None


def values_of(messages: list[Message]) -> list[bytes | None]:
    """Return each record's value."""
    return list(map(Message.value, messages))


def picked(messages: list[Message], indexes: Longs) -> list[Message]:
    """Return the records at `indexes`."""
    return list(map(messages.__getitem__, indexes.tolist()))


def _offsets_of(messages: list[Message]) -> Longs:
    """A partition's offsets rise, so the first and the last show whether there is a gap between them."""
    first, last = messages[0].offset() or 0, messages[-1].offset() or 0
    if last - first + 1 == len(messages):
        return np.arange(first, last + 1)
    return np.fromiter(map(Message.offset, messages), np.int64, len(messages))
