"""Run a planned demo: a replay thread and a worker thread, with the view on the main one."""

import secrets
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import numpy as np
from confluent_kafka import Producer

from panewise.cluster import REQUEST_SECONDS, Cluster
from panewise.errors import ServiceError
from panewise.producers.replay import replay
from panewise.worker.demo.plan import Plan
from panewise.worker.metrics import Metrics
from panewise.worker.service.options import WorkerOptions
from panewise.worker.service.run import run_worker
from panewise.worker.view.board import Board
from panewise.worker.view.figures import counted
from panewise.worker.view.watch import Follower, follow

STEP_SECONDS = 0.02
GRACE_SECONDS = 8.0
"""How far past its duration a demo may run before it ends with events unsent."""
FIRST_RESULT_SECONDS = 60.0
UNREAD_BYTES = 2 << 20
"""The most that may wait unread in a topic. The embedded broker silently drops what is 5 MiB from the end."""
RECORD_BYTES = 16
"""What Kafka adds to each event, at most."""


def run_demo(plan: Plan, say: Callable[[str], None], stop: threading.Event) -> None:
    """Show the demo until its last result, its time limit or `stop`."""
    chosen = plan.options
    board = Board(chosen.item, chosen.partition)
    with ExitStack() as stack:
        cluster = chosen.cluster or stack.enter_context(_embedded_cluster())
        options = stack.enter_context(_topics(cluster, plan))
        follower = stack.enter_context(closing(Follower(cluster, options.output, history=0)))
        metrics, ended = Metrics(), threading.Event()
        pacer = Pacer(plan, board, lambda: metrics.registry.get_sample_value("panewise_events_total") or 0)
        threads = stack.enter_context(ThreadPoolExecutor(2))
        stack.callback(ended.set)
        jobs = [
            threads.submit(run_worker, options, plan.settings, chosen.events, ended, metrics),
            threads.submit(_send, pacer, cluster, options.input, ended),
        ]
        route = f"{chosen.file or 'a generated shop'} → {'Kafka' if chosen.cluster else 'embedded Kafka'} → worker"
        expected = int(plan.results_after[-1])

        def finished() -> bool:
            failed = any(job.done() and job.exception() for job in jobs)
            return failed or stop.is_set() or board.results >= expected or pacer.overdue

        follow(follower, board, chosen.top, lambda: f"{route} · {pacer.sent / len(plan.values):.0%} sent", finished)
        if pacer.overdue and not board.results:
            raise ServiceError(
                f"no result came in {FIRST_RESULT_SECONDS:g} s: raise --min-support, or check the cluster"
            )
        if pacer.overdue:
            say("the demo ran out of time: raise --duration or --min-support to see the rest")
    for job in jobs:
        job.result()
    say(f"{counted(pacer.sent, 'event')} went in, and {counted(board.results, 'result')} came off the output topic")


class Pacer:
    """Releases the first window's events at once and the rest evenly, never far ahead of the worker or the view."""

    def __init__(self, plan: Plan, board: Board, consumed: Callable[[], float]) -> None:
        self.plan, self.board, self.consumed = plan, board, consumed
        self.sent = 0
        self._deadline = time.monotonic() + FIRST_RESULT_SECONDS
        self._stored_after = plan.bytes_after + RECORD_BYTES * np.arange(len(plan.bytes_after))

    @property
    def overdue(self) -> bool:
        """Whether the demo has used up its time."""
        return time.monotonic() > self._deadline

    def batches(self, stop: threading.Event) -> Iterator[list[bytes]]:
        """Yield all of the events, each when its time has come."""
        plan, total = self.plan, len(self.plan.values)
        first = int(np.searchsorted(plan.results_after, 1))
        shown = None
        while self.sent < total and not stop.wait(STEP_SECONDS):
            if shown is None and self.board.results:
                shown = time.monotonic()
                self._deadline = shown + plan.options.duration + GRACE_SECONDS
            elapsed = 0 if shown is None else (time.monotonic() - shown) / plan.options.duration
            due = min(first + int((total - first) * elapsed), self.room())
            batch, self.sent = plan.values[self.sent : due], max(self.sent, due)
            yield batch

    def room(self) -> int:
        """Return how many events may have been sent by now, without overrunning either topic."""
        read = min(int(self.consumed()), self.sent)
        inputs = np.searchsorted(self._stored_after, self._stored_after[read] + UNREAD_BYTES, "right") - 1
        unread_results = max(1, UNREAD_BYTES // (self.board.largest or UNREAD_BYTES))
        outputs = np.searchsorted(self.plan.results_after, self.board.results + unread_results, "right") - 1
        return int(min(max(inputs, read + 1), outputs))


def _send(pacer: Pacer, cluster: Cluster, topic: str, stop: threading.Event) -> None:
    partitions = pacer.plan.partitions
    replay(
        lambda: pacer.batches(stop), cluster, topic, partitions, rate=None, repeat=1, progress=lambda _: None, stop=stop
    )


@contextmanager
def _embedded_cluster() -> Iterator[Cluster]:
    """Start librdkafka's own broker, on loopback. It lives as long as the client that asked for it."""
    with Producer({"test.mock.num.brokers": 1, "log_level": 0}) as host:
        (broker,) = host.list_topics(timeout=REQUEST_SECONDS).brokers.values()
        yield Cluster(f"{broker.host}:{broker.port}")


@contextmanager
def _topics(cluster: Cluster, plan: Plan) -> Iterator[WorkerOptions]:
    """Create the demo's topics. On the user's cluster they get names of their own, and are deleted afterwards."""
    chosen = plan.options
    name = f"panewise-demo-{secrets.token_hex(4)}" if chosen.cluster else "events" if chosen.file else "shop"
    options = WorkerOptions(
        cluster, name, f"{name}.itemsets", name, scope=chosen.scope, changes_topic=chosen.changes_topic
    )
    cluster.ensure_topic(options.input, plan.partitions)
    try:
        cluster.ensure_topic(options.output, 1)
        yield options
    finally:
        if chosen.cluster:
            own = [options.input, options.output, options.dead_letter_topic, options.merge_topic]
            cluster.delete_topics([topic for topic in own if topic])
