"""What a demo will send, and which results must come of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np

from panewise.arrays import Longs, starts_of
from panewise.cluster import Cluster
from panewise.errors import InputError
from panewise.miners.query import Query
from panewise.producers.events import read_events
from panewise.producers.options import FileOptions
from panewise.worker.demo.shop import shop
from panewise.worker.events import EventOptions
from panewise.worker.events_decoder import Decoder
from panewise.worker.settings import Settings
from panewise.worker.view.figures import counted

PANE_SIZE = 1000
SHOP_SLIDES = 60
MAX_EVENTS = 300_000
EMBEDDED_PARTITIONS = 4
EMBEDDED_ITEMSETS = 20_000
"""The embedded broker keeps 5 MiB of each partition, and a whole result has to fit."""


@dataclass(frozen=True)
class DemoOptions:
    """What the user chose. With no `cluster` the broker is embedded, and with no `file` the events are the shop's."""

    file: str | None
    layout: FileOptions
    events: EventOptions
    cluster: Cluster | None
    duration: float
    partitions: int | None
    scope: str
    changes_topic: str | None
    item: str | None
    top: int | None
    partition: int | None


@dataclass(frozen=True)
class Plan:
    """A demo that is ready to run. Both arrays have an entry for each number of events sent, from 0."""

    options: DemoOptions
    settings: Settings
    partitions: int
    values: list[bytes]
    bytes_after: Longs
    results_after: Longs


def plan(options: DemoOptions, settings: Settings, say: Callable[[str], None]) -> Plan:
    """Gather the events and fit the windows to them, or refuse a demo that would show nothing."""
    partitions = options.partitions or (EMBEDDED_PARTITIONS if options.scope == "topic" else 1)
    _check(options, partitions)
    streams = 1 if options.scope == "topic" else partitions
    if options.file is None:
        wanted = (settings.pane_size or PANE_SIZE) * (settings.window_panes + SHOP_SLIDES) * streams
        values = shop(min(wanted, MAX_EVENTS))
    else:
        values = list(islice(chain.from_iterable(read_events(options.file, options.layout)), MAX_EVENTS + 1))
        if len(values) > MAX_EVENTS:
            say(f"the demo uses the first {MAX_EVENTS:,} events of {options.file}; `replay` and `mine` take them all")
            values.pop()
    kept = _transactions(values, options.events)
    # A short file gets short panes, so that the window still slides.
    pane_size = settings.pane_size or min(PANE_SIZE, max(1, len(kept) // (2 * settings.window_panes * streams)))
    window = pane_size * settings.window_panes
    closing = np.zeros(len(values), np.int64)
    for stream in range(streams):
        closing[kept[kept % streams == stream][window - 1 :: pane_size]] = 1
    if not closing.any():
        raise InputError(
            f"a window needs {counted(window, 'transaction')} and the demo has {len(kept) // streams:,} for each: "
            "lower --pane-size or --window-panes"
        )
    query = settings.query
    if options.cluster is None and query.max_itemsets > EMBEDDED_ITEMSETS:
        if query.max_itemsets != Query.max_itemsets:
            say(f"the embedded broker holds results of up to {EMBEDDED_ITEMSETS:,} itemsets: give --brokers for more")
        query = replace(query, max_itemsets=EMBEDDED_ITEMSETS)
    sizes = np.fromiter(map(len, values), np.int64, len(values))
    fitted = replace(settings, pane_size=pane_size, query=query)
    return Plan(options, fitted, partitions, values, starts_of(sizes), starts_of(closing))


def _check(options: DemoOptions, partitions: int) -> None:
    if options.cluster is None and partitions > EMBEDDED_PARTITIONS:
        raise InputError(f"the embedded broker has {EMBEDDED_PARTITIONS} partitions: give --brokers to use more")
    if options.cluster is None and options.changes_topic:
        raise InputError("--changes-topic needs --brokers: the embedded broker's topics end with the demo")
    if options.partition is not None and options.scope == "topic":
        raise InputError("--partition has nothing to choose from: --scope topic gives one result for all partitions")
    if options.partition is not None and options.partition >= partitions:
        raise InputError(
            f"--partition {options.partition} does not exist: the demo has {counted(partitions, 'partition')}"
        )
    if options.file is None and options.layout != FileOptions():
        raise InputError("--input-format and the other file options need a FILE")


def _transactions(values: list[bytes], events: EventOptions) -> Longs:
    """Return the positions of the events that the worker will take as transactions."""
    decoded = Decoder(events).decode([*values])
    if not len(decoded.kept):
        if decoded.bad:
            raise InputError(f"no event is a transaction: {decoded.bad[0][1]}")
        raise InputError("no event matches --where" if decoded.filtered else "the file holds no transactions")
    return decoded.kept
