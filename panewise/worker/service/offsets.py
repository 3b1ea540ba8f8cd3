"""Looking up a group's committed offsets.

The admin client has a call for this, but it crashes or hangs when the group's coordinator restarts.
"""

from confluent_kafka import KafkaError, TopicPartition

from panewise.cluster import CLIENT_ERRORS, REQUEST_SECONDS, Cluster, Partition, UnavailableError, client_error
from panewise.errors import ServiceError
from panewise.worker.service.options import WorkerOptions


def group_partitions(options: WorkerOptions) -> list[Partition]:
    """Return every partition that the group reads, whoever owns it."""
    topic = options.cluster.topic(options.input)
    if topic is None:
        raise UnavailableError(f"topic {options.input!r} does not exist")
    partitions = [Partition(topic.name, number) for number in range(topic.partitions)]
    return [*partitions, Partition(options.merge_topic, 0)] if options.merge_topic else partitions


class Offsets:
    """For one thread at a time. If `stable`, it gives no answer while an open transaction may yet change it."""

    def __init__(self, cluster: Cluster, group: str, stable: bool) -> None:
        self._cluster, self._group = cluster, group
        self._consumer = cluster.onlooker(
            {"retry.backoff.ms": 20, "retry.backoff.max.ms": 200, "log_level": 0},
            {"group.id": group, "isolation.level": "read_committed" if stable else "read_uncommitted"},
        )

    def committed(self, partitions: list[Partition]) -> dict[Partition, TopicPartition]:
        """Return the offsets, negative where the group has none. Those that are not known in time are left out."""
        try:
            self._consumer.poll(0)
            offsets = self._consumer.committed([TopicPartition(*each) for each in partitions], REQUEST_SECONDS)
        except CLIENT_ERRORS as raised:
            error = client_error(raised)
            if error.code() in (KafkaError._TIMED_OUT, KafkaError.UNSTABLE_OFFSET_COMMIT):
                return {}
            raise self._failure(error) from None
        for offset in offsets:
            if offset.error and self._cluster.lasting(offset.error):
                raise self._failure(offset.error)
        return {Partition(offset.topic, offset.partition): offset for offset in offsets if not offset.error}

    def _failure(self, error: KafkaError) -> ServiceError:
        return self._cluster.failure(f"read the offsets of group {self._group!r}", error)
