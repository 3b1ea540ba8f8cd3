"""The one place that builds Kafka clients, and looks up and creates topics."""

import logging
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from confluent_kafka import (
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, OffsetSpec, ResourceType  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from panewise.errors import InputError, ServiceError
from panewise.remedies import DENIED, remedy_for

Config = Mapping[str, Any]
Client = TypeVar("Client")

REACH_SECONDS = 5.0
REQUEST_SECONDS = 5.0
CREATE_SECONDS = 30.0

_CLIENT_DEFAULTS = {
    "client.id": "panewise",
    "socket.nagle.disable": True,
    "reconnect.backoff.max.ms": 1000,
    # A group notices added partitions only when it refreshes.
    "topic.metadata.refresh.interval.ms": 5000,
    "metadata.max.age.ms": 900_000,
}
CLIENT_ERRORS = (KafkaException, SystemError)
"""What a client's calls raise. `client_error` finds the error in it."""

_MEMBER_SETTINGS = ("group.instance.id", "group.protocol", "group.remote.assignor", "max.poll.interval.ms")
_SECRET_KEY = re.compile(r"password|passphrase|secret|\.pem$|jaas|oauthbearer\.config")
_TOPIC_NAME = re.compile(r"(?!\.\.?$)[\w.-]{1,249}", re.ASCII)

log = logging.getLogger(__name__)


class UnavailableError(ServiceError):
    """The cluster gave no answer. A command ends with this; a running worker asks again."""


class Partition(NamedTuple):
    """One partition of one topic."""

    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic}/{self.number}"

    @property
    def fields(self) -> dict[str, object]:
        """What a JSON log line about it holds."""
        return {"topic": self.topic, "partition": self.number}


class Topic(NamedTuple):
    """A topic as the cluster describes it. A topic that is deleted and made again has another `id`."""

    name: str
    partitions: int
    id: str


@dataclass(frozen=True)
class Cluster:
    """The brokers, and the user's librdkafka settings (`-X`), which every client gets.

    Each client is built from `defaults`, which the user's settings override, and `fixed`, which they may not.
    """

    brokers: str
    settings: Mapping[str, str] = field(default_factory=dict, repr=False)

    def producer(self, defaults: Config | None = None, fixed: Config | None = None) -> Producer:
        """Build a producer."""
        return self._build(Producer, defaults or {}, fixed or {})

    def consumer(self, defaults: Config | None = None, fixed: Config | None = None) -> Consumer:
        """Build a consumer that reads only committed records and never commits by itself."""
        return self._build(
            Consumer,
            {"group.id": "panewise", "fetch.queue.backoff.ms": 5, **(defaults or {})},
            {"isolation.level": "read_committed", "enable.auto.commit": False, **(fixed or {})},
        )

    def onlooker(self, defaults: Config, fixed: Config) -> Consumer:
        """Build a consumer that never joins its group, and so takes none of the settings meant for a member."""
        settings = {key: value for key, value in self.settings.items() if key not in _MEMBER_SETTINGS}
        return Cluster(self.brokers, settings).consumer(defaults, fixed)

    def check(self) -> None:
        """Raise `ServiceError` within seconds unless a broker answers."""
        _ = self.embedded

    def topic(self, name: str) -> Topic | None:
        """Describe a topic, or return None if there is none. Asking never creates it."""
        if not _TOPIC_NAME.fullmatch(name):
            raise InputError(f"{name!r} cannot name a topic: use up to 249 letters, digits, dots, hyphens and _")
        with self._asking(f"describe topic {name!r}") as admin:
            if self.embedded:
                listed = admin.list_topics(timeout=REQUEST_SECONDS).topics.get(name)
                return Topic(name, len(listed.partitions), "") if listed else None
            try:
                found = admin.describe_topics(TopicCollection([name]), request_timeout=REQUEST_SECONDS)[name].result()
            except KafkaException as error:
                if error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
                    return None
                raise
        return Topic(name, len(found.partitions), str(found.topic_id))

    def existing_topic(self, name: str) -> Topic:
        """Describe a topic that must be there."""
        topic = self.topic(name)
        if topic is None:
            raise InputError(f"topic {name!r} does not exist on {self.brokers}: check the name, or create it")
        return topic

    def ensure_topic(self, name: str, partitions: int | None = None, config: Mapping[str, str] | None = None) -> Topic:
        """Describe a topic, creating it first if it is missing. With no `partitions`, the broker chooses."""
        if topic := self.topic(name):
            return topic
        with self._asking(f"create topic {name!r}") as admin:
            if self.embedded:
                admin.list_topics(name, timeout=REQUEST_SECONDS)
            else:
                _create(admin, NewTopic(name, partitions or -1, config=dict(config or {})))
        deadline = time.monotonic() + CREATE_SECONDS
        while (topic := self.topic(name)) is None:
            if time.monotonic() > deadline:
                raise ServiceError(f"topic {name!r} was created on {self.brokers} but has not appeared: try again")
            time.sleep(0.02)
        return topic

    def delete_topics(self, names: list[str]) -> None:
        """Delete those of the topics that exist. A refusal is only logged."""
        admin = self.admin
        for name, deleted in admin.delete_topics(names, request_timeout=REQUEST_SECONDS).items():
            try:
                deleted.result()
            except KafkaException as error:
                if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                    log.warning("cannot delete topic %r: %s", name, self.explain(error.args[0]))

    def topic_config(self, name: str) -> dict[str, str]:
        """Return a topic's settings, or none where the cluster will not tell."""
        if self.embedded:
            return {}
        resource = ConfigResource(ResourceType.TOPIC, name)
        deadline = time.monotonic() + CREATE_SECONDS
        with self._asking(f"read the settings of topic {name!r}") as admin:
            while True:
                try:
                    entries = admin.describe_configs([resource], request_timeout=REQUEST_SECONDS)[resource]
                    return {key: entry.value for key, entry in entries.result().items()}
                except KafkaException as error:
                    if error.args[0].code() in DENIED:
                        log.warning("assuming Kafka's default settings for topic %r: no DescribeConfigs right", name)
                        return {}
                    # Not every broker has yet heard of a new topic.
                    if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART or time.monotonic() > deadline:
                        raise
                    time.sleep(0.02)

    def first_offsets(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        """Return where each partition begins. One that cannot tell just now is left out."""
        return self._offsets(partitions, OffsetSpec.earliest())  # type: ignore[no-untyped-call]

    def end_offsets(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        """Return where each partition ends, open transactions included. One that cannot tell just now is left out."""
        return self._offsets(partitions, OffsetSpec.latest())  # type: ignore[no-untyped-call]

    @cached_property
    def embedded(self) -> bool:
        """Whether this is librdkafka's embedded cluster, which makes a topic on first use and has no admin calls."""
        with self._asking("describe the cluster") as admin:
            return str(admin.list_topics(timeout=REQUEST_SECONDS).cluster_id).startswith("mockCluster")

    def redact(self, text: str) -> str:
        """Return `text` on one line, without the value of any secret setting."""
        for key, value in self.settings.items():
            if value and _SECRET_KEY.search(key):
                text = text.replace(value, "[redacted]")
        return " ".join(text.split())

    def explain(self, error: KafkaError) -> str:
        """Return an error's cause, and its remedy where there is a known one."""
        return ": ".join(filter(None, [self.redact(error.str()), remedy_for(error)]))

    def failure(self, action: str, error: KafkaError) -> ServiceError:
        """Return what to raise for a request that failed."""
        kind = ServiceError if self.lasting(error) else UnavailableError
        return kind(f"cannot {action} on {self.brokers}: {self.explain(error)}")

    @staticmethod
    def lasting(error: KafkaError) -> bool:
        """Whether waiting cannot clear `error`."""
        return remedy_for(error) is not None

    @cached_property
    def admin(self) -> AdminClient:
        """An admin client that has reached a broker."""
        errors: list[KafkaError] = []

        def note(error: KafkaError) -> None:
            if error.code() != KafkaError._ALL_BROKERS_DOWN:
                errors[:] = [error]

        admin = self._build(AdminClient, {"log_level": 0}, {"error_cb": note})
        try:
            admin.list_topics(timeout=REACH_SECONDS)
        except KafkaException:
            admin.poll(0)
            cause = self.explain(errors[0]) if errors else "no answer"
            kind = ServiceError if errors and self.lasting(errors[0]) else UnavailableError
            raise kind(f"cannot reach Kafka at {self.brokers}; check --brokers and -X ({cause})") from None
        return admin

    def _offsets(self, partitions: Iterable[Partition], spec: OffsetSpec) -> dict[Partition, int]:
        offsets, failures = {}, []
        with self._asking("list offsets") as admin:
            answers = admin.list_offsets(
                {TopicPartition(*partition): spec for partition in partitions},
                isolation_level=IsolationLevel.READ_UNCOMMITTED,
                request_timeout=REQUEST_SECONDS,
            )
            for asked, answer in answers.items():
                try:
                    offsets[Partition(asked.topic, asked.partition)] = answer.result().offset
                except KafkaException as error:
                    failures.append(error)
            for failure in failures:
                if not offsets or self.lasting(failure.args[0]):
                    raise failure
        return {partition: offset for partition, offset in offsets.items() if offset >= 0}

    @contextmanager
    def _asking(self, action: str) -> Iterator[AdminClient]:
        admin = self.admin
        try:
            yield admin
        except KafkaException as error:
            # A client that has lived through an outage may go on asking a broker that it has itself dropped.
            vars(self).pop("admin", None)
            raise self.failure(action, error.args[0]) from None

    def _build(self, client: Callable[[dict[str, Any]], Client], defaults: Config, fixed: Config) -> Client:
        for key in self.settings:
            if key.removeprefix("topic.") in fixed or key in ("bootstrap.servers", "metadata.broker.list"):
                raise InputError(f"-X {key} cannot be set: Panewise sets it itself")
        ours = {"bootstrap.servers": self.brokers, "logger": _ClientLog(self.redact), **_CLIENT_DEFAULTS}
        try:
            return client({**ours, **defaults, **self.settings, **fixed})
        except KafkaException as error:
            raise InputError(f"bad -X setting: {self.explain(error.args[0])}") from None
        except (TypeError, ValueError) as error:
            raise InputError(f"bad -X setting: {self.redact(str(error))}") from None


def _create(admin: AdminClient, topic: NewTopic) -> None:
    try:
        admin.create_topics([topic], request_timeout=CREATE_SECONDS)[topic.topic].result()
    except KafkaException as error:
        if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise


def client_error(raised: BaseException | None) -> KafkaError:
    """Return the error in what a client raised.

    A client that meets a fatal error goes on to call its logger, which wraps that error in a `SystemError`.
    """
    while raised is not None and not isinstance(raised, KafkaException):
        raised = raised.__cause__ or raised.__context__
    error: KafkaError = raised.args[0] if raised else KafkaError(KafkaError._FATAL, fatal=True)
    return error


class _ClientLog(NamedTuple):
    """Passes librdkafka's log lines on without secrets."""

    redact: Callable[[str], str]

    def log(self, level: int, template: str, facility: str, client: str, text: str) -> None:
        # One set of -X settings goes to every client, and each would warn of those meant for the others.
        if facility != "CONFWARN":
            logging.getLogger("panewise.kafka").log(min(level, logging.WARNING), "%s: %s", facility, self.redact(text))
