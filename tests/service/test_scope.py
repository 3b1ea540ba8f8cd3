"""`--scope topic` on real Kafka."""

import gzip
import time
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from confluent_kafka.admin import NewPartitions

from panewise.miners.query import Query
from panewise.worker.events import EventOptions
from panewise.worker.events_decoder import Decoder
from panewise.worker.service import lanes, reader, survey
from panewise.worker.service.forwarded import unpack
from panewise.worker.settings import Settings
from tests.commands import mine, save
from tests.service.rig import SMALL, both_protocols, check_window
from tests.support.topics import create_topic, delete_topics, events, produce, wait_until

EPOCH = 1_700_000_000_000


def send_backlog(job, sizes):
    """Give each partition so many events, spread evenly over the same 100 seconds."""
    producer = job.producer(**{"queue.buffering.max.messages": 0, "batch.size": 16384})
    for partition, size in enumerate(sizes):
        for index, value in enumerate(job.events(size)):
            producer.produce(job.input, value, partition=partition, timestamp=EPOCH + index * 100_000 // size)
    producer.flush()


def merged_times(job):
    records = job.read(job.options.merge_topic)
    return [each for record in records for each in unpack(record.value()).origins[:, 2].tolist()]


def test_retail_equals_mine_on_the_ranges_in_half_the_bytes(new_job, data, tmp_path):
    lines = gzip.decompress((data / "fimi" / "retail.dat.gz").read_bytes()).decode().splitlines()
    values = events([int(item) for item in line.split()] for line in lines)
    job = new_job(4, settings=Settings(10_000, 3), scope="topic")
    job.send(values)
    for worker in job.start(exit_when_idle=0), job.start(exit_when_idle=0):
        worker.wait()
    results = job.results()
    assert [result["window"] for result in results] == list(range(6))
    for result in results:
        ranges = [(each["partition"], each["first_offset"], each["last_offset"]) for each in result["ranges"]]
        rows = [line for number, first, last in ranges for line in lines[number::4][first : last + 1]]
        assert result["partition"] is None and len(rows) == 30_000
        assert result["itemsets"] == mine(save(tmp_path, "rows.dat", rows))["itemsets"]
    assert sum(map(len, job.read(job.options.merge_topic))) <= sum(map(len, values)) / 2


@both_protocols
def test_skewed_idle_and_added_partitions(new_job, protocol):
    settings = replace(SMALL, query=Query(min_count=2, kind="closed", rules=True, min_confidence=Fraction(3, 4)))
    job = new_job(3, protocol, settings, scope="topic")
    client = {"topic.metadata.refresh.interval.ms": "200"}
    workers = job.start(client=client), job.start(client=client)
    job.send(200, [0] * 9 + [1], bad=0.05)
    job.wait_for_no_lag()
    job.admin.create_partitions([NewPartitions(job.input, 5)])[job.input].result()
    job.partitions = 5
    job.send(100, [0, 3, 4], bad=0.05)
    job.wait_for_no_lag()
    assert all(worker.total("commits") for worker in workers)
    assert {each["partition"] for result in job.check() for each in result["ranges"]} == {0, 1, 3, 4}


def test_one_worker_merges_a_backlog_in_order_of_event_time(new_job, monkeypatch):
    monkeypatch.setattr(lanes, "PAUSE_BYTES", 1 << 20)
    job = new_job(4, settings=Settings(20_000, 1), scope="topic")
    send_backlog(job, [30_000, 10_000, 300, 0])
    job.drain(client={"max.partition.fetch.bytes": "20000"})
    times = merged_times(job)
    assert len(times) == 40_300 and times == sorted(times)
    assert len(job.check()) == 2


def test_two_workers_keep_pace_through_a_backlog(new_job, monkeypatch):
    monkeypatch.setattr(lanes, "PAUSE_BYTES", 1 << 19)
    monkeypatch.setattr(survey, "BACKLOG_OFFSETS", 100)
    monkeypatch.setattr(reader, "BATCH_RECORDS", 1000)
    decode = Decoder.decode
    monkeypatch.setattr(
        Decoder, "decode", lambda self, values: time.sleep(len(values) / 20_000) or decode(self, values)
    )
    job = new_job(2, settings=Settings(20_000, 1), scope="topic")
    workers = job.start(), job.start()
    wait_until(lambda: all(worker.total("commits") for worker in workers), "each worker to have a partition")
    # Both partitions come into view at once, when the transaction that opens each of them ends.
    gate = job.producer(**{"transactional.id": job.group})
    gate.init_transactions()
    gate.begin_transaction()
    for partition in range(2):
        gate.produce(job.input, b"[]", partition=partition)
    gate.flush()
    send_backlog(job, [50_000, 15_000])
    gate.abort_transaction()
    job.wait_for_no_lag()
    times = np.array(merged_times(job))
    # Unpaced, the short partition would end some 70 seconds ahead.
    assert len(times) == 65_000 and (np.maximum.accumulate(times) - times).max() < 45_000


def test_a_wrong_clock_holds_nothing_back(new_job):
    job = new_job(2, scope="topic")
    producer = job.producer()
    for index, value in enumerate(job.events(60)):
        producer.produce(
            job.input, value, partition=index % 2, timestamp=[EPOCH, 1, int(time.time() * 1000) + 600_000][index % 3]
        )
    producer.flush()
    job.drain()
    assert len(job.check()) == 10


def test_batches_fit_the_merge_topic_and_a_basket_that_cannot_is_a_dead_letter(new_job):
    job = new_job(settings=Settings(100, 1), scope="topic")
    create_topic(job.brokers, 1, job.options.merge_topic, {"max.message.bytes": "5000"})
    rows = [[job.random.randbytes(100).hex()] for _ in range(200)]
    (huge,) = events([[job.random.randbytes(400).hex() for _ in range(10)]])
    job.send([*events(rows[:50]), huge, *events(rows[50:])])
    job.drain()
    assert [letter.value() for letter in job.read(job.dead_letters)] == [huge]
    listed = [itemset["items"] for result in job.results() for itemset in result["itemsets"]]
    assert listed == sorted(rows[:100]) + sorted(rows[100:])


def test_the_batches_of_a_deleted_group_are_not_mined_again(new_job):
    job = new_job(2, scope="topic")
    job.send(42)
    job.drain()
    job.admin.delete_consumer_groups([job.group])[job.group].result()
    delete_topics(job.brokers, job.output)
    for worker in job.start(exit_when_idle=0), job.start(exit_when_idle=0):
        worker.wait()
    assert len(job.check()) == 6


def test_lost_input_marks_the_next_result(new_job):
    job = new_job(scope="topic")
    job.send(20)
    job.drain()
    job.send(15)
    job.delete_records(25)
    job.drain()
    assert [result["gap"] for result in job.results()] == [False, False, True, False]


def test_a_foreign_record_in_the_merge_topic_is_a_dead_letter_once(new_job):
    job = new_job(scope="topic")
    job.send(22)
    job.drain()
    produce(job.brokers, job.options.merge_topic, [b"foreign"])
    for _ in range(2):
        job.send(5)
        job.drain()
    assert [letter.value() for letter in job.read(job.dead_letters)] == [b"foreign"]
    assert [result["gap"] for result in job.results()] == [False, False, True, False]


@pytest.mark.parametrize("cause", ["reset", "options"])
def test_no_window_spans_a_reset_or_a_change_of_event_options(new_job, cause):
    job = new_job(scope="topic")
    job.send(22)
    job.drain()
    if cause == "reset":
        job.commit(10)
    for number in 8, 9:
        job.send(number)
        job.drain(events=EventOptions(exclude=("z",) if cause == "options" else ()))
    results = job.results()
    assert [result["window"] for result in results] == list(range(len(results)))
    firsts = [result["ranges"][0]["first_offset"] for result in results]
    assert firsts == ([0, 5, 10, 15, 20] if cause == "reset" else [0, 5, 22])
    assert all(check_window(result, job.transactions(), SMALL) for result in results)
