"""Live input for a chaos run: drifting baskets, with bad records and tombstones mixed in."""

import random
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager
from itertools import count, islice

import orjson
from confluent_kafka import Producer

from tests.support.threads import in_background
from tests.support.topics import TIMEOUT, client_settings

PARTITIONS = 6
RATE = 500
TICK_SECONDS = 0.02
BAD_RECORDS = (b"not json %d", b'{"items": [%d', b'{"order": %d}', b"\xff\xfe\xfd%d")


def stream(seed: int) -> Iterator[tuple[int, bytes | None]]:
    """Yield partitions and values without end. Partitions are skewed, and the last is idle half the time."""
    rng = random.Random(seed)
    for serial in count():
        (partition,) = rng.choices(range(PARTITIONS), [5, 3, 2, 2, 1, 2 * (serial // 2000 % 2)])
        draw = rng.random()
        if draw < 0.02:
            yield partition, rng.choice(BAD_RECORDS) % serial
        elif draw < 0.025:
            yield partition, None
        else:
            items = [f"item-{serial // 1000 + int(rng.expovariate(0.25))}" for _ in range(rng.randrange(9))]
            yield partition, orjson.dumps({"items": items})


def feeding(brokers: str, topic: str, seed: int) -> AbstractContextManager[None]:
    """Produce `RATE` records a second while the block runs, through any broker outage."""
    producer = Producer(client_settings(brokers) | {"enable.idempotence": True})

    def feed(done: threading.Event) -> None:
        records = stream(seed)
        while not done.wait(TICK_SECONDS):
            for partition, value in islice(records, round(RATE * TICK_SECONDS)):
                producer.produce(topic, value, partition=partition)
            producer.poll(0)
        assert producer.flush(TIMEOUT) == 0, "the input was not all stored"

    return in_background(feed)
