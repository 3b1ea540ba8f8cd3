"""How fast events are decoded, files read and events replayed, each beside the loop that a person would write.

    python -m benchmarks.inputs [events] [files] [replay]

`replay` uses the brokers in PANEWISE_TEST_BROKERS, or else starts one.
"""

import csv
import gc
import os
import random
import sys
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path
from time import perf_counter, process_time
from typing import Any, NamedTuple

import orjson
from confluent_kafka import Producer

from deploy.kafka import LocalKafka
from panewise.cluster import Cluster
from panewise.producers.events import read_events
from panewise.producers.generate import fimi_bytes, generate
from panewise.producers.options import FileOptions
from panewise.producers.replay import replay
from panewise.worker.events import EventOptions
from panewise.worker.events_decoder import Decoder
from panewise.worker.events_files import read_transactions
from tests.support.topics import create_topic, delete_topics, end_offsets

ROWS = 100_000
REPLAYED_ROWS = 2_000_000
PARTITIONS = 4
BATCH = 5000
ROUNDS = 5
TARGET = 0.7
EVENTS_TARGET = 1

Work = Callable[[], int]
"""Does one case's job, and returns a figure that both sides must agree on."""


class Line(NamedTuple):
    """One row of the table. Rates are in rows a second."""

    case: str
    ours: float
    theirs: float
    target: str


def compare(
    case: str, rows: int, ours: Work, theirs: Work, target: str = "", clock: Callable[[], float] = process_time
) -> Line:
    """Run both sides in turn, and keep the best time of each."""
    best = {ours: float("inf"), theirs: float("inf")}
    for _ in range(ROUNDS):
        answers = set()
        for work in best:
            start = clock()
            answers.add(work())
            best[work] = min(best[work], clock() - start)
        if len(answers) > 1:
            raise SystemExit(f"{case}: the two sides disagree: {answers}")
    return Line(case, rows / best[ours], rows / best[theirs], target)


def shop_rows() -> list[list[str]]:
    return [[f"product {item}" for item in row] for baskets in generate(ROWS) for row in baskets.rows()]


def decoded_items(values: list[Any], options: EventOptions) -> int:
    decoder = Decoder(options)
    return sum(len(decoder.decode(values[at : at + BATCH]).baskets.items) for at in range(0, len(values), BATCH))


def flat_by_hand(values: list[bytes]) -> int:
    items = 0
    for value in values:
        try:
            items += len(orjson.loads(value)["items"])
        except orjson.JSONDecodeError:
            continue
    return items


def excluded_by_hand(values: list[bytes]) -> int:
    items = 0
    for value in values:
        items += len([item for item in orjson.loads(value)["items"] if not item.startswith("product 9")])
    return items


def orders_by_hand(values: list[bytes]) -> int:
    items = 0
    for value in values:
        event = orjson.loads(value)
        if event["event"] == "Order Completed":
            items += len([product["product_id"] for product in event["properties"]["products"]])
    return items


def lines_by_hand(values: list[bytes]) -> int:
    items = 0
    for value in values:
        items += len([line["sku"] for line in orjson.loads(value)["lines"]])
    return items


def labels_by_hand(values: list[bytes]) -> int:
    items = 0
    for value in values:
        event = orjson.loads(value)
        items += len([f"{key}={label}" for key, label in event["labels"].items()] + [f"level={event['level']}"])
    return items


def events() -> Iterator[Line]:
    rows, rng = shop_rows(), random.Random(0)

    def case(name: str, events: Iterator[Any], by_hand: Callable[[list[bytes]], int], **options: Any) -> Line:
        # orjson's own bytes objects keep a large buffer each, which a consumer's values do not.
        values = [event if type(event) is bytes else bytes(memoryview(orjson.dumps(event))) for event in events]
        ours = partial(decoded_items, values, EventOptions(**options))
        return compare(name, ROWS, ours, partial(by_hand, values), f"{EVENTS_TARGET}x")

    def order(number: int, row: list[str]) -> dict[str, Any]:
        products = [{"product_id": item, "quantity": 1, "price": rng.randrange(9999) / 100} for item in row]
        name = "Order Completed" if rng.random() < 0.8 else "Cart Viewed"
        return {"event": name, "userId": f"u{number}", "properties": {"order_id": number, "products": products}}

    def visit(number: int, row: list[str]) -> dict[str, Any]:
        place = {"city": "Zürich", "geo": {"lat": rng.uniform(-90, 90), "lon": rng.uniform(-180, 180)}}
        device = {"os": {"name": "Android", "version": "14"}, "agent": 'Mozilla/5.0 (Linux; "Pixel 8") Chrome/126'}
        trials = [{"name": name, "arm": {"id": rng.randrange(4), "on": True}} for name in ("search", "checkout")]
        return {"order": number, "context": {"place": place, "device": device, "trials": trials}, "items": row}

    def error(number: int) -> dict[str, Any]:
        labels = {key: f"{key}-{rng.randrange(20)}" for key in ("service", "zone", "host", "version", "route")}
        return {"time": number, "level": "error", "message": "upstream timed out", "labels": labels | {"code": 504}}

    yield case("Items alone", ({"items": row} for row in rows), flat_by_hand)
    yield case("Items alone, 1% bad", (b"{" if rng.random() < 0.01 else {"items": r} for r in rows), flat_by_hand)
    beside = ({"order": n, "at": "2026-01-01T09:30:00Z", "total": 9.95, "items": row} for n, row in enumerate(rows))
    yield case("Items beside flat fields", beside, flat_by_hand)
    beside = ({"order": n, "user": {"tags": ["new"]}, "items": row} for n, row in enumerate(rows))
    yield case("Items beside nested fields", beside, flat_by_hand)
    yield case("Items beside deeply nested fields", map(visit, count(), rows), flat_by_hand)
    yield case("`--exclude-item`", ({"items": row} for row in rows), excluded_by_hand, exclude=("product 9*",))
    lines = ({"lines": [{"sku": item} for item in row]} for row in rows)
    yield case("`lines[*].sku`", lines, lines_by_hand, items=("lines[*].sku",))
    yield case(
        "`properties.products[*].product_id` with `--where`",
        map(order, count(), rows),
        orders_by_hand,
        items=("properties.products[*].product_id",),
        where=("event=Order Completed",),
    )
    yield case("`labels` and `level`", map(error, range(ROWS)), labels_by_hand, items=("labels", "level"))


def read_items(path: Path, options: FileOptions) -> int:
    return sum(len(baskets.items) for baskets in read_transactions(str(path), options, EventOptions()))


def ids_by_hand(path: Path, split: Callable[[Any], Iterator[list[str]]]) -> int:
    ids: dict[str, int] = defaultdict(count().__next__)
    items = 0
    with path.open(newline="") as file:
        for row in split(file):
            items += len([ids[cell] for cell in row])
    return items


def long_by_hand(path: Path) -> int:
    ids: dict[str, int] = defaultdict(count().__next__)
    baskets = defaultdict(list)
    with path.open(newline="") as file:
        reader = csv.reader(file)
        next(reader)
        for row in reader:
            baskets[row[0]].append(ids[row[1]])
    return sum(map(len, baskets.values()))


def files() -> Iterator[Line]:
    rows = shop_rows()
    with tempfile.TemporaryDirectory() as folder:
        fimi, basket, long = (Path(folder, name) for name in ("rows.dat", "baskets.csv", "lines.csv"))
        fimi.write_bytes(b"".join(map(fimi_bytes, generate(ROWS))))
        basket.write_text("".join(",".join(row) + "\n" for row in rows))
        lines = [f"{number},{item},1\n" for number, row in enumerate(rows) for item in row]
        long.write_text("".join(["order,item,quantity\n", *lines]))
        plain, columns = FileOptions(), FileOptions("long", ("order",), "item")
        for name, size, ours, theirs, target in (
            ("FIMI file", ROWS, (fimi, plain), partial(ids_by_hand, fimi, partial(map, str.split)), ""),
            ("CSV, a basket a line", ROWS, (basket, plain), partial(ids_by_hand, basket, csv.reader), f"{TARGET}x"),
            ("CSV, a line an item", len(lines), (long, columns), partial(long_by_hand, long), f"{TARGET}x"),
        ):
            yield compare(name, size, partial(read_items, *ours), theirs, target)


def replays() -> Iterator[Line]:
    """Panewise reads and encodes the file as it goes, and checks deliveries. The bare loop gets ready values."""
    with ExitStack() as stack:
        brokers = os.environ.get("PANEWISE_TEST_BROKERS") or stack.enter_context(LocalKafka(quick=False)).brokers
        path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "rows.dat")
        path.write_bytes(b"".join(map(fimi_bytes, generate(REPLAYED_ROWS))))
        source = partial(read_events, str(path), FileOptions())
        values = [value for batch in source() for value in batch]
        topic = create_topic(brokers, PARTITIONS)
        stack.callback(delete_topics, brokers, topic)

        def bare() -> int:
            producer = Producer({"bootstrap.servers": brokers, "linger.ms": 10, "queue.buffering.max.messages": 0})
            producer.list_topics(topic, 10)
            for row, value in enumerate(values):
                producer.produce(topic, value, partition=row % PARTITIONS)
                if not row % BATCH:
                    producer.poll(0)
            return len(values) - producer.flush()

        ours = partial(replay, source, Cluster(brokers), topic, None, None, 1, lambda _: None, threading.Event())
        line = compare("`replay` to Kafka", len(values), ours, bare, f"{TARGET}x or 500,000", perf_counter)
        if sum(end_offsets(brokers, topic)) != 2 * ROUNDS * len(values):
            raise SystemExit("replay: the topic does not hold what was sent")
        yield line


def main() -> None:
    groups = {"events": events, "files": files, "replay": replays}
    if unknown := set(sys.argv[1:]) - groups.keys():
        raise SystemExit(f"no group {unknown.pop()!r}; choose from {', '.join(groups)}")
    gc.set_threshold(250_000)  # As in the commands, and for both sides.
    print("| Case | Panewise, rows/s | Hand-written loop, rows/s | Ratio | Target |\n|---|---:|---:|---:|---|")
    for name in sys.argv[1:] or groups:
        for case, ours, theirs, target in groups[name]():
            print(f"| {case} | {ours:,.0f} | {theirs:,.0f} | {ours / theirs:.2f}x | {target} |", flush=True)


if __name__ == "__main__":
    main()
