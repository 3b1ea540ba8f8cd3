"""One Kafka transaction for results, dead letters and checkpoints, and what each kind of failure means."""

import logging
import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import Enum, auto
from functools import partial
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, Producer, TopicPartition

from panewise.cluster import CLIENT_ERRORS, REQUEST_SECONDS, Cluster, Partition, UnavailableError, client_error
from panewise.errors import ServiceError
from panewise.worker.service.checkpoint import Checkpoint, fingerprint
from panewise.worker.service.errand import Errand
from panewise.worker.service.outputs import FRAMING_BYTES, Outputs
from panewise.worker.service.stage import Records

TIMEOUT_MS = 10_000
"""A dead worker's open transaction holds up readers and the next owner for about this long."""
MAX_FAILURES = 10
"""Failures in a row, other than those of a rebalance or an outage, that end the worker."""
BACKOFF_SECONDS = 0.5

_REBALANCE = (
    KafkaError.ILLEGAL_GENERATION,
    KafkaError.UNKNOWN_MEMBER_ID,
    KafkaError.REBALANCE_IN_PROGRESS,
    KafkaError.STALE_MEMBER_EPOCH,
    KafkaError.FENCED_MEMBER_EPOCH,
)
_OUTAGE = (
    KafkaError._TIMED_OUT,
    KafkaError._TIMED_OUT_QUEUE,
    KafkaError._MSG_TIMED_OUT,
    KafkaError._TRANSPORT,
    KafkaError._ALL_BROKERS_DOWN,
    KafkaError.REQUEST_TIMED_OUT,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.NOT_COORDINATOR,
    KafkaError.NOT_ENOUGH_REPLICAS,
    KafkaError.NOT_ENOUGH_REPLICAS_AFTER_APPEND,
)
_FENCED = (KafkaError._FENCED, KafkaError.PRODUCER_FENCED, KafkaError.INVALID_PRODUCER_EPOCH)

log = logging.getLogger(__name__)


class Outcome(Enum):
    """What the caller does next."""

    COMMITTED = auto()
    ABORTED = auto()
    """None of it will ever be read. Send it again."""
    IN_DOUBT = auto()
    """Drop all that is in memory, and recover from the committed offsets."""


class Transactions:
    """Commits one transaction at a time. A call blocks, so it is made beside the worker's loop."""

    def __init__(self, cluster: Cluster, group: str, outputs: Outputs) -> None:
        self._cluster = cluster
        self._sinks = [sink for sink in outputs if sink]
        self._id = f"{group}-panewise-{uuid.uuid4().hex}"
        self._undelivered: list[KafkaError] = []
        self._producer: Producer | None = self._new_producer()
        self._initialised = False
        self._timeout = int(cluster.settings.get("transaction.timeout.ms", str(TIMEOUT_MS)), 0) / 1000
        self._began = 0.0
        self._failures = 0

    def commit(self, records: Iterable[Records], checkpoints: dict[Partition, Checkpoint], member: object) -> Outcome:
        """Publish `records` and move the group to `checkpoints`, unless `member` has been overtaken by a rebalance."""
        offsets = [TopicPartition(*key, each.position.offset, each.metadata()) for key, each in checkpoints.items()]
        committing = False
        try:
            # 1. A consumer reads on into a topic that was made anew, so nothing read is trusted before this.
            if not self._same_topics(checkpoints):
                return Outcome.IN_DOUBT
            # 2. Begin.
            producer = self._ready_producer()
            self._began = time.monotonic()
            producer.begin_transaction()
            # 3. Produce. The client would commit without a record that it refused, so any error aborts.
            for each in records:
                _produce(producer, each)
            # 4. Send the offsets. Here alone does the broker check that the partitions are still ours.
            self._repeat(producer.send_offsets_to_transaction, offsets, member)
            # 5. Commit. Once all is delivered, the broker may have committed whatever an error says.
            committing = True
            self._repeat(producer.commit_transaction)
        except UnavailableError as error:
            log.warning("waiting to commit: %s", error)
            self._producer, self._initialised = None, False
            time.sleep(BACKOFF_SECONDS)
            return Outcome.ABORTED
        except CLIENT_ERRORS as raised:
            outcome = Outcome.IN_DOUBT if committing and not self._undelivered else Outcome.ABORTED
            self._recover(client_error(raised))
            return outcome
        self._failures = 0
        return Outcome.COMMITTED

    def _same_topics(self, checkpoints: dict[Partition, Checkpoint]) -> bool:
        for name, known in {(partition.topic, each.topic) for partition, each in checkpoints.items()}:
            topic = self._cluster.topic(name)
            if topic is None or fingerprint(topic.id) != known:
                log.warning("topic %r has been deleted since it was read: dropping what is not yet published", name)
                return False
        return True

    def _new_producer(self) -> Producer:
        limits = [sink.max_bytes for sink in self._sinks]
        undelivered = self._undelivered = []

        def note(error: KafkaError, message: Message) -> None:
            if not undelivered:
                undelivered.append(KafkaError(error.code(), f"topic {message.topic()!r}: {error.str()}"))

        defaults = {
            "transactional.id": self._id,
            "transaction.timeout.ms": TIMEOUT_MS,
            "retry.backoff.ms": 10,
            "retry.backoff.max.ms": 200,
            "compression.type": "lz4",
            # A transaction is produced at one go, and the client spins through the last millisecond of any delay.
            "linger.ms": 0,
            "partitioner": "murmur2_random",
            "queue.buffering.max.messages": 0,
            "message.max.bytes": min(max(limits) + FRAMING_BYTES, 1_000_000_000),
        }
        # A broker applies a topic's limit to whole batches.
        fixed = {"batch.size": min(*limits, 1_000_000), "delivery.report.only.error": True, "on_delivery": note}
        return self._cluster.producer(defaults, fixed)

    def _ready_producer(self) -> Producer:
        if self._producer is None:
            self._producer = self._new_producer()
        if not self._initialised:
            # This also ends, one way or the other, any transaction that our previous producer left open.
            self._repeat(self._producer.init_transactions)
            for sink in self._sinks:
                if error := self._producer.list_topics(sink.name, REQUEST_SECONDS).topics[sink.name].error:
                    raise KafkaException(KafkaError(error.code(), f"topic {sink.name!r}: {error.str()}"))
            self._initialised = True
        return self._producer

    def _repeat(self, call: Callable[..., None], *arguments: Any) -> None:
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                return _watched(call, *arguments)
            except KafkaException as error:
                if not error.args[0].retriable() or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _recover(self, error: KafkaError) -> None:
        """Leave the next commit a producer that can begin, or raise if no commit can succeed."""
        late = self._initialised and time.monotonic() - self._began > self._timeout
        error = self._root_of(error)
        aborted = self._abort(error)
        cause = next((each for each in self._undelivered if self._cluster.lasting(each)), error)
        text = self._cluster.explain(cause)
        if aborted and cause.code() in _REBALANCE:
            log.info("a rebalance overtook a commit, which will be repeated for the partitions that stay")
            return
        # A new epoch keeps a late request of this transaction out of the next one.
        self._producer, self._initialised = None, False
        if self._cluster.lasting(cause):
            raise ServiceError(f"cannot publish: {text}")
        if cause.code() in _FENCED and not late and "transactional.id" in self._cluster.settings:
            raise ServiceError(f"cannot publish: {text}: give each worker a transactional.id of its own, or set none")
        if not (cause.retriable() or cause.code() in _OUTAGE + _REBALANCE):
            self._failures += 1
        remedy = "raise -X transaction.timeout.ms" if late else "check that the output topics exist"
        if self._failures >= MAX_FAILURES:
            raise ServiceError(f"cannot publish, {MAX_FAILURES} times in a row: {text}: {remedy}")
        log.warning("a transaction failed, and its work will be repeated: %s", text)
        time.sleep(BACKOFF_SECONDS)

    def _root_of(self, error: KafkaError) -> KafkaError:
        """A call that a failed transaction cuts short only says "erroneous state". The next one says what failed."""
        if self._producer is not None and error.code() in (KafkaError._STATE, KafkaError._FATAL):
            try:
                self._producer.begin_transaction()
            except CLIENT_ERRORS as raised:
                return client_error(raised)
        return error

    def _abort(self, error: KafkaError) -> bool:
        if self._producer is not None and self._initialised and not error.fatal():
            with suppress(*CLIENT_ERRORS):
                self._producer.poll(0)
                _watched(self._producer.abort_transaction)
                self._undelivered[:] = filter(self._cluster.lasting, self._undelivered)
                return True
        return False


def _watched(call: Callable[..., None], *arguments: Any) -> None:
    """Make a transaction call, and give its producer up if it outlasts its timeout.

    Sending offsets never returns once the group's coordinator has left the cluster (librdkafka issue 5511).
    """
    errand: Errand[None] = Errand("transaction")
    errand.start(partial(call, *arguments, REQUEST_SECONDS))
    errand.close()
    errand.collect(REQUEST_SECONDS + 1)
    if errand.out:
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "the producer does not answer", fatal=True))


def _produce(producer: Producer, records: Records) -> None:
    topic, keys, values, partition, headers = records
    produce = partial(producer.produce, headers=headers) if headers else producer.produce
    for key, value in zip(keys, values, strict=True):
        while True:
            try:
                produce(topic, value, key, partition)  # type: ignore[arg-type]  # The client takes an array too.
                break
            except BufferError:
                producer.poll(0.01)
            except KafkaException as error:
                cause = error.args[0]
                raise KafkaException(KafkaError(cause.code(), f"topic {topic!r}: {cause.str()}")) from None
