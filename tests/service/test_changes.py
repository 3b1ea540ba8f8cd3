"""The changes topic. `Job.table` also checks each record's previous count, and that none is needless."""

from dataclasses import replace

import orjson
import pytest

from panewise.cluster import Cluster
from panewise.miners.query import Query
from panewise.worker.settings import Settings
from tests.service.rig import SMALL, both_scopes, latest
from tests.support.topics import create_topic, events, unique, wait_until


@pytest.fixture
def job(new_job):
    return new_job(3, changes_topic=unique("changes"))


def test_the_stored_form(new_job):
    job = new_job(settings=Settings(2, 1, query=Query(min_count=1)), changes_topic=unique("changes"))
    job.send(events([['a"\n]}'], ["b"], ["b"], ["b"]]))
    job.drain()
    key = b'{"topic":"IN","partition":0,"items":[%b]}'
    records = [(message.key(), message.value()) for message in job.read(job.options.changes_topic)]
    assert [tuple(text and text.replace(job.input.encode(), b"IN") for text in record) for record in records] == [
        (
            key % rb'"a\"\n]}"',
            rb'{"v":1,"id":"IN/0/0-1","window":0,"items":["a\"\n]}"],"count":1,"previous_count":null}',
        ),
        (key % b'"b"', b'{"v":1,"id":"IN/0/0-1","window":0,"items":["b"],"count":1,"previous_count":null}'),
        (key % b'"b"', b'{"v":1,"id":"IN/0/2-3","window":1,"items":["b"],"count":2,"previous_count":1}'),
        (key % rb'"a\"\n]}"', None),
    ]
    assert Cluster(job.brokers).topic_config(job.options.changes_topic)["cleanup.policy"] == "compact"


@both_scopes
def test_the_table_follows_through_restarts(new_job, scope):
    job = new_job(3, scope=scope, changes_topic=unique("changes"))
    create_topic(job.brokers, 2, job.options.changes_topic, {"cleanup.policy": "compact"})
    for _ in range(3):
        job.send(70)
        job.drain()
        assert job.check() and job.table()


def test_the_table_follows_changed_settings_and_a_reset(job):
    for settings in replace(SMALL, query=Query(min_count=1)), Settings(4, 2, query=Query(min_count=3, kind="maximal")):
        job.send(90)
        job.drain(settings)
        assert job.table() == latest(job.results())
    job.commit(0)
    job.drain(replace(SMALL, query=Query(min_count=100)))
    assert job.table() == latest(job.results())


def test_the_table_follows_a_change_of_scope(job):
    for scope in "partition", "topic", "partition":
        before = len(job.results())
        job.send(90)
        job.drain(scope=scope)
        assert job.table() == latest(job.results()[before:]) != {}


def test_the_table_is_read_past_an_open_transaction(job, caplog):
    changes = create_topic(job.brokers, 1, job.options.changes_topic, {"cleanup.policy": "compact"})
    first = job.start()
    first.wait_for("commits")
    other = job.producer(**{"transactional.id": job.group})
    other.init_transactions()
    other.begin_transaction()
    other.produce(changes, b"{}", orjson.dumps({"topic": "other"}))
    other.flush()
    job.send(90)
    job.wait_for_no_lag()
    first.stop()
    job.send(90)
    job.start()
    wait_until(lambda: caplog.text.count("joined group") == 2, "the second worker")
    with pytest.raises(TimeoutError):
        wait_until(lambda: "found a checkpoint" in caplog.text, "a table that cannot be whole", timeout=1)
    other.abort_transaction()
    job.wait_for_no_lag()
    job.check()
