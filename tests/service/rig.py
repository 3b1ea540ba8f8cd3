"""A worker's topics, workers that run in threads, and the brute-force judge of what they publish."""

import random
import threading
from concurrent.futures import Future
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import count, pairwise

import orjson
import pytest
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from panewise.cluster import Cluster
from panewise.miners.query import Query
from panewise.worker.events import EventOptions
from panewise.worker.metrics import Metrics
from panewise.worker.service.options import WorkerOptions
from panewise.worker.service.run import run_worker
from panewise.worker.settings import Settings
from tests.reference import answer_at, threshold
from tests.support import topics
from tests.support.threads import in_background
from tests.support.topics import TIMEOUT, wait_until

SMALL = Settings(pane_size=5, window_panes=3, query=Query(min_count=3))
BAD = b"{not json"
PROTOCOLS = {
    "classic": {"session.timeout.ms": "3000", "heartbeat.interval.ms": "100"},
    "consumer": {"group.protocol": "consumer"},
}
both_protocols = pytest.mark.parametrize("protocol", PROTOCOLS)
both_scopes = pytest.mark.parametrize("scope", ["partition", "topic"])


class Running:
    """A worker in a thread."""

    def __init__(self, options, settings, events):
        self.metrics = Metrics()
        self._stop = threading.Event()
        self._outcome = Future()
        threading.Thread(target=self._run, args=(options, settings, events), daemon=True).start()

    def _run(self, *arguments):
        try:
            self._outcome.set_result(run_worker(*arguments, self._stop, self.metrics))
        except Exception as error:
            self._outcome.set_exception(error)

    def wait(self):
        """Return when the worker has ended, or raise what ended it."""
        self._outcome.result(TIMEOUT)

    def stop(self):
        self._stop.set()
        self.wait()

    def close(self):
        self._stop.set()
        self._outcome.exception(TIMEOUT)

    def total(self, name):
        return self.metrics.registry.get_sample_value(f"panewise_{name}_total")

    def wait_for(self, name, at_least=1):
        wait_until(lambda: self._outcome.done() or self.total(name) >= at_least, f"{at_least} {name}", pause=0.02)
        if self._outcome.done():
            self.wait()

    @property
    def partitions(self):
        """The (topic, partition) of each window that the worker holds."""
        samples = next(iter(self.metrics.tree_nodes.collect())).samples
        return {(sample.labels["topic"], int(sample.labels["partition"])) for sample in samples}


class Job:
    """One input topic and the group that mines it."""

    def __init__(self, brokers, partitions=1, protocol="classic", settings=SMALL, config=None, **options):
        self.brokers, self.partitions, self.settings = brokers, partitions, settings
        self.input = topics.create_topic(brokers, partitions, config=config)
        self.output, self.group = f"{self.input}-out", f"{self.input}-group"
        self.dead_letters = f"{self.output}.dlq"
        self.client = PROTOCOLS[protocol]
        self.options = WorkerOptions(Cluster(brokers), self.input, self.output, self.group, **options)
        self.admin = AdminClient(topics.client_settings(brokers))
        self.random = random.Random(1)
        self.workers = []

    def events(self, number, bad=0.0):
        """Return random baskets, with a share of bad records among them."""
        choose = self.random
        rows = topics.events(choose.sample("abcdefg", choose.randint(0, 4)) for _ in range(number))
        return [BAD if choose.random() < bad else row for row in rows]

    def send(self, values, partitions=None, bad=0.0):
        """Deal some values, or so many random events, to the partitions."""
        values = self.events(values, bad) if isinstance(values, int) else values
        topics.produce(self.brokers, self.input, values, partitions or range(self.partitions))

    def producer(self, **settings):
        producer = Producer(topics.client_settings(self.brokers) | {"enable.idempotence": True, **settings})
        producer.list_topics(self.input, TIMEOUT)
        return producer

    @contextmanager
    def live(self, rate=200):
        """Keep events and bad records flowing into every partition."""
        producer = self.producer()

        def flow(done):
            for turn in count():
                producer.produce(self.input, *self.events(1, bad=0.05), partition=turn % self.partitions)
                if done.wait(1 / rate):
                    return

        with in_background(flow):
            yield
        assert producer.flush(TIMEOUT) == 0

    def start(self, settings=None, events=None, client=None, **options):
        cluster = Cluster(self.brokers, self.client | (client or {}))
        chosen = replace(self.options, cluster=cluster, **options)
        self.workers.append(Running(chosen, settings or self.settings, events or EventOptions()))
        return self.workers[-1]

    def drain(self, *arguments, **options):
        """Run one worker until it has nothing to do."""
        worker = self.start(*arguments, exit_when_idle=0, **options)
        worker.wait()
        return worker

    def spawn(self, fleet, client=None, **more):
        """Start a worker as a process."""
        options, settings = self.options, self.settings
        client = {"transaction.timeout.ms": "2000", **self.client, **(client or {})}
        return fleet.start(
            **{name: getattr(options, name) for name in ("input", "output", "group", "scope", "changes_topic")},
            brokers=self.brokers,
            pane_size=settings.pane_size,
            window_panes=settings.window_panes,
            min_count=settings.query.min_count,
            X=[f"{key}={value}" for key, value in client.items()],
            **more,
        )

    def wait_for_no_lag(self):
        for topic in self.options.sources:
            topics.wait_for_no_lag(self.brokers, self.group, topic)

    def commit(self, offset, metadata=""):
        """Set the group's offset for partition 0, as an operator's tool would."""
        with closing(topics.consumer(self.brokers, self.group)) as client:
            client.commit(offsets=[TopicPartition(self.input, 0, offset, metadata)], asynchronous=False)

    def delete_records(self, before):
        for deleted in self.admin.delete_records([TopicPartition(self.input, 0, before)]).values():
            deleted.result(TIMEOUT)

    def read(self, topic):
        return topics.read_committed(self.brokers, topic)

    def results(self):
        return topics.read_results(self.brokers, self.output)

    def transactions(self):
        """Return {partition: {offset: row}} of the input."""
        found = {number: {} for number in range(self.partitions)}
        for message in self.read(self.input):
            if message.value() not in (BAD, None):
                found[message.partition()][message.offset()] = orjson.loads(message.value())["items"]
        return found

    def check(self):
        """Fail unless the outputs are those of a run that nothing disturbed. Return the results."""
        transactions, results, settings = self.transactions(), self.results(), self.settings
        whole = self.options.scope == "topic"
        sizes = {None: sum(map(len, transactions.values()))} if whole else {p: len(t) for p, t in transactions.items()}
        pane = settings.pane_size
        for source, size in sizes.items():
            own = [result for result in results if result["partition"] == source]
            assert [result["window"] for result in own] == list(range(size // pane - settings.window_panes + 1))
            held = [check_window(result, transactions, settings) for result in own]
            assert not any(result["gap"] for result in own)
            assert all(len(after - before) == pane for before, after in pairwise(held))
            # No transaction is passed over: those that were ever in a window are the first of each partition.
            seen = set().union(*held)
            assert len(seen) == (size // pane * pane if own else 0)
            for number in {number for number, _ in seen}:
                offsets = sorted(offset for each, offset in seen if each == number)
                assert offsets == list(transactions[number])[: len(offsets)]
        bad = [(each.partition(), each.offset()) for each in self.read(self.input) if each.value() == BAD]
        letters = [dict(letter.headers()) for letter in self.read(self.dead_letters)]
        assert sorted((int(each["panewise.partition"]), int(each["panewise.offset"])) for each in letters) == bad
        if self.options.changes_topic:
            assert self.table() == latest(results)
        return results

    def table(self):
        """Return {(partition, items): count} as a reader of the changes topic builds it."""
        table = {}
        for message in self.read(self.options.changes_topic):
            key = orjson.loads(message.key())
            row = key["partition"], tuple(key["items"])
            if message.value() is None:
                del table[row]
            else:
                change = orjson.loads(message.value())
                assert change["items"] == key["items"]
                assert change["previous_count"] == table.get(row) != change["count"]
                table[row] = change["count"]
        return table


def check_window(result, transactions, settings):
    """Compare a result with brute force on the records that it names. Return the (partition, offset) of each."""
    held = [
        (each["partition"], offset)
        for each in result.get("ranges", [result])
        for offset in range(each["first_offset"], each["last_offset"] + 1)
        if offset in transactions[each["partition"]]
    ]
    rows = [transactions[partition][offset] for partition, offset in held]
    assert result["transactions"] == len(rows) == settings.pane_size * settings.window_panes
    expected, _ = answer_at(rows, settings.query, threshold(rows, settings.query))
    assert {field: result[field] for field in expected} == expected
    return set(held)


def latest(results):
    """Return the table that each source's last result stands for."""
    last = {result["partition"]: result["itemsets"] for result in results}
    return {(source, tuple(each["items"])): each["count"] for source, itemsets in last.items() for each in itemsets}


def spans(results):
    return [(result["window"], result["first_offset"], result["last_offset"], result["gap"]) for result in results]
