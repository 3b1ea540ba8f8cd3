"""The one place that builds Kafka clients, and looks up and creates topics."""

import logging
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicCollection
from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType
from confluent_kafka.cimpl import NewTopic

from panewise.errors import InputError, ServiceError

Config = Mapping[str, Any]
Client = TypeVar("Client")

REACH_SECONDS = 5.0
REQUEST_SECONDS = 10.0
DEFAULT_MESSAGE_BYTES = 1_048_588
"""Kafka's default `max.message.bytes`."""

_SECRET_KEY = re.compile(r"password|passphrase|secret|\.pem$|jaas|oauthbearer\.config")
_TOPIC_NAME = re.compile(r"(?!\.\.?$)[\w.-]{1,249}", re.ASCII)
_DENIED = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
)

log = logging.getLogger(__name__)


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

    def check(self) -> None:
        """Raise `ServiceError` within seconds unless a broker answers."""
        _ = self._admin

    def topic(self, name: str) -> Topic | None:
        """Describe a topic, or return None if there is none. Asking never creates it."""
        if not _TOPIC_NAME.fullmatch(name):
            raise InputError(f"{name!r} cannot name a topic: use up to 249 letters, digits, dots, hyphens and _")
        admin = self._admin
        with self._asking(f"describe topic {name!r}"):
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
        with self._asking(f"create topic {name!r}"):
            if self.embedded:
                self.producer().list_topics(name, timeout=REQUEST_SECONDS)
            else:
                self._create(NewTopic(name, partitions or -1, config=dict(config or {})))
        deadline = time.monotonic() + REQUEST_SECONDS
        while (topic := self.topic(name)) is None:
            if time.monotonic() > deadline:
                raise ServiceError(f"topic {name!r} was created on {self.brokers} but has not appeared: try again")
            time.sleep(0.02)
        return topic

    def topic_config(self, name: str) -> dict[str, str]:
        """Return a topic's settings, or none where the cluster will not tell."""
        if self.embedded:
            return {}
        resource = ConfigResource(ResourceType.TOPIC, name)
        deadline = time.monotonic() + REQUEST_SECONDS
        with self._asking(f"read the settings of topic {name!r}"):
            while True:
                try:
                    entries = self._admin.describe_configs([resource], request_timeout=REQUEST_SECONDS)[resource]
                    return {key: entry.value for key, entry in entries.result().items()}
                except KafkaException as error:
                    if error.args[0].code() in _DENIED:
                        log.warning("assuming Kafka's default settings for topic %r: no DescribeConfigs right", name)
                        return {}
                    # Not every broker has yet heard of a new topic.
                    if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART or time.monotonic() > deadline:
                        raise
                    time.sleep(0.02)

    @cached_property
    def embedded(self) -> bool:
        """Whether this is librdkafka's embedded cluster, which makes a topic on first use and has no admin calls."""
        with self._asking("describe the cluster"):
            return str(self._admin.list_topics(timeout=REQUEST_SECONDS).cluster_id).startswith("mockCluster")

    def redact(self, text: str) -> str:
        """Return `text` on one line, without the value of any secret setting."""
        for key, value in self.settings.items():
            if value and _SECRET_KEY.search(key):
                text = text.replace(value, "[redacted]")
        return " ".join(text.split())

    def explain(self, error: KafkaError) -> str:
        """Return an error's cause, and its remedy where there is a known one."""
        cause = self.redact(error.str())
        if error.code() in _DENIED:
            return f"{cause}: grant this user the ACLs listed in docs/operations.md"
        if error.code() in (KafkaError._AUTHENTICATION, KafkaError.SASL_AUTHENTICATION_FAILED):
            return f"{cause}: check sasl.mechanism, sasl.username and sasl.password"
        return cause

    @cached_property
    def _admin(self) -> AdminClient:
        errors: list[KafkaError] = []

        def note(error: KafkaError) -> None:
            if error.code() != KafkaError._ALL_BROKERS_DOWN:
                errors[:] = [error]

        admin = self._build(AdminClient, {}, {"error_cb": note, "log_level": 0})
        try:
            admin.list_topics(timeout=REACH_SECONDS)
        except KafkaException:
            admin.poll(0)
            cause = self.explain(errors[0]) if errors else "no answer"
            raise ServiceError(f"cannot reach Kafka at {self.brokers}; check --brokers and -X ({cause})") from None
        return admin

    def _create(self, topic: NewTopic) -> None:
        try:
            self._admin.create_topics([topic], request_timeout=REQUEST_SECONDS)[topic.topic].result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise

    @contextmanager
    def _asking(self, action: str) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            raise ServiceError(f"cannot {action} on {self.brokers}: {self.explain(error.args[0])}") from None

    def _build(self, client: Callable[[dict[str, Any]], Client], defaults: Config, fixed: Config) -> Client:
        for key in self.settings:
            if key.removeprefix("topic.") in fixed or key in ("bootstrap.servers", "metadata.broker.list"):
                raise InputError(f"-X {key} cannot be set: Panewise sets it itself")
        ours = {"bootstrap.servers": self.brokers, "client.id": "panewise", "logger": _ClientLog(self.redact)}
        try:
            return client({**ours, "socket.nagle.disable": True, **defaults, **self.settings, **fixed})
        except KafkaException as error:
            raise InputError(f"bad -X setting: {self.explain(error.args[0])}") from None
        except (TypeError, ValueError) as error:
            raise InputError(f"bad -X setting: {self.redact(str(error))}") from None


class _ClientLog(NamedTuple):
    """Passes librdkafka's log lines on without secrets."""

    redact: Callable[[str], str]

    def log(self, level: int, template: str, facility: str, client: str, text: str) -> None:
        # One set of -X settings goes to every client, and each would warn of those meant for the others.
        if facility != "CONFWARN":
            logging.getLogger("panewise.kafka").log(min(level, logging.WARNING), "%s: %s", facility, self.redact(text))
