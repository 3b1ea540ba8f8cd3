"""The stored formats, pinned and fuzzed, and a window that resumes from every checkpoint that it emits."""

import random
import string

import numpy as np
import orjson
import pytest
from confluent_kafka import Message

from panewise.baskets import MAX_ITEM_BYTES, Baskets
from panewise.cluster import Partition
from panewise.errors import ServiceError
from panewise.miners.query import Query
from panewise.worker.metrics import Metrics
from panewise.worker.pipeline import Pipeline
from panewise.worker.service.checkpoint import Checkpoint, Mark, fingerprint
from panewise.worker.service.decoding import Decoding
from panewise.worker.service.forwarded import GAP, Forwarded, MalformedError, pack, unpack
from panewise.worker.service.outputs import Sink
from panewise.worker.service.reader import Run
from panewise.worker.service.recovery import Found, Plan, decide
from panewise.worker.service.window import Window, WindowSetup
from panewise.worker.settings import Settings

CHECKPOINT = Checkpoint("00112233445566ff", "aabbccddeeff0011", Mark(10, 3), Mark(22, 4), 12, 255, 1 << 40, True)
METADATA = (
    "panewise/1 00112233445566ff aabbccddeeff0011 000000000000000a 0000000000000003 0000000000000004 "
    "000000000000000c 00000000000000ff 0000010000000000 1"
)
ROWS = [["tea", "é"], [], ["é", "milk", "tea"]]
ORIGINS = [[3, 1 << 40, 1_700_000_000_000], [0, 7, -1], [3, (1 << 40) + 2, 1_700_000_000_005]]
RECORD = bytes.fromhex(
    "505742010100000002000000030000000500000003000000000000000000000007000000000000000000000000000000"
    "0000000000000000ffffffffffffffff0000000000000000000000000000000002000000000000000228010229020202"
    "0c000000000000000000000000f9ffffffff000000000000050000000000000020000000000000000168e5cf8b010000"
    "000018a0953f2f06320000000000000094000000000000002100000000000000746561c3a96d696c6b"
)


def mutations(original, alphabet, number):
    choose = random.Random(0)
    for _ in range(number):
        changed = list(original)
        for _ in range(choose.randint(1, 3)):
            at = choose.randrange(len(changed))
            removed, added = choose.choice([(1, 1)] * 6 + [(0, 2), (3, 0)])
            changed[at : at + removed] = choose.choices(alphabet, k=added)
        yield changed[: choose.choice([None] * 9 + [choose.randrange(len(changed))])]


def test_the_checkpoint_of_version_1():
    assert CHECKPOINT.metadata() == METADATA
    assert Checkpoint.parse(22, METADATA) == CHECKPOINT
    assert fingerprint(1000, 10, ("a.b",), (), (), "json") == "b0b6d514fe238f5d"


def test_a_damaged_checkpoint_is_none_or_reads_back_the_same():
    accepted = 0
    for characters in mutations(METADATA, string.hexdigits + " -+_\n\0é٣/", 20_000):
        text = "".join(characters)
        try:
            checkpoint = Checkpoint.parse(22, text)
        except ServiceError as error:
            assert "later Panewise" in str(error)
            continue
        if checkpoint:
            accepted += 1
            assert checkpoint.metadata() == text
            _, resumed = decide(22, text, range(5, 30), CHECKPOINT)
            assert Mark(5) <= resumed.start <= resumed.position <= Mark(30)
    assert accepted > 500


def test_a_checkpoint_past_the_end_of_a_truncated_log_is_a_gap():
    stored = CHECKPOINT._replace(gap=False)
    resumed = stored._replace(position=Mark(15), gap=True)
    assert decide(22, stored.metadata(), range(15), stored) == (Found.RECORDS_GONE, resumed)


def test_the_forwarded_batch_of_version_1():
    assert pack(Forwarded(Baskets.of(ROWS), np.array(ORIGINS), GAP)) == RECORD
    baskets, origins, flags = unpack(RECORD)
    assert (baskets.rows(), origins.tolist(), flags) == (ROWS, ORIGINS, GAP)
    with pytest.raises(ServiceError, match="version 2"):
        unpack(b"PWB\2" + RECORD[4:])


@pytest.mark.parametrize("bits", range(1, 64))
def test_columns_of_every_width_come_back(bits):
    choose = random.Random(bits)
    rows = [[str(item) for item in choose.sample(range(50 * bits), choose.randrange(9))] for _ in range(130)]
    origins = [[choose.randrange(bits), row, choose.getrandbits(bits) - 1] for row in range(130)]
    baskets, found, _ = unpack(pack(Forwarded(Baskets.of(rows), np.array(origins))))
    assert (baskets.rows(), found.tolist()) == (rows, origins)


def test_a_damaged_batch_is_refused_or_safe_to_mine():
    accepted = 0
    for values in mutations(RECORD, [0, 1, 2, 3, 63, 64, 65, 127, 128, 255], 5000):
        try:
            baskets, origins, _ = unpack(bytes(values))
        except (MalformedError, ServiceError):
            continue
        accepted += 1
        assert all(0 < len(name.encode()) <= MAX_ITEM_BYTES for row in baskets.rows() for name in row)
        pipeline = Pipeline(Settings(None, query=Query(min_count=1)), "topic", None)
        pipeline.feed(baskets, origins)
        pipeline.slide()
        assert orjson.loads(pipeline.result(0).parts()[0].data)["transactions"] == len(origins)
    assert accepted > 500


def outputs_from(checkpoint, records, settings):
    """Run a window over a merge topic's records, and return each output's results and checkpoint."""
    partition, sink, metrics = Partition("merge", 0), Sink("out", 1, 10**6), Metrics()
    setup = WindowSetup(settings, "in", Decoding(None, sink, metrics).forwarded, sink, metrics)
    window = Window(Plan(partition, Found.CHECKPOINT, checkpoint), None, setup)
    offsets = [offset for offset in records if offset >= checkpoint.start.offset]
    messages = [Message(value=records[offset]) for offset in offsets]
    window.accept(Run(partition, messages, np.array(offsets, np.int64), max(records) + 1))
    while window.busy:
        window.step()
    return [
        ([bytes(value) for each in out.records for value in each.values], out.checkpoints[partition])
        for out in window.outbox
    ]


@pytest.mark.parametrize("seed", range(12))
def test_a_window_resumes_from_inside_records_of_many_transactions(seed):
    choose = random.Random(seed)
    settings = Settings(choose.randint(1, 6), choose.randint(1, 4), query=Query(min_count=1))
    records, total = {}, 0
    for offset in sorted(choose.sample(range(30), 10)):
        rows = [choose.sample("abcd", 2) for _ in range(choose.choice([0, 1, 3, 17]))]
        origins = np.array([[0, total + row, 0] for row in range(len(rows))], np.int64).reshape(-1, 3)
        records[offset] = pack(Forwarded(Baskets.of(rows), origins))
        total += len(rows)
    whole = outputs_from(Checkpoint("0" * 16, "0" * 16, Mark(0), Mark(0)), records, settings)
    assert sum(len(results) for results, _ in whole) == max(0, total // settings.pane_size - settings.window_panes + 1)
    for done, (_, checkpoint) in enumerate(whole, 1):
        resumed = outputs_from(Checkpoint.parse(checkpoint.position.offset, checkpoint.metadata()), records, settings)
        assert [each for each in resumed if each[0]] == [each for each in whole[done:] if each[0]]
        assert resumed[-1][1] == whole[-1][1]
