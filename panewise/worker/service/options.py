"""Where a worker reads and writes."""

import zlib
from dataclasses import dataclass

from panewise.cluster import Cluster
from panewise.errors import InputError

STARTS = ("earliest", "latest")
SCOPES = ("partition", "topic")


@dataclass(frozen=True)
class WorkerOptions:
    """The topics and the group of one worker."""

    cluster: Cluster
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
