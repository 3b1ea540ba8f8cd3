"""The changes topic: a compacted table that always equals each partition's latest result."""

import time
from collections.abc import Collection
from contextlib import closing, suppress

import orjson
from confluent_kafka import Message

from panewise.cluster import Cluster, Partition, UnavailableError
from panewise.worker.encode import FORMAT_VERSION, Result
from panewise.worker.service.differences import Table, differences
from panewise.worker.service.outputs import Sink
from panewise.worker.service.reader import Reader, values_of
from panewise.worker.service.stage import Records

PATIENCE_SECONDS = 30
"""How long to wait for more of the topic. Another worker's open transaction can hold it up."""

Rows = dict[bytes | None, bytes | None]


class Changes:
    """What the table holds for one window. Its `source` is an input partition, or None for the whole topic."""

    def __init__(self, sink: Sink, topic: str, source: int | None, stored: dict[int, Rows]) -> None:
        self._sink = sink
        self._home = _home(sink, source)
        self._prefix = prefix = _prefix(topic, source)
        own = stored[self._home]
        self._table = Table.of({key[len(prefix) :]: _count(own[key]) for key in own if key and key.startswith(prefix)})
        self._leftovers = [
            Records(sink.name, keys, [None] * len(keys), number)
            for number, rows in stored.items()
            if (keys := [key for key in rows if key and _of_other_scope(key, topic, source)])
        ]

    def records(self, result: Result) -> list[Records]:
        """Return what turns the table into `result`: a record for each new or changed itemset, and tombstones."""
        header = orjson.dumps({"v": FORMAT_VERSION, "id": result.header["id"], "window": result.header["window"]})
        before, self._table = self._table, Table.listing(result)
        keys, values = differences(before, self._table, self._prefix, header[:-1] + b',"items":')
        leftovers, self._leftovers = self._leftovers, []
        return [*leftovers, Records(self._sink.name, keys, values, self._home)]


def restore_changes(
    cluster: Cluster, group: str, sink: Sink, topic: str, sources: Collection[int | None]
) -> dict[int | None, Changes]:
    """Read the table back. Only the topic itself can say what it holds after a change of settings or a reset."""
    numbers = range(sink.partitions) if None in sources else {_home(sink, source) for source in sources}
    stored = _read(cluster, group, [Partition(sink.name, number) for number in numbers])
    return {source: Changes(sink, topic, source, stored) for source in sources}


def _read(cluster: Cluster, group: str, partitions: list[Partition]) -> dict[int, Rows]:
    name = partitions[0].topic
    firsts, ends = cluster.first_offsets(partitions), cluster.end_offsets(partitions)
    if not len(firsts) == len(ends) == len(partitions):
        raise UnavailableError(f"topic {name!r} is not available")
    stored: dict[int, Rows] = {partition.number: {} for partition in partitions}
    with closing(Reader(cluster, name, group)) as reader:
        for partition in partitions:
            if firsts[partition] < ends[partition]:
                reader.start(partition.number, firsts[partition])
        deadline = time.monotonic() + PATIENCE_SECONDS
        while reader.cursors:
            if time.monotonic() > deadline or any(cursor.out_of_range for cursor in reader.cursors.values()):
                raise UnavailableError(f"topic {name!r} cannot yet be read to its end")
            for run in reader.read(0.02):
                deadline = time.monotonic() + PATIENCE_SECONDS
                rows = stored[run.partition.number]
                latest = dict(zip(map(Message.key, run.messages), values_of(run.messages), strict=True))
                rows |= latest
                for key in [key for key, value in latest.items() if value is None]:
                    del rows[key]
                if run.end >= ends[run.partition]:
                    reader.stop(run.partition.number)
    return stored


def _home(sink: Sink, source: int | None) -> int:
    """All of a source's records go to one partition, so that a new owner reads only that one."""
    return (source or 0) % sink.partitions


def _prefix(topic: str, source: int | None) -> bytes:
    return orjson.dumps({"topic": topic, "partition": source})[:-1] + b',"items":'


def _of_other_scope(key: bytes, topic: str, source: int | None) -> bool:
    """Whether `source` must remove a row that the group wrote under the other `--scope`."""
    whole = _prefix(topic, None)
    if source is None:
        return key.startswith(whole.rpartition(b"null")[0]) and not key.startswith(whole)
    return source == 0 and key.startswith(whole)


def _count(value: bytes | None) -> bytes:
    """A row that is not ours has no count, and so is replaced or removed."""
    with suppress(ValueError, TypeError, KeyError):
        if count := int(orjson.loads(value or b"")["count"]):
            return b"%d" % count
    return b"null"
