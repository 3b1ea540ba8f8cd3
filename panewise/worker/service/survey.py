"""How far the whole group has come: for the lag, for knowing that nothing is left, and for pacing a backlog."""

import time
from collections.abc import Container
from typing import NamedTuple

from panewise.cluster import Partition
from panewise.worker.service.checkpoint import Checkpoint
from panewise.worker.service.forwarder import NO_LIMIT, PATIENCE_SECONDS
from panewise.worker.service.offsets import Offsets, group_partitions
from panewise.worker.service.options import WorkerOptions

BACKLOG_OFFSETS = 50_000
"""Another worker's partition sets our pace only while it is this far behind."""


class Standing(NamedTuple):
    """One partition, as its owner last committed it."""

    end: int
    lag: int
    horizon: int
    moved: float
    """When it last had no backlog, or its offset or horizon changed."""


class Survey(NamedTuple):
    """The partitions that answered, and when they were asked."""

    began: float = 0.0
    standings: dict[Partition, Standing] = {}  # noqa: RUF012
    caught_up: bool = False

    def pace(self, own: Container[Partition], now: float) -> int:
        """Return the event time that the slowest of the other workers has read up to, while they have a backlog."""
        since = now - PATIENCE_SECONDS
        horizons = (
            each.horizon
            for partition, each in self.standings.items()
            if partition not in own and each.lag > BACKLOG_OFFSETS and each.moved > since
        )
        return min(horizons, default=NO_LIMIT)


def take_survey(options: WorkerOptions, offsets: Offsets, last: Survey) -> Survey:
    """Ask the cluster. This blocks, so it is done beside the worker's loop."""
    began, cluster = time.monotonic(), options.cluster
    partitions = group_partitions(options)
    # Offsets first: whatever they say was forwarded is then within the merge topic's end.
    committed = offsets.committed(partitions)
    firsts, ends = cluster.first_offsets(partitions), cluster.end_offsets(partitions)
    standings = {}
    for partition in committed.keys() & firsts.keys() & ends.keys():
        offset, end = committed[partition].offset, ends[partition]
        checkpoint = Checkpoint.parse(offset, committed[partition].metadata)
        standing = Standing(end, end - max(offset, firsts[partition]), checkpoint.horizon if checkpoint else 0, began)
        before = last.standings.get(partition)
        still = before and (before.end - before.lag, before.horizon) == (end - standing.lag, standing.horizon)
        if before and still and before.lag > BACKLOG_OFFSETS:
            standing = standing._replace(moved=before.moved)
        standings[partition] = standing
    caught_up = len(standings) == len(partitions) and all(each.lag <= 0 for each in standings.values())
    # The embedded cluster forgets the offsets of transactions.
    return Survey(began, standings, caught_up or cluster.embedded)
