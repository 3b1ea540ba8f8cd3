"""What a watcher knows: the latest windows of each partition, joined from the records of an output topic."""

import logging
from collections import deque
from dataclasses import dataclass, field
from heapq import nlargest
from math import sqrt
from typing import Any, NamedTuple

import orjson

Items = tuple[str, ...]

TRACKED = 5000
"""The itemsets, and the rules, that are kept of each window. Memory then does not grow with the results."""
TREND_WINDOWS = 16
RISE_WINDOWS = 5
"""An itemset is new or rising in comparison with the window this many slides ago."""

log = logging.getLogger(__name__)


class Source(NamedTuple):
    """Whose windows these are. In topic scope `partition` is None."""

    topic: str
    partition: int | None

    def __str__(self) -> str:
        return f"{self.topic}/{'all' if self.partition is None else self.partition}"


class Rule(NamedTuple):
    """An association rule. The fields are in the order that ranks rules."""

    lift: float
    confidence: float
    transactions: int
    antecedent: Items
    consequent: Items


class Mover(NamedTuple):
    """An itemset that has gained. `growth` is 0.5 for half as frequent again, and None if it is new."""

    items: Items
    growth: float | None


@dataclass
class Window:
    """One result, or as many of its parts as have come."""

    source: Source
    number: int
    transactions: int
    min_count: int
    limited: bool
    gap: bool
    end_time: int | None
    partitions: int
    """The number of input partitions that its transactions came from."""
    parts: int = 0
    size: int = 0
    """The number of itemsets in the whole result."""
    counts: dict[Items, int] = field(default_factory=dict)
    """The most frequent of the itemsets being watched, by falling count."""
    floor: int = 0
    """No watched itemset outside `counts` has a higher count."""
    rules: list[Rule] | None = None

    def support(self, items: Items) -> float | None:
        """Return the share of transactions that hold `items`, if it is known."""
        return self.counts[items] / self.transactions if items in self.counts else None


class Board:
    """The recent windows of every source on one output topic, narrowed to an item or a partition if asked."""

    def __init__(self, item: str | None = None, partition: int | None = None) -> None:
        self.item = item
        self.partition = partition
        self.windows: dict[Source, deque[Window]] = {}
        self.results = 0
        """How many results have come, watched or not."""
        self.largest = 0
        """About how many bytes the largest of them took."""
        self.strangers = 0
        self._partial: dict[Source, Window] = {}

    def add(self, value: bytes) -> Window | None:
        """Take in one record, and return its window if that is now whole."""
        try:
            record = orjson.loads(value)
            window = self._join(record)
            self.largest = max(self.largest, len(value) * record["parts"])
            self.results += record["part"] == record["parts"]
        except (ValueError, TypeError, KeyError, OverflowError):
            if not self.strangers:
                log.warning("skipping records that are not version 1 results: is this a worker's --output topic?")
            self.strangers += 1
            return None
        if window:
            past = self.windows.setdefault(window.source, deque(maxlen=TREND_WINDOWS))
            if past and window.number <= past[-1].number:
                past.clear()
            past.append(window)
        return window

    def sources(self) -> list[Source]:
        """Return the sources that have a window, in order."""
        return sorted(self.windows, key=lambda source: (source.topic, source.partition is not None, source.partition))

    def trend(self, source: Source, items: Items) -> list[float | None]:
        """Return an itemset's support in each recent window, oldest first."""
        return [window.support(items) for window in self.windows[source]]

    def movers(self, source: Source) -> list[Mover]:
        """Return what is new or has risen by more than chance would, largest gain first."""
        past = self.windows[source]
        older = list(past)[: max(1, len(past) - RISE_WINDOWS)]
        now, then = past[-1], older[-1]
        gains: dict[Mover, float] = {}
        for items, count in now.counts.items():
            scaled = count * then.transactions / now.transactions
            if before := then.counts.get(items):
                if scaled - before > max(before / 10, 2 * sqrt(before)):
                    gains[Mover(items, scaled / before - 1)] = scaled - before
            elif scaled > then.floor and not any(items in window.counts for window in older):
                gains[Mover(items, None)] = scaled - then.floor
        return sorted(gains, key=gains.__getitem__, reverse=True)

    def _join(self, record: Any) -> Window | None:
        if record["v"] != 1:
            raise ValueError
        source = Source(str(record["topic"]), None if record["partition"] is None else int(record["partition"]))
        if self.partition is not None and source.partition not in (None, self.partition):
            return None
        window = _begin(source, record) if record["part"] == 1 else self._partial.get(source)
        self._partial.pop(source, None)
        # Reading can begin in the middle of a result.
        if window is None or (record["window"], record["part"]) != (window.number, window.parts + 1):
            return None
        window.parts += 1
        self._take_itemsets(window, record["itemsets"])
        if "rules" in record:
            self._take_rules(window, record["rules"])
        if window.parts == record["parts"]:
            return window
        self._partial[source] = window
        return None

    def _take_itemsets(self, window: Window, itemsets: list[Any]) -> None:
        window.size += len(itemsets)
        if self.item is not None:
            itemsets = [itemset for itemset in itemsets if self.item in itemset["items"]]
        room = TRACKED - len(window.counts)
        window.counts.update((tuple(map(str, one["items"])), max(1, int(one["count"]))) for one in itemsets[:room])
        if len(itemsets) > room:
            window.floor = max(window.floor, int(itemsets[room]["count"]))

    def _take_rules(self, window: Window, rules: list[Any]) -> None:
        if self.item is not None:
            rules = [rule for rule in rules if self.item in rule["antecedent"]]
        taken = [
            Rule(
                float(rule["lift"]),
                float(rule["confidence"]),
                int(rule["count"]),
                tuple(map(str, rule["antecedent"])),
                tuple(map(str, rule["consequent"])),
            )
            for rule in nlargest(TRACKED, rules, key=lambda rule: rule["lift"])
        ]
        window.rules = nlargest(TRACKED, (window.rules or []) + taken)


def _begin(source: Source, record: Any) -> Window:
    return Window(
        source,
        number=int(record["window"]),
        transactions=max(1, int(record["transactions"])),
        min_count=int(record["min_count"]),
        limited=bool(record["limited"]),
        gap=bool(record["gap"]),
        end_time=None if record["end_time"] is None else int(record["end_time"]),
        partitions=len(record["ranges"]) if source.partition is None else 1,
        floor=int(record["min_count"]) - 1,
    )
