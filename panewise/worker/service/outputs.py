"""The topics that a worker writes: creating them, and the size of record that each takes."""

import logging
from typing import NamedTuple

from panewise.cluster import Cluster
from panewise.errors import InputError
from panewise.worker.service.options import WorkerOptions

DEFAULT_MESSAGE_BYTES = 1_048_588
"""Kafka's default `max.message.bytes`."""
FRAMING_BYTES = 512
"""Room for a batch's and a record's own headers, and for a result's key."""
MIN_MESSAGE_BYTES = 4096

# A new owner reads the changes topic through, so it should be compacted soon after it is written.
_CHANGES_CONFIG = {"cleanup.policy": "compact", "segment.bytes": str(16 << 20), "segment.ms": "3600000"}

log = logging.getLogger(__name__)


class Sink(NamedTuple):
    """A topic that we write."""

    name: str
    partitions: int
    max_bytes: int
    """What a record may hold."""


class Outputs(NamedTuple):
    """Every topic that we write."""

    results: Sink
    dead_letters: Sink
    changes: Sink | None
    merge: Sink | None


def prepare_outputs(options: WorkerOptions) -> Outputs:
    """Check that the input exists, and create the output topics that do not."""
    cluster = options.cluster
    source = cluster.existing_topic(options.input)
    source_config = cluster.topic_config(source.name)
    if "compact" in source_config.get("cleanup.policy", ""):
        log.warning("topic %r is compacted: a window that is rebuilt may lack records, and is then marked", source.name)
    roomy = {"max.message.bytes": str(min(_limit(source_config), 1 << 30) + (64 << 10))}
    kept = {key: source_config[key] for key in source_config.keys() & {"retention.ms"}}
    changes, merge = options.changes_topic, options.merge_topic
    return Outputs(
        _sink(cluster, options.output, None, {}),
        _sink(cluster, options.dead_letter_topic, None, roomy),
        _sink(cluster, changes, 1 if merge else source.partitions, _CHANGES_CONFIG) if changes else None,
        _sink(cluster, merge, 1, {"cleanup.policy": "delete", **roomy, **kept}) if merge else None,
    )


def _sink(cluster: Cluster, name: str, partitions: int | None, config: dict[str, str]) -> Sink:
    topic = cluster.ensure_topic(name, partitions, config)
    found = cluster.topic_config(name)
    policy = config.get("cleanup.policy")
    if policy and found.get("cleanup.policy", policy) != policy:
        log.warning(
            "topic %r has cleanup.policy=%s, and may lose records: set %s", name, found["cleanup.policy"], policy
        )
    limit = _limit(found)
    if (client_limit := cluster.settings.get("message.max.bytes", "")).isdecimal():
        limit = min(limit, int(client_limit))
    if limit < MIN_MESSAGE_BYTES:
        raise InputError(f"topic {name!r} takes only {limit} bytes a record: allow at least {MIN_MESSAGE_BYTES}")
    return Sink(name, topic.partitions, limit - FRAMING_BYTES)


def _limit(config: dict[str, str]) -> int:
    return int(config.get("max.message.bytes", DEFAULT_MESSAGE_BYTES))
