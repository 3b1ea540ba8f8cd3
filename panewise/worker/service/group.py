"""The worker's place in its consumer group. This client only learns which partitions are ours: it reads none."""

import logging
from contextlib import suppress
from typing import NamedTuple

from confluent_kafka import OFFSET_END, Consumer, KafkaError, TopicPartition

from panewise.cluster import CLIENT_ERRORS, Cluster, Partition, client_error
from panewise.errors import ServiceError

_CLASSIC_DEFAULTS = {"session.timeout.ms": 10_000, "heartbeat.interval.ms": 500}

log = logging.getLogger(__name__)


class Move(NamedTuple):
    """A partition has become ours, or has ceased to be."""

    partition: Partition
    gained: bool


class Group:
    """One member, under the classic protocol or, with `-X group.protocol=consumer`, under KIP-848."""

    def __init__(self, cluster: Cluster, name: str, topics: list[str]) -> None:
        self.joined = False
        self._cluster = cluster
        self._name = name
        self._moves: list[Move] = []
        self._errors: list[KafkaError] = []
        # The embedded cluster makes a classic group wait seconds for more members.
        defaults: dict[str, object] = {"group.protocol": "consumer" if cluster.embedded else "classic"}
        fixed: dict[str, object] = {"group.id": name, "error_cb": self._errors.append}
        self._classic = cluster.settings.get("group.protocol", defaults["group.protocol"]) == "classic"
        if self._classic:
            defaults |= _CLASSIC_DEFAULTS
            fixed["partition.assignment.strategy"] = "cooperative-sticky"
        self._consumer = cluster.consumer(defaults, fixed)
        self._outside = self._consumer.consumer_group_metadata()
        self._consumer.subscribe(topics, on_assign=self._on_assign, on_revoke=self._on_revoke, on_lost=self._on_lost)

    def poll(self) -> list[Move]:
        """Stay in the group, and return what has moved. Act on that before asking for `membership` again."""
        try:
            while (message := self._consumer.poll(0)) is not None:
                if error := message.error():
                    self._errors.append(error)
        except CLIENT_ERRORS as raised:
            self._errors.append(client_error(raised))
        # Under KIP-848, all that tells a member with no partitions that it has joined is its new epoch.
        if not (self.joined or self._classic) and self._consumer.consumer_group_metadata() != self._outside:
            self._join()
        while self._errors:
            self._heed(self._errors.pop(0))
        moves, self._moves = self._moves, []
        return moves

    def membership(self) -> object | None:
        """Return what lets the broker refuse a commit once our partitions have moved, or None if we are no member."""
        metadata = self._consumer.consumer_group_metadata()
        # The client drops its member id before it reports the loss, and a commit without one may pass unchecked.
        return metadata if self.joined and self._consumer.memberid() else None

    def close(self) -> None:
        """Leave the group, so that the others take over at once."""
        with suppress(*CLIENT_ERRORS):
            self._consumer.close()

    def _join(self) -> None:
        if not self.joined:
            log.info("joined group %r", self._name)
        self.joined = True

    def _heed(self, error: KafkaError) -> None:
        cause = self._cluster.explain(error)
        if error.fatal() or error.code() == KafkaError._FATAL or self._cluster.lasting(error):
            raise ServiceError(f"cannot take part in group {self._name!r}: {cause}")
        if error.code() == KafkaError._ALL_BROKERS_DOWN:
            log.warning("no broker at %s answers: waiting for one", self._cluster.brokers)
        elif error.code() != KafkaError._TRANSPORT:
            log.warning("group %r: %s", self._name, cause)

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        consumer.incremental_assign([TopicPartition(each.topic, each.partition, OFFSET_END) for each in partitions])
        consumer.pause(partitions)
        self._join()
        self._move("assigned", partitions, gained=True)

    def _on_revoke(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        self._move("gave up", partitions, gained=False)

    def _on_lost(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self.joined, self._outside = False, consumer.consumer_group_metadata()
        self._move("lost", partitions, gained=False)

    def _move(self, verb: str, partitions: list[TopicPartition], gained: bool) -> None:
        moved = sorted(Partition(each.topic, each.partition) for each in partitions)
        self._moves += (Move(partition, gained) for partition in moved)
        if moved:
            log.info("%s %s", verb, ", ".join(map(str, moved)))
