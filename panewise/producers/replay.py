"""Send events to a topic in order, and make sure that each arrived."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, cycle, islice
from itertools import repeat as forever

from confluent_kafka import KafkaError, KafkaException, Message

from panewise.cluster import REQUEST_SECONDS, Cluster
from panewise.errors import InputError, ServiceError

_DEFAULTS = {"enable.idempotence": True, "linger.ms": 10, "message.timeout.ms": 30_000}
_BURST = 5000
"""Events between looks at the clock, the stop flag and the delivery reports."""
_TICK_SECONDS = 0.01
_STOP_SECONDS = 3.0


def replay(
    events: Callable[[], Iterator[list[bytes]]],
    cluster: Cluster,
    topic: str,
    partitions: int | None,
    rate: float | None,
    repeat: int,
    progress: Callable[[int], None],
    stop: threading.Event,
) -> int:
    """Send `events()` `repeat` times, event i to partition i mod N, and return how many the brokers acknowledged.

    N is `partitions`, with which a missing topic is created, or else the topic's number of partitions.
    `progress` is told the running total.
    """
    batches = chain.from_iterable(events() for _ in range(repeat))
    first = next(batches, [])  # A file that cannot be read must not leave a new topic behind.
    sender = _Sender(cluster, topic, _partition_count(cluster, topic, partitions), progress, stop)
    burst = _BURST if rate is None else int(min(_BURST, max(1, rate * _TICK_SECONDS)))
    due = time.monotonic()
    try:
        for batch in chain([first], batches):
            for start in range(0, len(batch), burst):
                values = batch[start : start + burst]
                if rate is not None:
                    # Time lost to a slow source or broker is not made up in a rush.
                    due = max(due, time.monotonic() - 10 * _TICK_SECONDS)
                    sender.wait_until(due)
                    due += len(values) / rate
                if stop.is_set():
                    return sender.sent
                sender.send(values)
    finally:
        sender.finish()
    return sender.sent


def _partition_count(cluster: Cluster, name: str, asked: int | None) -> int:
    topic = cluster.ensure_topic(name, asked) if asked or cluster.embedded else cluster.topic(name)
    if topic is None:
        raise InputError(
            f"topic {name!r} does not exist on {cluster.brokers}: check the name, or create it with --partitions N"
        )
    if asked and asked > topic.partitions:
        raise InputError(
            f"--partitions {asked}: topic {name!r} has only {topic.partitions}; ask for no more, or use a new topic"
        )
    return asked or topic.partitions


class _Sender:
    """A producer that deals events round the partitions and raises on the first that fails."""

    def __init__(
        self, cluster: Cluster, topic: str, partitions: int, progress: Callable[[int], None], stop: threading.Event
    ) -> None:
        self.sent = 0
        self._cluster, self._topic, self._partitions = cluster, topic, partitions
        self._progress, self._stop = progress, stop
        self._failures: list[KafkaError] = []
        self._producer = cluster.producer(_DEFAULTS, {"on_delivery": self._report, "delivery.report.only.error": True})
        # Unasked, the client takes a second to look for the topic's leaders. If this fails, so will the deliveries.
        with suppress(KafkaException):
            self._producer.list_topics(topic, timeout=REQUEST_SECONDS)

    def send(self, values: list[bytes]) -> None:
        """Queue the values, waiting for room unless told to stop."""
        while values and not self._stop.is_set():
            targets = islice(cycle(range(self._partitions)), self.sent % self._partitions, None)
            queued: list[None] = []
            wait = 0.0
            try:
                queued.extend(map(self._producer.produce, forever(self._topic), values, forever(None), targets))
            except BufferError:
                wait = _TICK_SECONDS
            except KafkaException as error:
                if error.args[0].code() == KafkaError.MSG_SIZE_TOO_LARGE:
                    raise InputError(
                        f"event {self.sent + len(queued) + 1:,} is too large to send, at {len(values[len(queued)]):,} "
                        "bytes: raise -X message.max.bytes and the topic's max.message.bytes"
                    ) from None
                self._failures.append(error.args[0])
            finally:
                self.sent += len(queued)
            values = values[len(queued) :]
            self._poll(wait)

    def wait_until(self, due: float) -> None:
        """Serve delivery reports until the monotonic clock reaches `due`."""
        while (left := due - time.monotonic()) > 0 and not self._stop.wait(min(left, 0.1)):
            self._poll(0)

    def finish(self) -> None:
        """Wait for every acknowledgement, but only briefly once told to stop."""
        deadline = float("inf")
        while not self._failures and (waiting := self._producer.flush(0.1)):
            self._poll(0)
            if self._stop.is_set():
                deadline = min(deadline, time.monotonic() + _STOP_SECONDS)
            if time.monotonic() > deadline:
                self._producer.purge()
                raise ServiceError(f"stopped with {waiting:,} events not acknowledged by {self._cluster.brokers}")
        self._poll(0)

    def _report(self, error: KafkaError, _: Message) -> None:
        self._failures.append(error)

    def _poll(self, seconds: float) -> None:
        self._producer.poll(seconds)
        if self._failures:
            self._producer.purge()
            raise ServiceError(
                f"could not deliver to topic {self._topic!r} on {self._cluster.brokers}, so it holds only part of "
                f"the input: {self._cluster.explain(self._failures[0])}"
            )
        self._progress(max(0, self.sent - len(self._producer)))
