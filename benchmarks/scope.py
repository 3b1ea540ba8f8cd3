"""What each stage of topic scope costs, and from that how far each scope scales.

Two workers share a one-partition input and the merge topic, so that one only decodes and the other only merges.
"""

from contextlib import closing
from itertools import cycle, islice

from confluent_kafka import TopicPartition

from benchmarks.cases import Case, rows_of
from benchmarks.pipeline_rig import NO_JOIN_DELAY, Rig, cluster
from deploy.kafka import HOST, free_ports
from tests.support.http import scrape
from tests.support.topics import TIMEOUT, Progress, consumer, events, merge_topic, read_committed
from tests.support.workers import Fleet

CASES = [Case("scope", "T10I4D100K", 1000, 10, "1"), Case("scope", "retail", 10_000, 10, "1")]
EVENTS = 3_000_000


def mining_seconds(port: int) -> float:
    samples = scrape(port)
    return sum(samples[f"panewise_stage_seconds_sum/{stage}"] for stage in ("slide", "mine", "encode"))


def measure(brokers: str, fleet: Fleet, case: Case) -> None:
    rig = Rig(brokers, fleet)
    values = events(rows_of(case.data))
    window = {"pane_size": case.pane_size, "window_panes": case.panes, "min_support": float(case.support)}
    ports = free_ports(2)
    workers = [rig.start(scope="topic", http=f"{HOST}:{port}", **window) for port in ports]
    rig.wait(lambda: rig.assignments() == [1, 1], *workers)
    merge = merge_topic(brokers, rig.output)
    with closing(consumer(brokers)) as reader, closing(Progress(brokers, rig.group, merge, 1)) as progress:

        def merged() -> bool:
            return bool(progress.offsets() >= reader.get_watermark_offsets(TopicPartition(merge, 0), TIMEOUT)[1] - 1)

        rig.fill(values)
        rig.wait(lambda: rig.reached(len(values)) and merged(), *workers)
        share = sum(len(message.value()) for message in read_committed(brokers, merge)) / sum(map(len, values))
        (decoder, _), (merger, port) = sorted(
            zip(workers, ports, strict=True), key=lambda each: mining_seconds(each[1])
        )
        before = mining_seconds(port)
        release = rig.stage(islice(cycle(values), EVENTS))
        # One at a time, so that the stages' clocks count no time spent waiting for a core.
        merger.freeze()
        release()
        (decoding,) = rig.wait(lambda: rig.reached(len(values) + EVENTS), decoder)
        merger.thaw()
        (merging,) = rig.wait(merged, merger)
    mining = mining_seconds(port) - before
    for worker in workers:
        worker.kill()
    decode, intake, whole = (
        EVENTS / seconds for seconds in (decoding.cpu_seconds, merging.cpu_seconds - mining, merging.cpu_seconds)
    )
    ceiling = EVENTS / merging.seconds
    for what, figure, target in [
        ("Decoding and forwarding, transactions per CPU second", f"{decode:,.0f}", ""),
        ("The merging stage's intake, without its window", f"{intake:,.0f} ({intake / decode:.1f}x)", "at least 3x"),
        ("The merging member with sliding, mining and publishing", f"{whole:,.0f} ({whole / decode:.1f}x)", ""),
        ("Forwarded bytes against the input's, uncompressed", f"{share:.0%}", "at most 50%"),
        ("Topic scope's ceiling: the merging member alone, transactions a second", f"{ceiling:,.0f}", ""),
        ("Estimate: cores of decoding that reach the ceiling", f"{ceiling / decode:.1f}", ""),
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
