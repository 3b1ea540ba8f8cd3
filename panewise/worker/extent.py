"""Which records a window holds: their offsets and times, kept at a cost that does not depend on the number of panes."""

from collections import defaultdict, deque
from typing import Any, NamedTuple

import numpy as np

from panewise.arrays import Longs
from panewise.jit import leaf

PARTITION, OFFSET, TIME = range(3)
"""Columns of `origins`, which has a row for each transaction."""
NO_TIME = -1

_LATEST = np.iinfo(np.int64).max


class _Pane(NamedTuple):
    size: int
    partitions: list[int]
    earliest: int
    latest: int


class Extent:
    """The origins of a window over one partition or, if `partition` is None, a whole topic."""

    def __init__(self, topic: str, partition: int | None) -> None:
        self._topic, self._partition = topic, partition
        self._panes: deque[_Pane] = deque()
        self._offsets: dict[int, deque[tuple[int, int]]] = defaultdict(deque)
        """By partition: the first and the last offset in each pane that has any."""
        self._earliest: deque[_Pane] = deque()
        """The panes that start earlier than all that follow them."""
        self._latest: deque[_Pane] = deque()
        """The panes that end later than all that follow them."""
        self.transactions = 0

    @property
    def panes(self) -> int:
        return len(self._panes)

    def add(self, origins: Longs) -> None:
        """Take in the newest pane."""
        if self._partition is None:
            partitions, firsts = np.unique(origins[:, PARTITION], return_index=True)
            _, lasts = np.unique(origins[::-1, PARTITION], return_index=True)
            ends = zip(origins[firsts, OFFSET].tolist(), origins[-1 - lasts, OFFSET].tolist(), strict=True)
            offsets = dict(zip(partitions.tolist(), ends, strict=True))
        else:
            offsets = {self._partition: (origins.item(0, OFFSET), origins.item(-1, OFFSET))}
        for partition, span in offsets.items():
            self._offsets[partition].append(span)
        pane = _Pane(len(origins), list(offsets), *_time_span(origins))
        while self._earliest and self._earliest[-1].earliest >= pane.earliest:
            self._earliest.pop()
        while self._latest and self._latest[-1].latest <= pane.latest:
            self._latest.pop()
        for panes in self._panes, self._earliest, self._latest:
            panes.append(pane)
        self.transactions += pane.size

    def expire(self) -> None:
        """Drop the oldest pane."""
        pane = self._panes.popleft()
        for partition in pane.partitions:
            self._offsets[partition].popleft()
        for panes in self._earliest, self._latest:
            if panes[0] is pane:
                panes.popleft()
        self.transactions -= pane.size

    def fields(self, window: int) -> dict[str, Any]:
        """Return the header fields that say which transactions the window holds."""
        topic, partition, latest = self._topic, self._partition, self._latest[0].latest
        times = (self._earliest[0].earliest, latest) if latest >= 0 else (None, None)
        spans = {source: (each[0][0], each[-1][1]) for source, each in self._offsets.items() if each}
        first = last = None
        if partition is None:
            ranges = [{"partition": p, "first_offset": spans[p][0], "last_offset": spans[p][1]} for p in sorted(spans)]
            name, more = f"{topic}/all/{window}", {"ranges": ranges}
        else:
            first, last = spans[partition]
            name, more = f"{topic}/{partition}/{first}-{last}", {}
        return {
            **{"id": name, "topic": topic, "partition": partition, "window": window},
            **{"first_offset": first, "last_offset": last, **more, "start_time": times[0], "end_time": times[1]},
            "transactions": self.transactions,
        }


@leaf
def _time_span(origins: Longs) -> tuple[int, int]:
    earliest, latest = _LATEST, NO_TIME
    for t in range(len(origins)):
        time = origins[t, TIME]
        earliest, latest = min(earliest, time if time >= 0 else _LATEST), max(latest, time)
    return earliest, latest
