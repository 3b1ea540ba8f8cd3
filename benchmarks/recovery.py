"""How long recovery takes, with the worker's and the broker's default settings."""

import argparse
import random
import time
from contextlib import closing

import orjson
from confluent_kafka import OFFSET_END, TopicPartition

from benchmarks.cases import CASES, rows_of
from benchmarks.pipeline_rig import Rig, cluster
from tests.support.topics import consumer, events
from tests.support.workers import Fleet, Worker

PARTITIONS = 4
RATE = 20_000


def until_all_publish(rig: Rig, survivor: Worker) -> float:
    """Return the seconds until each partition has a readable result whose last event is yet to be sent."""
    since, waiting = time.time(), set(range(PARTITIONS))
    with closing(consumer(rig.brokers)) as reader:
        reader.assign([TopicPartition(rig.output, 0, OFFSET_END)])

        def all_published() -> bool:
            for result in (orjson.loads(each.value()) for each in reader.consume(100, 0) if not each.error()):
                if result["end_time"] > 1000 * since + 500:
                    waiting.discard(result["partition"])
            return not waiting

        rig.wait(all_published, survivor)
    return time.time() - since


def takeovers(brokers: str, fleet: Fleet, trials: int) -> dict[str, list[float]]:
    """Of two workers under live input, end one, again and again."""
    rig = Rig(brokers, fleet, PARTITIONS)
    seconds: dict[str, list[float]] = {"kill": [], "terminate": []}
    with rig.live(events(rows_of("retail")), RATE):
        victim = rig.start()
        for how in list(seconds) * trials:
            survivor = rig.start()
            rig.wait(lambda: rig.assignments() == [PARTITIONS // 2] * 2, victim, survivor)
            until_all_publish(rig, survivor)
            time.sleep(random.random())
            getattr(victim.process, how)()
            seconds[how].append(until_all_publish(rig, survivor))
            victim.wait()
            victim = survivor
    victim.kill()
    return seconds


def rebuild(brokers: str, fleet: Fleet) -> tuple[float, float]:
    """Return the seconds to a million-transaction window's next result: from assignment, and from process start."""
    (case,) = (case for case in CASES if case.group == "million")
    values = events(rows_of(case.data)[: case.size + case.pane_size])
    rig = Rig(brokers, fleet)
    rig.fill(values[: case.size])
    first = rig.start(case)
    rig.wait(lambda: rig.reached(case.size), first)
    first.stop()
    rig.fill(values[case.size :])
    second = rig.start(case)
    (joining,) = rig.wait(lambda: any(rig.assignments()), second)
    (reading,) = rig.wait(lambda: rig.reached(len(values)), second)
    second.kill()
    return reading.seconds, joining.seconds + reading.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=3)
    trials = parser.parse_args().trials
    print("| Measure | Seconds | Target |\n|---|---:|---:|")
    with cluster() as (brokers, fleet):
        seconds = takeovers(brokers, fleet, trials)
        print(f"| Another worker publishes after a kill, worst of {trials} | {max(seconds['kill']):.1f} | 25 |")
        print(f"| The same after a clean stop, worst of {trials} | {max(seconds['terminate']):.1f} | 5 |", flush=True)
        assigned, started = rebuild(brokers, fleet)
        print(f"| A million-transaction window: from assignment to its next result | {assigned:.1f} | 3 |")
        print(f"| The same from process start, with the broker's 3 s wait for members | {started:.1f} | |")


if __name__ == "__main__":
    main()
