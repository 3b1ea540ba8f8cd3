"""The reader works out partitions and offsets where it can. They must be those that each record states."""

from contextlib import closing

import pytest

from panewise.cluster import Cluster
from panewise.worker.service import reader
from tests.support.topics import end_offsets, wait_until


@pytest.mark.parametrize("batch", [1, 4, 1000])
@pytest.mark.parametrize("together", [False, True])
def test_origins_across_markers_and_aborted_records(new_job, monkeypatch, batch, together):
    monkeypatch.setattr(reader, "BATCH_RECORDS", batch)
    job = new_job(2)
    producer = job.producer(**{"transactional.id": job.group})
    producer.init_transactions()
    for size in 9, 1, 2, 3, 4, 7:
        producer.begin_transaction()
        for number in range(2 * size):
            producer.produce(job.input, b"[]", partition=number % 2, timestamp=1_900_000_000 + number)
        producer.flush()
        (producer.abort_transaction if size in (1, 4) else producer.commit_transaction)()
    wait_until(lambda: end_offsets(job.brokers, job.input) == [32, 32], "the last marker")
    found = []
    with closing(reader.Reader(Cluster(job.brokers), job.input, job.group)) as source:

        def read_to_the_end():
            found.extend(row for run in source.read(0.01) for row in run.origins().tolist())
            return all(cursor.at_end for cursor in source.cursors.values())

        for numbers in [[1, 0]] if together else [[1], [0]]:
            for number in numbers:
                source.start(number, 0)
            wait_until(read_to_the_end, "the end", pause=0)
            source.stop(1)
    assert len(found) == 42
    assert sorted(found) == [[each.partition(), each.offset(), each.timestamp()[1]] for each in job.read(job.input)]
