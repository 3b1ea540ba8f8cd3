"""The pipeline benchmark: events a second from a filled topic on real Kafka to committed results.

Each process first fills its window, untimed. The backlog then appears all at once, and the clock runs until the
last result can be read. A backlog is whole passes over the data, so a slower peer mines the same windows fewer times.
"""

import argparse
import re
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson
from confluent_kafka import OFFSET_END, TopicPartition

from benchmarks.cases import CASES, Case, rows_of
from benchmarks.pipeline_rig import NO_JOIN_DELAY, Cost, Rig, cluster
from tests.support.topics import TIMEOUT, consumer, create_topic, delete_topics, events, join_parts
from tests.support.workers import Fleet, Worker

PARTS = ("short", "long", "light", "latency")
LIGHT = [Case("light", "T10I4D100K", 1000, 10, "1"), Case("light", "T10I4D100K", 10_000, 10, "5")]
"""The default settings, and a case in which next to nothing is frequent."""
DATA = ("retail", "T10I4D100K", "kosarak prefix", "connect")
TOO_MANY_ITEMSETS = Case("short", "connect", 3000, 3, "90")
"""Some of its windows are past the worker's default `--max-itemsets`."""
PASSES = {
    "short": {"panewise": 12, "loop": 6, "quix": 1},
    "long": {"panewise": 6, "loop": 1, "quix": 1},
    "light": {"panewise": 32, "parse": 32},
}
NAMES = {"panewise": "Panewise", "loop": "hand-written loop", "quix": "Quix Streams", "parse": "consume and parse only"}
PEERS = ("loop", "quix", "parse")
TARGETS = {("short", "loop"): 2, ("long", "loop"): 10, ("short", "quix"): 10, ("long", "quix"): 10}
ROUNDS = 5
COMPARED_WINDOWS = 20
LATENCY_SECONDS = 6
_END_TIME = re.compile(rb'"end_time":\s*(\d+)')


class Measure(NamedTuple):
    events: int
    cost: Cost
    answers: list[int]

    @property
    def rate(self) -> float:
        return self.events / self.cost.seconds


@cache
def quix_python() -> str:
    """Return the Python of an environment for Quix Streams, which needs an older confluent-kafka than Panewise."""
    home = Path(sys.prefix, "quix")
    if not (home / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", "quixstreams", "pyfim"], check=True, stdout=sys.stderr)
        (home / "installed").touch()
    return str(home / "bin/python")


def one_pass(case: Case) -> list[bytes]:
    rows = rows_of(case.data)
    return events(rows[: len(rows) // case.pane_size * case.pane_size])


def start(rig: Rig, subject: str, case: Case) -> Worker:
    if subject == "panewise":
        create_topic(rig.brokers, name=rig.output)
        return rig.start(case)
    create_topic(rig.brokers, name=rig.output, config={"max.message.bytes": "50000000"})
    python = quix_python() if subject == "quix" else sys.executable
    return rig.start(case, program=[python, "-m", "benchmarks.pipeline_peers", subject], state=rig.fleet.folder)


def throughput(brokers: str, fleet: Fleet, subject: str, case: Case, partitions: int = 1) -> Measure:
    rig = Rig(brokers, fleet, partitions)
    values = one_pass(case)
    source, first, backlog = cycle(values), case.size * partitions, PASSES[case.group][subject] * len(values)
    with closing(consumer(brokers)) as reader:

        def reached(total: int) -> Callable[[], bool]:
            if subject == "panewise":
                return lambda: rig.reached(total)
            windows = (total - case.size) // case.pane_size + 1
            return lambda: reader.get_watermark_offsets(TopicPartition(rig.output, 0), TIMEOUT)[1] >= windows

        rig.fill(islice(source, first))
        worker = start(rig, subject, case)
        rig.wait(reached(first), worker)
        release = rig.stage(islice(source, backlog))
        release()
        (cost,) = rig.wait(reached(first + backlog), worker)
    worker.kill()
    answers = [] if case in LIGHT else list(islice(answers_of(rig, subject), COMPARED_WINDOWS))
    delete_topics(brokers, rig.input, rig.output)
    return Measure(backlog, cost, answers)


def answers_of(rig: Rig, subject: str) -> Iterator[int]:
    """Yield a hash of each window's itemsets and counts."""
    with closing(consumer(rig.brokers)) as reader:
        reader.assign([TopicPartition(rig.output, 0, 0)])
        parts = []
        while True:
            parts.append(reader.poll(TIMEOUT).value())
            record = orjson.loads(parts[-1])
            if subject != "panewise":
                yield digest(record)
            elif record["part"] == record["parts"]:
                yield digest((each["items"], each["count"]) for each in join_parts(parts)[0]["itemsets"])
                parts = []


def digest(itemsets: Iterable[tuple[list[object], int]]) -> int:
    return sum(hash((*sorted(map(str, items)), count)) for items, count in itemsets)


def latency(brokers: str, fleet: Fleet, case: Case, rate: float) -> float:
    """Return the 99th percentile of the milliseconds from sending a pane's last event to reading its whole result."""
    rig = Rig(brokers, fleet)
    values = one_pass(case)
    rig.fill(values[-case.size :])
    worker = start(rig, "panewise", case)
    rig.wait(lambda: rig.reached(case.size), worker)
    delays = {}
    with closing(consumer(brokers)) as reader:
        end = reader.get_watermark_offsets(TopicPartition(rig.output, 0, OFFSET_END), TIMEOUT)[1]
        reader.assign([TopicPartition(rig.output, 0, end)])
        reader.poll(TIMEOUT)
        since = time.time()
        with rig.live(values, rate):
            while time.time() < since + LATENCY_SECONDS:
                message = reader.poll(0.1)
                if message is not None and not message.error() and (found := _END_TIME.search(message.value())):
                    delays[message.value()[: found.end()]] = 1000 * time.time() - int(found[1])
    worker.kill()
    delete_topics(brokers, rig.input, rig.output)
    return float(np.percentile(list(delays.values()), 99))


def show(case: Case, name: str, measure: Measure, ratio: str = "", target: str = "") -> None:
    cost = f"{1e6 * measure.cost.cpu_seconds / measure.events:.2f} | {measure.cost.peak_bytes / 1e6:.0f}"
    print(f"| {case.group} | {case.label} | {name} | {measure.rate:,.0f} | {cost} | {ratio} | {target} |", flush=True)


def compare(brokers: str, fleet: Fleet, case: Case, peers: Collection[str]) -> Measure:
    """Print Panewise beside each of the case's `peers`, and return its own figures.

    The programs take turns for some rounds, and each keeps its middle one. Quix Streams, which is slow, has one round.
    """
    subjects = [("panewise", 1), *((peer, 1) for peer in PEERS if peer in peers and peer in PASSES[case.group])]
    subjects += [("panewise", 64)] * (case is LIGHT[0])
    measures: dict[tuple[str, int], list[Measure]] = {subject: [] for subject in subjects}
    for _ in range(ROUNDS):
        for (name, partitions), own in measures.items():
            if name != "quix" or not own:
                own.append(throughput(brokers, fleet, name, case, partitions))
    ours, *others = (sorted(own, key=lambda each: each.rate)[len(own) // 2] for own in measures.values())
    show(case, NAMES["panewise"], ours)
    for (name, _), theirs in zip(subjects[1:], others, strict=True):
        if theirs.answers != ours.answers:
            raise SystemExit(f"{case.label}: the answers differ from those of {NAMES[name]}")
        if name == "panewise":
            show(case, "Panewise, 64 partitions against one", theirs, f"{theirs.rate / ours.rate:.2f}x", "0.7x")
        else:
            target = TARGETS.get((case.group, name), 0.5)
            show(case, NAMES[name], theirs, f"{ours.rate / theirs.rate:.2f}x", f"{target}x")
    return ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"any of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--cases", nargs="+", default=[""], help="parts of labels, as retail or 'connect, 1000 x 50'")
    parser.add_argument("--peers", nargs="*", default=PEERS, choices=PEERS, help="(default: all)")
    arguments = parser.parse_args()
    cases = [
        case
        for case in CASES + LIGHT
        if case.group in PASSES and case.data in DATA and case != TOO_MANY_ITEMSETS
        if case.group in arguments.parts and any(text in case.label for text in arguments.cases)
    ]
    if not cases:
        parser.error("no case is in those groups and has such a label")
    print("| Group | Case | Program | Events/s | CPU s per million | Peak MB | Panewise against it | Target |")
    print("|---|---|---|---:|---:|---:|---:|---:|")
    with cluster(NO_JOIN_DELAY) as (brokers, fleet):
        # Java compiles the broker as it runs, which must not slow whoever goes first.
        throughput(brokers, fleet, "panewise", cases[0])
        rates = {case: compare(brokers, fleet, case, arguments.peers).rate for case in cases}
        if "latency" in arguments.parts:
            print("\n| Case | Events/s, half of full load | Last event to readable result, p99 | Target |")
            print("|---|---:|---:|---:|")
            for case, rate in rates.items():
                delay = latency(brokers, fleet, case, rate / 2)
                print(f"| {case.label} | {rate / 2:,.0f} | {delay:.0f} ms | under 250 ms |", flush=True)


if __name__ == "__main__":
    main()
