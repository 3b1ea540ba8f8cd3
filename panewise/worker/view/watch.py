"""Follow an output topic and show its results. The reader joins no group and commits nothing."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress

from confluent_kafka import OFFSET_BEGINNING, KafkaError, KafkaException, TopicPartition

from panewise.cluster import REQUEST_SECONDS, Cluster
from panewise.errors import ServiceError
from panewise.worker.view.board import Board
from panewise.worker.view.display import open_display
from panewise.worker.view.figures import counted

POLL_SECONDS = 0.05
BATCH_RECORDS = 32
LOOK_SECONDS = 2.0
"""Between looks for new partitions."""
LOOK_TIMEOUT = 1.0
"""The view stands still during a look, so one that gets no answer is soon given up."""

log = logging.getLogger(__name__)


class Follower:
    """Reads a topic's committed records, starting `history` offsets before the end of each partition.

    A partition that is added later is read from its beginning.
    """

    def __init__(self, cluster: Cluster, topic: str, history: int) -> None:
        self.cluster, self.topic = cluster, topic
        self._partitions = cluster.existing_topic(topic).partitions
        self._behind = set(range(self._partitions))
        self._heard = self._looked = time.monotonic()
        self._consumer = cluster.consumer(
            {"fetch.wait.max.ms": 50}, {"enable.partition.eof": True, "auto.offset.reset": "earliest"}
        )
        try:
            self._consumer.assign([self._start(partition, history) for partition in self._behind])
        except KafkaException as error:
            self.close()
            raise self._failure(error.args[0]) from None

    @property
    def idle_seconds(self) -> float:
        """How long the reader has been at the end of every partition."""
        return 0.0 if self._behind else time.monotonic() - self._heard

    def poll(self) -> list[bytes]:
        """Return the values that come within a moment."""
        if time.monotonic() - self._looked > LOOK_SECONDS:
            self._add_new_partitions()
        values = []
        for message in self._consumer.consume(BATCH_RECORDS, POLL_SECONDS):
            partition, error = message.partition() or 0, message.error()
            if error is None:
                self._behind.add(partition)
                if value := message.value():
                    values.append(value)
            elif error.code() == KafkaError._PARTITION_EOF:
                self._behind.discard(partition)
                self._heard = time.monotonic()
            elif error.fatal() or error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise self._failure(error)
            elif error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:
                log.warning("reading topic %r: %s", self.topic, self.cluster.explain(error))
        return values

    def close(self) -> None:
        """Close the connection."""
        self._consumer.close()

    def _add_new_partitions(self) -> None:
        with suppress(KafkaException):  # The next look may do better, and `poll` reports what is wrong.
            listed = self._consumer.list_topics(self.topic, LOOK_TIMEOUT).topics[self.topic]
            if new := range(self._partitions, len(listed.partitions)):
                self._consumer.incremental_assign([TopicPartition(self.topic, one, OFFSET_BEGINNING) for one in new])
                self._behind.update(new)
                self._partitions = new.stop
        self._looked = time.monotonic()

    def _start(self, partition: int, history: int) -> TopicPartition:
        low, high = self._consumer.get_watermark_offsets(TopicPartition(self.topic, partition), REQUEST_SECONDS)
        return TopicPartition(self.topic, partition, max(low, high - history))

    def _failure(self, error: KafkaError) -> ServiceError:
        return ServiceError(f"cannot read topic {self.topic!r}: {self.cluster.explain(error)}")


def follow(
    follower: Follower, board: Board, top: int | None, status: Callable[[], str], finished: Callable[[], bool]
) -> None:
    """Show results as they come, until `finished` or the user says so."""
    with open_display(board, top) as display:
        while display.turn(status()) and not finished():
            for value in follower.poll():
                if window := board.add(value):
                    display.show(window)


def watch(
    follower: Follower, board: Board, top: int | None, exit_when_idle: float | None, stop: threading.Event
) -> None:
    """Show a topic until stopped, or until it has been quiet for `exit_when_idle` seconds."""
    with closing(follower):
        follow(
            follower,
            board,
            top,
            status=lambda: f"{counted(board.results, 'result')} from {follower.topic}",
            finished=lambda: stop.is_set() or (exit_when_idle is not None and follower.idle_seconds > exit_when_idle),
        )
