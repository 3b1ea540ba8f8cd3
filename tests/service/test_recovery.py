"""Each row of the recovery table, on real Kafka. Windows are 3 panes of 5."""

from dataclasses import replace

import pytest

from panewise.errors import ServiceError
from panewise.worker.events import EventOptions
from panewise.worker.service.checkpoint import Checkpoint, Mark
from panewise.worker.service.reader import Reader
from tests.service.rig import SMALL, both_scopes, check_window, spans
from tests.support.topics import committed, create_topic, delete_topics, wait_until


def checkpoint_of(job):
    (offset,) = committed(job.brokers, job.group, job.input)
    return Checkpoint.parse(offset.offset, offset.metadata)


def test_the_checkpoint_comes_back_with_the_true_position(new_job):
    job = new_job()
    job.send(22)
    job.drain()
    assert checkpoint_of(job)[2:] == (Mark(10), Mark(22), 12, 2, 0, False)


def test_no_offset_and_start_latest_holds_across_a_restart(new_job):
    job = new_job(start="latest")
    job.send(22)
    job.drain()
    job.send(15)
    job.drain()
    assert spans(job.results()) == [(0, 22, 36, False)]


@both_scopes
@pytest.mark.parametrize("settings", [SMALL, replace(SMALL, window_panes=1), replace(SMALL, miner="tifim")])
def test_restarts_anywhere_in_a_pane_change_nothing(new_job, scope, settings):
    job = new_job(settings=settings, scope=scope)
    for number in 3, 12, 7, 20:
        job.send(number, bad=0.1)
        assert job.drain().total("events") == number
    assert len(job.check()) > 4


def test_a_checkpoint_under_other_settings(new_job, caplog):
    job = new_job()
    job.send(22)
    job.drain()
    job.send(8)
    other = replace(SMALL, pane_size=4, window_panes=2)
    assert job.drain(other).total("rebuilds") == 1
    results = job.results()
    assert spans(results[2:]) == [(2, 18, 25, False), (3, 22, 29, False)]
    assert all(check_window(result, job.transactions(), other) for result in results[2:])
    assert "made under other settings" in caplog.text


def test_other_event_options_are_no_gap(new_job, caplog):
    job = new_job()
    job.send(22)
    job.drain()
    assert job.drain(events=EventOptions(where=("kind=none",))).total("gaps") == 0
    assert "made under other settings" in caplog.text
    assert checkpoint_of(job)[2:] == (Mark(22), Mark(22), 0, 2, 0, False)


@pytest.mark.parametrize(("deleted", "first", "gap"), [(10, 10, False), (13, 13, True), (24, 24, True)])
def test_deleted_records_mark_the_next_result_even_after_another_restart(new_job, caplog, deleted, first, gap):
    job = new_job()
    job.send(22)
    job.drain()
    job.send(2)
    job.delete_records(deleted)
    assert job.drain().total("gaps") == gap
    assert any(record.levelname == "ERROR" for record in caplog.records) == gap
    job.send(20)
    assert job.drain().total("gaps") == 0
    results = job.results()[2:]
    assert spans(results[:2]) == [(2, first, first + 14, gap), (3, first + 5, first + 19, False)]
    assert all(check_window(result, job.transactions(), SMALL) for result in results)


def test_records_that_compaction_removed_are_a_gap(new_job):
    config = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    job = new_job(config=config)
    producer = job.producer()

    def send(keys):
        for key in keys:
            producer.produce(job.input, *job.events(1), key=str(key))
        producer.flush()

    send(range(22))
    job.drain()
    send([12])
    send(range(100, 110))
    wait_until(lambda: 12 not in job.transactions()[0], "compaction", pause=0.5)
    assert job.drain().total("gaps") == 1
    assert spans(job.results()[2:]) == [(2, 10, 25, True), (3, 16, 30, False)]


def test_records_deleted_under_a_running_worker_are_a_gap(new_job):
    job = new_job()
    job.send(22)
    worker = job.start()
    job.wait_for_no_lag()
    # An open transaction keeps the worker from what follows it, but not the broker from deleting that.
    producer = job.producer(**{"transactional.id": job.group})
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(job.input, *job.events(1))
    producer.flush()
    job.send(22)
    job.delete_records(30)
    worker.wait_for("gaps")
    producer.abort_transaction()
    job.wait_for_no_lag()
    assert spans(job.results()[2:]) == [(2, 30, 44, True)]


@pytest.mark.parametrize("metadata", ["", "another application's"])
def test_an_offset_with_no_checkpoint_starts_an_empty_window(new_job, caplog, metadata):
    job = new_job()
    job.send(22)
    job.drain()
    job.commit(7, metadata)
    job.drain()
    assert spans(job.results()[2:]) == [(0, 7, 21, False)]
    assert "has no checkpoint" in caplog.text


def test_a_checkpoint_of_another_topic_starts_an_empty_window(new_job, caplog):
    job = new_job()
    job.send(22)
    job.drain()
    job.commit(22, checkpoint_of(job)._replace(topic="0" * 16).metadata())
    job.send(15)
    job.drain()
    assert spans(job.results()[2:]) == [(0, 22, 36, False)]
    assert "of another topic" in caplog.text


def test_a_checkpoint_of_a_later_release_is_left_alone(new_job):
    job = new_job()
    job.send(22)
    job.commit(5, "panewise/2 more")
    with pytest.raises(ServiceError, match="version 2"):
        job.drain()
    assert committed(job.brokers, job.group, job.input)[0].metadata == "panewise/2 more"


@pytest.mark.parametrize("unnoticed", [False, True])
def test_a_topic_made_anew_and_refilled_is_read_from_its_start(new_job, monkeypatch, unnoticed):
    job = new_job()
    job.send(22)
    job.start(client={"topic.metadata.refresh.interval.ms": "600000" if unnoticed else "200"})
    job.wait_for_no_lag()
    with monkeypatch.context() as patch:
        if unnoticed:
            # The reader is off the partition meanwhile, and comes back to the offset that it had.
            patch.setattr(Reader, "resume", Reader.pause)
        delete_topics(job.brokers, job.input)
        create_topic(job.brokers, name=job.input)
        job.send(40)
    wait_until(lambda: len(job.results()) >= 8, "the new topic's windows")
    results = job.results()[2:]
    assert spans(results) == [(window, 5 * window, 5 * window + 14, False) for window in range(6)]
    assert all(check_window(result, job.transactions(), SMALL) for result in results)
