"""Topics seen from outside. None of this uses the product's code, so it can judge the product."""

import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from typing import Any, TypeVar

import orjson
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

Value = TypeVar("Value")
TIMEOUT = 60.0


def unique(prefix: str) -> str:
    """Return a topic or group name that no other test uses."""
    return f"{prefix}-{uuid.uuid4().hex[:10]}"


def wait_until(probe: Callable[[], Value], what: str, timeout: float = TIMEOUT, pause: float = 0.1) -> Value:
    """Return the first true value of `probe`."""
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(pause)
    return value


def client_settings(brokers: str) -> dict[str, Any]:
    return {"bootstrap.servers": brokers, "log_level": 0, "reconnect.backoff.max.ms": 500, "retry.backoff.ms": 20}


def create_topic(brokers: str, partitions: int = 1, name: str | None = None, config: dict | None = None) -> str:
    """Create a topic, wait until it serves, and return its name."""
    name = name or unique("topic")
    admin = AdminClient(client_settings(brokers))
    admin.create_topics([NewTopic(name, partitions, config=config or {})])[name].result(TIMEOUT)

    def serves() -> bool:
        with suppress(KafkaException):
            return len(end_offsets(brokers, name)) == partitions
        return False

    wait_until(serves, f"topic {name}")
    return name


def delete_topics(brokers: str, *names: str) -> None:
    admin = AdminClient(client_settings(brokers))
    for future in admin.delete_topics(list(names)).values():
        future.result(TIMEOUT)


def merge_topic(brokers: str, output: str) -> str:
    """Return the name of the topic through which workers in topic scope merge, once they have created it."""
    admin = AdminClient(client_settings(brokers))

    def found() -> list[str]:
        return [name for name in admin.list_topics(timeout=TIMEOUT).topics if name.startswith(f"{output}.merge")]

    return wait_until(found, f"the merge topic of {output}")[0]


def events(rows: Iterable[Sequence[object]]) -> list[bytes]:
    """Return each row as a `{"items": [...]}` event."""
    return [orjson.dumps({"items": row}) for row in rows]


def produce(brokers: str, topic: str, values: Iterable[bytes | None], partitions: Sequence[int] = (0,)) -> None:
    """Deal `values` to `partitions` in turn, and wait until all are stored."""
    failures: list[KafkaError] = []
    producer = Producer(
        client_settings(brokers)
        | {
            "enable.idempotence": True,
            "delivery.report.only.error": True,
            "on_delivery": lambda error, _: failures.append(error),
            "queue.buffering.max.messages": 0,
        }
    )
    # Without this, the first batch waits a second for the topic's metadata.
    producer.list_topics(topic, TIMEOUT)
    for index, value in enumerate(values):
        producer.produce(topic, value, partition=partitions[index % len(partitions)])
    assert producer.flush(TIMEOUT) == 0 and not failures, failures


def consumer(brokers: str, group: str = "reader") -> Consumer:
    """Return a `read_committed` consumer that commits nothing."""
    return Consumer(
        client_settings(brokers)
        | {
            "group.id": group,
            "isolation.level": "read_committed",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "earliest",
            "fetch.wait.max.ms": 10,
            "fetch.queue.backoff.ms": 5,
        }
    )


def partitions_of(client: Consumer, topic: str) -> list[TopicPartition]:
    """Return the topic's partitions, or none if it does not exist."""
    return [TopicPartition(topic, each) for each in sorted(client.list_topics(topic, TIMEOUT).topics[topic].partitions)]


def end_offsets(brokers: str, topic: str) -> list[int]:
    """Return each partition's last stable offset."""
    with closing(consumer(brokers)) as client:
        return [client.get_watermark_offsets(each, TIMEOUT)[1] for each in partitions_of(client, topic)]


def committed(brokers: str, group: str, topic: str) -> list[TopicPartition]:
    """Return the group's committed offset and metadata for each partition."""
    with closing(consumer(brokers, group)) as client:
        partitions = partitions_of(client, topic)
        return client.committed(partitions, TIMEOUT) if partitions else []


class Progress:
    """Cheap looks at a group's offsets. The admin client's call for them crashes when a broker restarts."""

    def __init__(self, brokers: str, group: str, topic: str, partitions: int) -> None:
        self._client = Consumer(client_settings(brokers) | {"group.id": group, "isolation.level": "read_uncommitted"})
        self._partitions = [TopicPartition(topic, each) for each in range(partitions)]

    def offsets(self) -> int:
        """Return the sum of the committed offsets, or 0 if the broker does not answer."""
        with suppress(KafkaException):
            return sum(max(0, each.offset) for each in self._client.committed(self._partitions, 1))
        return 0

    def close(self) -> None:
        self._client.close()


def lag(brokers: str, group: str, topic: str) -> int:
    """Return how many offsets the group has yet to commit."""
    positions = committed(brokers, group, topic)
    return sum(end - max(0, at.offset) for at, end in zip(positions, end_offsets(brokers, topic), strict=False))


def wait_for_no_lag(brokers: str, group: str, topic: str, timeout: float = TIMEOUT) -> None:
    wait_until(lambda: lag(brokers, group, topic) == 0, f"group {group} to reach the end of {topic}", timeout, 0.2)


def read_committed(brokers: str, topic: str) -> list[Message]:
    """Return every committed record that the topic holds now, by partition and offset."""
    messages = []
    with closing(consumer(brokers)) as client:
        partitions = partitions_of(client, topic)
        client.assign([TopicPartition(topic, each.partition, 0) for each in partitions])
        unfinished = {each.partition for each in partitions}
        while unfinished:
            message = client.poll(TIMEOUT)
            assert message is not None, f"partitions {unfinished} of {topic} never ended"
            if (error := message.error()) is None:
                messages.append(message)
            elif error.code() == KafkaError._PARTITION_EOF:
                unfinished.discard(message.partition())
            else:
                raise KafkaException(error)
    return sorted(messages, key=lambda message: (message.partition(), message.offset()))


def join_parts(values: Iterable[bytes]) -> list[dict[str, Any]]:
    """Return whole results, without `part` and `parts`. Fail unless each one's parts are all there, in order."""
    results = []
    unfinished: dict[str, tuple[int, dict[str, Any]]] = {}
    for value in values:
        record = orjson.loads(value)
        part, parts = record.pop("part"), record.pop("parts")
        seen, result = unfinished.pop(record["id"], (0, record))
        assert part == seen + 1, f"partial result {record['id']}: part {part} follows part {seen}"
        if seen:
            for field in record.keys() & {"itemsets", "rules"}:
                result.setdefault(field, []).extend(record[field])
        if part == parts:
            results.append(result)
        else:
            unfinished[record["id"]] = part, result
    assert not unfinished, f"partial results: {sorted(unfinished)}"
    return results


def read_results(brokers: str, topic: str) -> list[dict[str, Any]]:
    """Return every committed result. Those of one input partition keep their order."""
    return join_parts(message.value() for message in read_committed(brokers, topic))
