"""What each stage of topic scope costs, and from that how far each scope scales.

Two workers share a one-partition input and the merge topic, so that one only decodes and the other only merges.
They take turns on the backlog, so that each has the machine to itself.
"""

import time
from contextlib import closing
from itertools import cycle, islice

from confluent_kafka import TopicPartition

from benchmarks.cases import Case, rows_of
from benchmarks.pipeline_rig import NO_JOIN_DELAY, Rig, cluster
from deploy.kafka import HOST, free_ports
from panewise.worker.pipeline import Pipeline
from panewise.worker.service.forwarded import unpack
from panewise.worker.settings import Settings
from tests.support.http import scrape
from tests.support.topics import TIMEOUT, Progress, consumer, events, merge_topic, read_committed
from tests.support.workers import Fleet

CASES = [Case("scope", "T10I4D100K", 1000, 10, "1"), Case("scope", "retail", 10_000, 10, "1")]
EVENTS = 3_000_000


def intake(brokers: str, topic: str) -> tuple[int, float, float]:
    """Return the merge topic's bytes, the CPU seconds to fetch and unpack it, and those to assign item ids too."""
    pipeline = Pipeline(Settings(), topic, None)
    started = time.process_time()
    values = [message.value() for message in read_committed(brokers, topic)]
    unpacking = time.process_time() - started
    feeding = 0.0
    pipeline.feed(*unpack(max(values, key=len))[:2])
    for value in values:
        started = time.process_time()
        baskets, origins, _ = unpack(value)
        unpacked = time.process_time()
        pipeline.feed(baskets, origins)
        unpacking += unpacked - started
        feeding += time.process_time() - unpacked
    return sum(map(len, values)), unpacking, unpacking + feeding


def measure(brokers: str, fleet: Fleet, case: Case) -> None:
    rig = Rig(brokers, fleet)
    first = events(rows_of(case.data))
    backlog = list(islice(cycle(first), EVENTS))
    total = len(first) + EVENTS
    ports = free_ports(2)
    # The long session keeps a frozen worker in the group.
    workers = [rig.start(case, scope="topic", X="session.timeout.ms=120000", http=f"{HOST}:{port}") for port in ports]
    rig.wait(lambda: rig.assignments() == [1, 1], *workers)
    merge = merge_topic(brokers, rig.output)
    with closing(consumer(brokers)) as reader, closing(Progress(brokers, rig.group, merge, 1)) as progress:

        def merged() -> bool:
            return bool(progress.offsets() >= reader.get_watermark_offsets(TopicPartition(merge, 0), TIMEOUT)[1] - 1)

        rig.fill(first)
        rig.wait(lambda: rig.reached(len(first)) and merged(), *workers)
        decoder, merger = workers if scrape(ports[0])["panewise_events_total"] else workers[::-1]
        release = rig.stage(backlog)
        merger.freeze()
        release()
        (decoding,) = rig.wait(lambda: rig.reached(total), decoder)
        merger.thaw()
        (merging,) = rig.wait(merged, merger)
    for worker in workers:
        worker.kill()
    forwarded, unpacking, feeding = intake(brokers, merge)
    decode, whole, ceiling = EVENTS / decoding.cpu_seconds, EVENTS / merging.cpu_seconds, EVENTS / merging.seconds

    def against_decoding(rate: float) -> str:
        return f"{rate:,.0f} ({rate / decode:.1f}x)"

    for what, figure, target in [
        ("A worker decodes and forwards, transactions per CPU second", f"{decode:,.0f}", ""),
        ("The merging stage takes in: fetch and unpack", against_decoding(total / unpacking), "at least 3x"),
        ("The same with item ids assigned", against_decoding(total / feeding), ""),
        ("The merging member, with sliding, mining and publishing", against_decoding(whole), ""),
        ("Forwarded bytes, uncompressed", f"{forwarded / sum(map(len, first + backlog)):.0%}", "at most 50%"),
        ("Topic scope's ceiling, the merging member alone: transactions a second", f"{ceiling:,.0f}", ""),
        ("Estimate: cores of decoding that reach that ceiling", f"{ceiling / decode:.1f}", ""),
        ("Estimate: partition scope, transactions a second for each core", f"{1 / (1 / decode + 1 / whole):,.0f}", ""),
    ]:
        print(f"| {case.label} | {what} | {figure} | {target} |", flush=True)


def main() -> None:
    print("| Case | Measure | Figure | Target |\n|---|---|---:|---|")
    with cluster(NO_JOIN_DELAY) as (brokers, fleet):
        for case in CASES:
            measure(brokers, fleet, case)


if __name__ == "__main__":
    main()
