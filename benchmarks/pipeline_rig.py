"""What the benchmarks on real Kafka share: topics to fill, live input, and a stopwatch that stands outside."""

import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import psutil
from confluent_kafka import KafkaException, Producer
from confluent_kafka.admin import AdminClient

from benchmarks.cases import Case
from deploy.kafka import LocalKafka
from tests.support.threads import in_background
from tests.support.topics import TIMEOUT, Progress, client_settings, create_topic, unique, wait_until
from tests.support.workers import Fleet, Worker

PATIENCE_SECONDS = 300
NO_JOIN_DELAY = {"group.initial.rebalance.delay.ms": "0"}
KEY = b"shop"
"""Quix Streams keeps a window for each key, and none for records without one."""


class Cost(NamedTuple):
    """What one process spent on a backlog."""

    seconds: float
    cpu_seconds: float
    peak_bytes: int


@dataclass
class Rig:
    """One input topic, one output topic and one group."""

    brokers: str
    fleet: Fleet
    partitions: int = 1

    def __post_init__(self) -> None:
        self.group = unique("bench")
        self.input = create_topic(self.brokers, self.partitions, f"{self.group}-in")
        self.output = f"{self.group}-out"
        self.admin = AdminClient(client_settings(self.brokers))
        self._progress = Progress(self.brokers, self.group, self.input, self.partitions)
        self._turn = cycle(range(self.partitions))

    def start(self, case: Case | None = None, **options: object) -> Worker:
        """Start a worker, with the window of `case` or the default one."""
        if case:
            options |= {"pane_size": case.pane_size, "window_panes": case.panes, "min_support": float(case.support)}
        return self.fleet.start(brokers=self.brokers, input=self.input, output=self.output, group=self.group, **options)

    def send(self, producer: Producer, values: Iterable[bytes]) -> None:
        produce, topic = producer.produce, self.input
        for value, partition in zip(values, self._turn, strict=False):
            produce(topic, value, KEY, partition)

    def stage(self, values: Iterable[bytes]) -> Callable[[], None]:
        """Store `values` in an open transaction, and return the call that shows them to consumers all at once."""
        producer = self._producer({"transactional.id": unique("fill"), "transaction.timeout.ms": 300_000})
        producer.init_transactions(TIMEOUT)
        producer.begin_transaction()
        self.send(producer, values)
        producer.flush()
        return lambda: producer.commit_transaction(TIMEOUT)

    def fill(self, values: Iterable[bytes]) -> None:
        self.stage(values)()

    def live(self, values: Sequence[bytes], rate: float) -> AbstractContextManager[None]:
        """Send `values` over and over, `rate` a second, while the block runs."""
        producer = self._producer({"linger.ms": 2})

        def pace(done: threading.Event) -> None:
            source, sent, started = cycle(values), 0, time.monotonic()
            while not done.wait(0.002):
                due = int((time.monotonic() - started) * rate)
                self.send(producer, islice(source, due - sent))
                sent = due
            producer.flush()

        return in_background(pace)

    def reached(self, records: int) -> bool:
        """Whether the group has committed this many input offsets. A worker commits them with their results."""
        return self._progress.offsets() >= records

    def assignments(self) -> list[int]:
        """Return how many partitions each member holds."""
        try:
            members = self.admin.describe_consumer_groups([self.group])[self.group].result().members
        except KafkaException:
            return []
        return [len(member.assignment.topic_partitions) for member in members]

    def wait(self, probe: Callable[[], object], *workers: Worker) -> list[Cost]:
        """Wait until `probe` holds, and return what each worker spent meanwhile."""
        processes = [psutil.Process(worker.process.pid) for worker in workers]
        before = [sum(process.cpu_times()[:2]) for process in processes]
        peaks = [0] * len(workers)
        started = time.perf_counter()

        def sample() -> object:
            for index, worker in enumerate(workers):
                if not worker.alive:
                    raise RuntimeError(f"a process under test ended:\n{worker.log[-3000:]}")
                peaks[index] = max(peaks[index], processes[index].memory_info().rss)
            return probe()

        wait_until(sample, "the processes under test", PATIENCE_SECONDS, 0.01)
        seconds = time.perf_counter() - started
        return [
            Cost(seconds, sum(process.cpu_times()[:2]) - cpu, peak)
            for process, cpu, peak in zip(processes, before, peaks, strict=True)
        ]

    def _producer(self, settings: dict[str, object]) -> Producer:
        roomy = {"queue.buffering.max.messages": 0, "delivery.report.only.error": True, "linger.ms": 20}
        producer = Producer(client_settings(self.brokers) | roomy | settings)
        producer.list_topics(self.input, TIMEOUT)
        return producer


@contextmanager
def cluster(settings: dict[str, str] | None = None) -> Iterator[tuple[str, Fleet]]:
    """Yield a new broker with Kafka's default settings but for `settings`, and a fleet of workers to be."""
    with (
        LocalKafka(quick=False, settings=settings) as kafka,
        tempfile.TemporaryDirectory() as logs,
        Fleet(Path(logs)) as fleet,
    ):
        yield kafka.brokers, fleet
