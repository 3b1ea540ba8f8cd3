"""The pipeline benchmark's peers, as programs that take the worker's flags. None of them uses transactions.

This file also runs in Quix Streams' own environment, so it imports nothing of Panewise.
"""

import argparse
import gc
import tempfile
import time
from collections import deque
from collections.abc import Callable
from fractions import Fraction
from itertools import chain
from math import ceil
from typing import Any

import fim
import orjson
from confluent_kafka import Consumer, Message, Producer

Rows = list[list[str]]
CONSUMER = {"fetch.queue.backoff.ms": 5, "fetch.wait.max.ms": 10}
PRODUCER = {"linger.ms": 5, "message.max.bytes": 50_000_000, "acks": 1, "compression.type": "lz4"}
BATCH = 10_000


class Miner:
    """PyFIM and orjson. The first window, which is not timed, picks the faster of `fpgrowth` and `eclat`."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.count = ceil(options.min_support * options.pane_size * options.window_panes)
        self.algorithm: Callable[..., Any] | None = None

    def __call__(self, rows: Rows) -> bytes:
        # Without an empty transaction, PyFIM omits the items that are in every one.
        rows.append([])
        if self.algorithm is None:
            self.algorithm = min([fim.fpgrowth, fim.eclat] * 3, key=lambda each: self._seconds(each, rows))
        return orjson.dumps(self.algorithm(rows, supp=-self.count))

    def _seconds(self, algorithm: Callable[..., Any], rows: Rows) -> float:
        started = time.process_time()
        algorithm(rows, supp=-self.count)
        return time.process_time() - started


def clients(options: argparse.Namespace) -> tuple[Consumer, Producer]:
    common = {"bootstrap.servers": options.brokers}
    consumer = Consumer(common | CONSUMER | {"group.id": options.group, "auto.offset.reset": "earliest"})
    consumer.subscribe([options.input])
    return consumer, Producer(common | PRODUCER)


def loop(options: argparse.Namespace) -> None:
    """The best loop that a person would write: batches from librdkafka, orjson, a deque of panes, PyFIM."""
    consumer, producer = clients(options)
    mine, size, loads = Miner(options), options.pane_size, orjson.loads
    panes: deque[Rows] = deque(maxlen=options.window_panes)
    rows: Rows = []
    while True:
        rows += [event["items"] for event in map(loads, map(Message.value, consumer.consume(size - len(rows), 0.01)))]
        if len(rows) == size:
            panes.append(rows)
            rows = []
            if len(panes) == panes.maxlen:
                producer.produce(options.output, mine(list(chain.from_iterable(panes))))
                producer.poll(0)


def parse(options: argparse.Namespace) -> None:
    """Only consume and call `orjson.loads`. An empty record marks each place where a window would end."""
    consumer, producer = clients(options)
    loads, due = orjson.loads, options.pane_size * options.window_panes
    while True:
        messages = consumer.consume(BATCH, 0.01)
        deque(map(loads, map(Message.value, messages)), maxlen=0)
        due -= len(messages)
        while due <= 0:
            due += options.pane_size
            producer.produce(options.output, b"")
        producer.poll(0)


def quix(options: argparse.Namespace) -> None:
    """Quix Streams' count windows, with no changelog topic and rare checkpoints.

    Collecting panes first, and windows of panes second, halves the cost of long windows against one hopping window.
    """
    from quixstreams import Application

    app = Application(
        options.brokers,
        consumer_group=options.group,
        auto_offset_reset="earliest",
        consumer_extra_config=CONSUMER,
        producer_extra_config=PRODUCER | {"acks": "all"},
        state_dir=tempfile.mkdtemp(dir=options.state),
        use_changelog_topics=False,
        commit_interval=60,
        loglevel="WARNING",
    )
    mine = Miner(options)
    stream = app.dataframe(app.topic(options.input, value_deserializer="json"))
    stream = stream.apply(lambda event: event["items"])
    stream = stream.tumbling_count_window(options.pane_size, name="panes").collect().final()
    stream = stream.apply(lambda pane: pane["value"])
    stream = stream.hopping_count_window(options.window_panes, 1, name="windows").collect().final()
    stream = stream.apply(lambda window: mine(list(chain.from_iterable(window["value"]))))
    stream.to_topic(app.topic(options.output, value_serializer="bytes"))
    app.run()


def main() -> None:
    peers = {"loop": loop, "parse": parse, "quix": quix}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=peers)
    parser.add_argument("command", choices=["worker"])
    for name in ("brokers", "input", "output", "group", "state"):
        parser.add_argument(f"--{name}")
    parser.add_argument("--pane-size", type=int)
    parser.add_argument("--window-panes", type=int)
    parser.add_argument("--min-support", type=Fraction)
    options = parser.parse_args()
    gc.disable()
    peers[options.peer](options)


if __name__ == "__main__":
    main()
