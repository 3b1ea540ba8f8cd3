"""Does harm to a group of workers while input flows. The seed fixes the faults and the input, not the timing."""

import random
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from deploy.kafka import HOST, LocalKafka, free_ports
from tests.chaos.feed import PARTITIONS, feeding
from tests.chaos.verify import Evidence
from tests.support.http import get
from tests.support.topics import Progress, client_settings, create_topic, lag, merge_topic, unique, wait_until
from tests.support.workers import PANEWISE, Fleet, Worker

WORKERS = 3
WINDOW = {"pane_size": 40, "window_panes": 4, "min_count": 7}
MESSAGE_BYTES = 4096
"""The output topic's limit: so small that many results come in several parts."""
PATIENCE_SECONDS = 120
WEIGHTS = {"kill": 28, "freeze": 26, "add": 18, "remove": 20, "restart_broker": 4, "crash_broker": 4}
PROTOCOLS = {
    "classic": ["session.timeout.ms=2000", "heartbeat.interval.ms=200"],
    "consumer": ["group.protocol=consumer"],
}


def plan(seed: int, count: int, scope: str) -> list[str]:
    """Return `count` names of `Chaos` methods."""
    weights = WEIGHTS | ({"kill_merger": 20} if scope == "topic" else {})
    return random.Random(seed).choices(list(weights), list(weights.values()), k=count)


class Chaos:
    """One run. Victims are workers that hold partitions, and most faults wait until the group commits again."""

    def __init__(
        self,
        kafka: LocalKafka,
        fleet: Fleet,
        seed: int,
        scope: str = "partition",
        protocol: str = "classic",
        program: Sequence[str] = PANEWISE,
        say: Callable[[str], object] = print,
    ) -> None:
        self.kafka, self.fleet, self.seed, self.say = kafka, fleet, seed, say
        self.scope, self.protocol, self.program = scope, protocol, program
        self.rng = random.Random(seed)
        self.group = unique("chaos")
        self.input = create_topic(kafka.brokers, PARTITIONS, f"{self.group}-in")
        self.output = create_topic(kafka.brokers, 2, f"{self.group}-out", {"max.message.bytes": MESSAGE_BYTES})
        self.progress = Progress(kafka.brokers, self.group, self.input, PARTITIONS)
        self.ports: dict[str, int] = {}
        self.running: dict[str, Worker] = {}
        self.thaw_at: dict[str, float] = {}
        self.joined: set[str] = set()
        self.born_before_outage: set[str] = set()
        self.done: Counter[str] = Counter()

    def run(self, faults: Sequence[str]) -> Evidence:
        """Inflict the faults, let the workers finish the input, stop them, and read the topics."""
        with feeding(self.kafka.brokers, self.input, self.seed):
            for _ in range(WORKERS):
                self.add()
            self._await_commit()
            for number, fault in enumerate(faults, 1):
                self._pause(self.rng.uniform(0.1, 1.0))
                victim = getattr(self, fault)()
                self.done[fault] += 1
                self.say(f"{time.strftime('%H:%M:%S', time.gmtime())} fault {number}: {fault} {victim}")
                if self.rng.random() < 0.75:
                    self._await_commit()
            self._await_commit()
        self._await(lambda: not self.thaw_at and self._finished(), "the workers to finish the input")
        for name in list(self.running):
            self._stop(name)
        self.progress.close()
        return Evidence.read(self.kafka.brokers, self.input, self.output)

    def add(self) -> str:
        """Start a worker. If there are too many already, it replaces one."""
        if len(self.running) >= WORKERS + 1:
            self._stop(self._victim())
        name = f"worker-{len(self.fleet.workers)}"
        (self.ports[name],) = free_ports(1)
        self.running[name] = self.fleet.start(
            program=self.program,
            brokers=self.kafka.brokers,
            input=self.input,
            output=self.output,
            group=self.group,
            scope=self.scope,
            http=f"{HOST}:{self.ports[name]}",
            X=["transaction.timeout.ms=3000", *PROTOCOLS[self.protocol]],
            **WINDOW,
        )
        return name

    def remove(self) -> str:
        """Stop a worker in good order. It is replaced only if one alone would be left."""
        name = self._victim()
        self._stop(name)
        if len(self.running) < WORKERS - 1:
            self.add()
        return name

    def kill(self, topic: str = "") -> str:
        name = self._victim(topic)
        self.running.pop(name).kill()
        self.add()
        return name

    def kill_merger(self) -> str:
        return self.kill(merge_topic(self.kafka.brokers, self.output))

    def freeze(self) -> str:
        """Freeze a worker, for less or for more than its session and its transaction may last."""
        name = self._victim()
        self.running[name].freeze()
        self.thaw_at[name] = time.monotonic() + self.rng.uniform(0.5, 7)
        return name

    def restart_broker(self, kill: bool = False) -> str:
        node = self.rng.choice(self.kafka.nodes)
        self.born_before_outage.update(self.running)
        self.kafka.restart(node, kill=kill)
        return f"node {node}"

    def crash_broker(self) -> str:
        return self.restart_broker(kill=True)

    def lose_broker(self) -> str:
        """Kill the group's coordinator for good."""
        admin = AdminClient(client_settings(self.kafka.brokers))
        node = admin.list_topics(timeout=PATIENCE_SECONDS).topics["__consumer_offsets"].partitions[0].leader
        self.born_before_outage.update(self.running)
        self.kafka.stop(node, kill=True)
        return f"node {node}"

    def _stop(self, name: str) -> None:
        # A worker that has not joined yet may not have its signal handlers either.
        self._await(lambda: name in self.joined or name not in self.running, f"{name} to join")
        if worker := self.running.pop(name, None):
            worker.process.terminate()
            self._await(lambda: not worker.alive, f"{name} to stop")
            assert worker.wait() == 0, f"{name} failed to stop in good order:\n{worker.log[-3000:]}"

    def _victim(self, topic: str = "") -> str:
        """Choose among the workers whose metrics show a partition of a topic that begins with `topic`."""

        def owners() -> list[str]:
            awake = sorted(self.running.keys() & self.joined - self.thaw_at.keys())
            return [name for name in awake if f'topic="{topic}' in get(self.ports[name], "/metrics")[1]]

        names = self._await(owners, "a worker that holds partitions")
        return names[int(self.rng.random() * len(names))]

    def _await_commit(self) -> None:
        before = self._await(self.progress.offsets, "the first commit")
        self._await(lambda: self.progress.offsets() > before, "the group to commit again")

    def _finished(self) -> bool:
        topics = [self.input, merge_topic(self.kafka.brokers, self.output)] if self.scope == "topic" else [self.input]
        with suppress(KafkaException):
            return not any(lag(self.kafka.brokers, self.group, topic) for topic in topics)
        return False

    def _pause(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self._await(lambda: time.monotonic() >= end, "the pause")

    def _await(self, probe, what: str):
        return wait_until(lambda: self._supervise() or probe(), what, PATIENCE_SECONDS)

    def _supervise(self) -> None:
        """Thaw workers that are due. None may end by itself, unless it met a broker outage while starting."""
        for name, due in list(self.thaw_at.items()):
            if time.monotonic() >= due:
                del self.thaw_at[name]
                self.running[name].thaw()
        for name, worker in list(self.running.items()):
            if name not in self.joined and "joined group" in worker.log:
                self.joined.add(name)
            if not worker.alive:
                excused = name in self.born_before_outage - self.joined and "Traceback" not in worker.log
                assert excused, f"{name} ended by itself:\n{worker.log[-3000:]}"
                del self.running[name]
                self.say(f"{name} could not start during the outage: {worker.log.splitlines()[-1]}")
                self.add()
