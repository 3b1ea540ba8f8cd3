"""Replay: order, partitions, pace, and that no failed delivery passes unnoticed."""

import threading
import time

import pytest
from confluent_kafka import Producer

from panewise.cluster import Cluster
from panewise.errors import InputError, ServiceError
from panewise.producers.replay import replay
from tests.support.topics import create_topic, read_committed, unique

VALUES = [b"[%d]" % row for row in range(1000)]


def send(brokers, topic, values=VALUES, partitions=None, rate=None, repeat=1, progress=None, stop=None, settings=()):
    def events():
        return (values[start : start + 77] for start in range(0, len(values), 77))

    cluster = Cluster(brokers, dict(settings))
    return replay(events, cluster, topic, partitions, rate, repeat, progress or [].append, stop or threading.Event())


def stored(brokers, topic):
    partitions = {}
    for message in read_committed(brokers, topic):
        partitions.setdefault(message.partition(), []).append(message.value())
    return partitions


def dealt(values, partitions):
    return {partition: values[partition::partitions] for partition in range(partitions)}


def test_row_i_goes_to_partition_i_mod_n_of_a_new_topic(brokers):
    topic, totals = unique("replay"), []
    full_queue = {"queue.buffering.max.messages": "50"}
    assert send(brokers, topic, partitions=3, repeat=2, progress=totals.append, settings=full_queue) == 2000
    assert stored(brokers, topic) == dealt(VALUES * 2, 3)
    assert totals == sorted(totals) and totals[-1] == 2000


def test_an_existing_topic_sets_the_partitions(brokers):
    topic = create_topic(brokers, 2)
    with pytest.raises(InputError, match="has only 2"):
        send(brokers, topic, partitions=3)
    send(brokers, topic)
    assert stored(brokers, topic) == dealt(VALUES, 2)


def test_a_missing_topic_is_created_only_when_asked_and_for_a_readable_file(brokers):
    def unreadable():
        raise InputError("cannot read")

    topic = unique("replay")
    with pytest.raises(InputError, match=r"does not exist.*--partitions"):
        send(brokers, topic)
    with pytest.raises(InputError, match="cannot read"):
        replay(unreadable, Cluster(brokers), topic, 1, None, 1, print, threading.Event())
    assert Cluster(brokers).topic(topic) is None


def test_a_refused_event_fails_the_replay(brokers):
    topic = create_topic(brokers, config={"max.message.bytes": "1000"})
    with pytest.raises(ServiceError, match=r"could not deliver.*too large"):
        send(brokers, topic, [b"x" * 5000])
    with pytest.raises(InputError, match="event 2 is too large"):
        send(brokers, topic, [b"[1]", b"x" * 2_000_000])


@pytest.fixture
def embedded():
    host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    broker = next(iter(host.list_topics(timeout=10).brokers.values()))
    yield f"{broker.host}:{broker.port}"


def test_the_rate_is_kept_on_the_embedded_cluster(embedded):
    times = []
    send(embedded, "shop", partitions=2, rate=2000, progress=lambda _: times.append(time.monotonic()))
    assert times[-1] - times[0] > 0.35
    assert stored(embedded, "shop") == dealt(VALUES, 2)


def test_a_stop_ends_a_slow_replay_and_counts_what_was_sent(embedded):
    stop = threading.Event()
    assert send(embedded, "shop", rate=0.01, progress=lambda _: stop.set(), stop=stop) == 1
    assert stored(embedded, "shop") == {0: VALUES[:1]}
