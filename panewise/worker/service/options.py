"""Where a worker reads and writes."""

import zlib
from dataclasses import dataclass
from typing import TYPE_CHECKING

from panewise.errors import InputError

if TYPE_CHECKING:
    from panewise.cluster import Cluster, Partition

STARTS = ("earliest", "latest")
SCOPES = ("partition", "topic")


@dataclass(frozen=True)
class WorkerOptions:
    """The topics and the group of one worker."""

    cluster: "Cluster"
    input: str
    output: str
    group: str
    start: str = "earliest"
    """Where to begin in a partition for which the group has no offset."""
    exit_when_idle: float | None = None
    """Seconds without a record, counted from when the worker holds its partitions and has reached their ends."""
    scope: str = "partition"
    changes_topic: str | None = None
    http: str | None = None
    """HOST:PORT for /metrics, /healthz and /readyz."""

    def __post_init__(self) -> None:
        topics = [self.input, self.output, self.dead_letter_topic, self.changes_topic, self.merge_topic]
        for topic in filter(None, topics):
            if topics.count(topic) > 1:
                raise InputError(f"topic {topic!r} is named twice: the input and each output need their own topic")

    @property
    def sources(self) -> list[str]:
        """The topics that the group reads."""
        return [self.input, self.merge_topic] if self.merge_topic else [self.input]

    def mines(self, partition: "Partition") -> bool:
        """Whether a partition's owner slides a window over it, rather than forwarding it."""
        return partition.topic == (self.merge_topic or self.input)

    def source_of(self, partition: "Partition") -> int | None:
        """Return the input partition that the window over `partition` is about, or None for the whole topic."""
        return None if self.merge_topic else partition.number

    @property
    def dead_letter_topic(self) -> str:
        """Where bad records go."""
        return f"{self.output}.dlq"

    @property
    def merge_topic(self) -> str | None:
        """The internal topic that puts all partitions' transactions in one order, in topic scope.

        Each group and input has its own: two that shared one would count each other's transactions.
        """
        owner = zlib.crc32(f"{self.input} {self.group}".encode(errors="replace"))
        return f"{self.output}.merge-{owner:08x}" if self.scope == "topic" else None
