"""Headers, parts and memory of the pipeline."""

import random
import tracemalloc

import numpy as np
import orjson
import pytest

from panewise.baskets import Baskets
from panewise.miners.query import Query
from panewise.miners.tally import tally_of
from panewise.worker.extent import NO_TIME
from panewise.worker.pipeline import Pipeline
from panewise.worker.settings import Settings
from panewise.worker.vocabulary import Vocabulary
from tests.test_miners import LONG, feed, mine, records


def last_record(partition, origins, **query):
    pipeline = Pipeline(Settings(2, 2, query=Query(min_count=3, **query)), "orders", partition)
    pipeline.feed(Baskets.of([["tea", "milk"], ["milk"], ["milk", "tea", "tea"]] * 2), np.array(origins))
    while pipeline.ready:
        pipeline.slide()
    (record,) = records(pipeline.result(1))
    return record


def test_the_record_of_version_1():
    origins = [[0, offset, 1000 - offset] for offset in (3, 4, 6, 7, 9, 10)]
    assert last_record(0, origins, rules=True, min_confidence=1) == (
        b'{"v":1,"id":"orders/0/6-10","topic":"orders","partition":0,"window":1,"first_offset":6,"last_offset":10,'
        b'"start_time":990,"end_time":994,"transactions":4,"min_count":3,"limited":false,"gap":false,"part":1,'
        b'"parts":1,"itemsets":[{"items":["milk"],"count":4},{"items":["tea"],"count":3},'
        b'{"items":["milk","tea"],"count":3}],'
        b'"rules":[{"antecedent":["tea"],"consequent":["milk"],"count":3,"confidence":1.0,"lift":1.0}]}'
    )


def test_a_topic_wide_record_has_the_range_of_each_partition_in_it():
    places = [(5, 0), (1, 10), (2, 7), (1, 11), (1, 13), (2, 8)]
    record = orjson.loads(last_record(None, [[*place, NO_TIME] for place in places]))
    assert record["id"] == "orders/all/1"
    assert record["partition"] is record["first_offset"] is record["start_time"] is None
    assert record["ranges"] == [
        {"partition": 1, "first_offset": 11, "last_offset": 13},
        {"partition": 2, "first_offset": 7, "last_offset": 8},
    ]


def test_ranges_and_times_follow_the_window_in_any_order_of_times():
    rng, pipeline, origins = random.Random(0), Pipeline(Settings(2, 4), "t", None), []
    for pane in range(200):
        origins += [[rng.randrange(6), 2 * pane + i, max(NO_TIME, rng.randint(-30, 9))] for i in range(2)]
        pipeline.feed(Baskets.of([["a"]] * 2), np.array(origins[-2:]))
        pipeline.slide()
        header, held = pipeline.result(pane).header, origins[-8:]
        times = [time for *_, time in held if time != NO_TIME]
        assert (header["start_time"], header["end_time"]) == (min(times, default=None), max(times, default=None))
        offsets = [[offset for partition, offset, _ in held if partition == p] for p in range(6)]
        expected = [(p, own[0], own[-1]) for p, own in enumerate(offsets) if own]
        assert [tuple(each.values()) for each in header["ranges"]] == expected


@pytest.mark.parametrize("max_bytes", [1, 450, 1000, 20_000])
def test_parts_fit_and_add_up_to_the_whole(max_bytes):
    result = mine([row[:7] for row in LONG], "cofi2", min_count=2, rules=True)
    (whole,) = map(orjson.loads, records(result))
    texts = records(result, max_bytes)
    parts = list(map(orjson.loads, texts))
    assert [(part["part"], part["parts"]) for part in parts] == [(n + 1, len(parts)) for n in range(len(parts))]
    assert all(part.items() >= result.header.items() for part in parts)
    for field in "itemsets", "rules":
        assert [entry for part in parts for entry in part[field]] == whole[field]
    if max_bytes == 1:
        assert len(parts) == len(whole["itemsets"]) + len(whole["rules"])
    else:
        assert max_bytes * 0.7 < max(map(len, texts)) <= max_bytes


def test_names_keep_their_ids_until_released_and_sort_by_code_point():
    rng, vocabulary, held = random.Random(0), Vocabulary(), []
    for _ in range(60):
        rows = [["".join(rng.choices("a\0é\uffff\U0001f375", k=rng.choice([1, 2, 4, 8, 9, 40])))] for _ in range(200)]
        held.append((rows, vocabulary.take(Baskets.of(rows))))
        if len(held) > 8:
            vocabulary.release(tally_of(held.pop(0)[1].items, np.zeros(3000, np.int32)))
        names = {item: name for rows, pane in held for (name,), item in zip(rows, pane.items.tolist(), strict=True)}
        assert len(vocabulary) == len(names) == len({name for rows, _ in held for (name,) in rows})
        ids, ranks = vocabulary.by_name(np.fromiter(names, np.int32))
        assert ranks[ids].tolist() == list(range(len(names)))
        text, starts = vocabulary.names(ids)
        assert [names[item] for item in ids] == sorted(names.values())
        assert text[: starts[-1]].tobytes().decode() == "".join(sorted(names.values()))


def test_memory_is_flat_under_ever_new_names():
    pipeline = Pipeline(Settings(200, 10, query=Query(min_count=3)), "t", 0)
    sizes = []
    for pane in range(330):
        if pane == 0:
            tracemalloc.start()
        feed(pipeline, [[f"{pane}/{row}", f"{pane}:{row % 20}", f"{pane // 3}", "x"] for row in range(200)])
        pipeline.slide()
        if pipeline.full:
            assert pipeline.result(pane).size > 800
        if pane % 10 == 0:
            arrays = tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)
            sizes.append(sum(trace.size for trace in tracemalloc.take_snapshot().filter_traces([arrays]).traces))
    tracemalloc.stop()
    assert 0 < max(sizes[23:]) < 1.02 * max(sizes[3:13])
