"""What a worker publishes on real Kafka when nothing goes wrong but its input."""

import gzip
import signal
import threading
from dataclasses import replace
from fractions import Fraction

import orjson
import pytest

from panewise.cluster import Cluster
from panewise.errors import InputError, ServiceError
from panewise.miners.query import Query
from panewise.worker.events import EventOptions
from panewise.worker.service.options import WorkerOptions
from panewise.worker.settings import Settings
from tests.commands import counts, run, save
from tests.service.rig import BAD, both_scopes
from tests.support.topics import create_topic, events, lag, wait_until

TWICE = Query(min_count=2)
LONG = [[f"{item:02}" for item in range(40)]] * 2


def rows(text):
    return [row.split() for row in text.split("|")]


def test_two_workers_and_a_restart_give_what_mine_gives_on_retail(new_job, data, tmp_path):
    lines = gzip.decompress((data / "fimi" / "retail.dat.gz").read_bytes()).decode().splitlines()
    values = events(line.split() for line in lines)
    job = new_job(4, settings=Settings())
    first, second = job.start(), job.start()
    wait_until(lambda: len(first.partitions) == len(second.partitions) == 2, "an even split")
    job.send(values[:50_000])  # 12.5 panes in each partition
    job.wait_for_no_lag()
    first.stop()
    job.start()
    job.send(values[50_000:])
    job.wait_for_no_lag()
    assert first.total("windows") and second.total("windows")
    results = job.results()
    for partition in range(4):
        path = save(tmp_path, "rows.dat", lines[partition::4])
        expected = run("mine", path, "--format", "jsonl", "--pane-size", 1000).results
        found = [result for result in results if result["partition"] == partition]
        assert len(found) == len(expected) == 13
        for field in "window", "first_offset", "last_offset", "transactions", "min_count", "itemsets":
            assert [result[field] for result in found] == [result[field] for result in expected]


@pytest.mark.parametrize(
    ("baskets", "query", "expected"),
    [
        ([["a", "b"]] * 7 + [["c"]] * 93, Query(Fraction("0.07")), {"a": 7, "b": 7, "a b": 7, "c": 93}),
        (rows("a b | a b | c | d"), Query(Fraction(1, 2)), {"a": 2, "b": 2, "a b": 2}),
        (rows("a a a | b | b"), TWICE, {"b": 2}),
        (rows("a b | b a | a b | c"), Query(min_count=3), {"a": 3, "b": 3, "a b": 3}),
        ([["a", None], ["a", None, "b"], [None, ""]], TWICE, {"a": 2}),
        ([[7, "x"], ["7", "x"]], TWICE, {"7": 2, "x": 2, "7 x": 2}),
        (rows("007 x | 7 x | 7-red x"), TWICE, {"x": 3}),
        (rows("p a | p a | p b"), TWICE, {"p": 3, "a": 2, "a p": 2}),
        (rows("p a | p a | p b"), replace(TWICE, kind="closed"), {"p": 3, "a p": 2}),
        (rows("a b c d e | a b c d e"), TWICE, 31),
        ([["a", "b"]] * 2 + [[]] * 3, Query(Fraction(1, 2)), {}),
        (LONG, replace(TWICE, kind="closed"), 1),
        (LONG, replace(TWICE, max_length=2), 820),
    ],
)
def test_inputs_that_broke_other_miners(new_job, baskets, query, expected):
    job = new_job(settings=Settings(len(baskets), 1, query=query))
    job.send(events(baskets))
    job.drain()
    (result,) = job.results()
    assert result["transactions"] == len(baskets) and not result["limited"]
    assert (len(result["itemsets"]) if isinstance(expected, int) else counts(result)) == expected


def test_a_limited_window_is_marked_counted_and_explained(new_job, caplog):
    job = new_job(settings=Settings(2, 1, query=TWICE))
    job.send(events(LONG))
    assert job.drain().total("limited_windows") == 1
    (result,) = job.results()
    assert (result["limited"], result["min_count"], result["itemsets"]) == (True, 3, [])
    assert "limited to a minimum count of 3: raise --min-support or --max-itemsets" in caplog.text


def test_rules_of_confidence_one(new_job):
    job = new_job(settings=Settings(4, 1, query=replace(TWICE, rules=True, min_confidence=Fraction(1))))
    job.send(events(rows("a b | a b | b | c")))
    job.drain()
    rule = {"antecedent": ["a"], "consequent": ["b"], "count": 2, "confidence": 1.0, "lift": 4 / 3}
    assert job.results()[0]["rules"] == [rule]


@both_scopes
def test_selected_events_and_label_maps(new_job, scope, caplog):
    job = new_job(settings=Settings(2, 1, query=Query(min_count=1, max_length=1)), scope=scope)
    first, second = {"src": "x", "dst": "y"}, {"src": "y", "dst": "x"}
    sent = [{"kind": "a", "labels": first}, {"kind": "b"}, {"kind": "a", "tags": 1}, {"kind": "a", "labels": second}]
    job.send([*map(orjson.dumps, sent), None, orjson.dumps(sent[0])])
    worker = job.drain(events=EventOptions(items=("labels",), where=("kind=a",)))
    assert [counts(result) for result in job.results()] == [{"src=x": 1, "src=y": 1, "dst=x": 1, "dst=y": 1}]
    assert [worker.total(name) for name in ("events", "filtered_events", "bad_records", "windows")] == [6, 1, 1, 1]
    assert "offset 2" in caplog.text and "tags" in caplog.text


def test_a_result_has_its_key_and_the_times_of_its_records(new_job):
    job = new_job()
    producer = job.producer()
    for index, value in enumerate(job.events(15)):
        producer.produce(job.input, value, timestamp=1_700_000_000_000 + index)
    producer.flush()
    job.drain()
    (message,) = job.read(job.output)
    result = orjson.loads(message.value())
    assert (message.key().decode(), result["id"]) == (f"{job.input}/0", f"{job.input}/0/0-14")
    assert (result["start_time"], result["end_time"]) == (1_700_000_000_000, 1_700_000_000_014)


def test_a_filling_window_says_how_far_it_is(new_job, caplog):
    job = new_job()
    job.send(7)
    job.start()
    wait_until(lambda: f"{job.input}/0: window still filling: 7 of 15 transactions" in caplog.text, "the log line")


def test_parts_fit_the_output_topic(new_job):
    job = new_job(settings=Settings(1, 1, query=Query(min_count=1)))
    create_topic(job.brokers, name=job.output, config={"max.message.bytes": "5000"})
    job.send(events([[job.random.randbytes(20).hex() for _ in range(8)]] * 3))
    job.drain(client={"compression.type": "none"})
    sizes = [len(message.value()) for message in job.read(job.output)]
    assert len(sizes) > 20 and 4000 < max(sizes) < 5000
    assert len(job.check()) == 3


def test_an_itemset_too_large_for_the_topic_ends_the_worker_and_loses_nothing(new_job):
    job = new_job(settings=Settings(1, 1, query=Query(min_count=1, kind="closed")))
    create_topic(job.brokers, name=job.output, config={"max.message.bytes": "5000"})
    job.send([BAD, *events([[job.random.randbytes(400).hex() for _ in range(20)]])])
    with pytest.raises(ServiceError, match=rf"{job.output}.*raise the topic's max\.message\.bytes"):
        job.drain()
    assert lag(job.brokers, job.group, job.input) == 2 and not job.read(job.dead_letters)


@both_scopes
def test_a_dead_letter_keeps_the_bytes_the_key_and_the_headers(new_job, scope):
    job = new_job(scope=scope, config={"max.message.bytes": "3000000"})
    values = [b"\xff\x00", b"", b'{"items": 5}', job.random.randbytes(2_500_000)]
    producer = job.producer(**{"message.max.bytes": 3_000_000})
    for value in values:
        producer.produce(job.input, value, b"\xfekey", headers=[("trace", b"\x01"), ("none", None)], timestamp=77)
    producer.flush()
    job.drain()
    letters = job.read(job.dead_letters)
    assert [(letter.key(), letter.value()) for letter in letters] == [(b"\xfekey", value) for value in values]
    for offset, letter in enumerate(letters):
        *headers, (name, reason) = letter.headers()
        assert name == "panewise.reason" and reason
        assert headers == [
            ("trace", b"\x01"),
            ("none", None),
            ("panewise.topic", job.input.encode()),
            ("panewise.partition", b"0"),
            ("panewise.offset", b"%d" % offset),
            ("panewise.timestamp", b"77"),
        ]


@pytest.mark.parametrize("envelope", [10, 20_000])
def test_an_oversized_dead_letter_comes_in_parts(new_job, envelope):
    job = new_job()
    create_topic(job.brokers, 3, name=job.dead_letters, config={"max.message.bytes": "5000"})
    value, key, trace = (job.random.randbytes(size) for size in (50_000, envelope, envelope))
    producer = job.producer()
    producer.produce(job.input, value, key, headers={"trace": trace})
    producer.flush()
    assert job.drain().total("bad_records") == 1
    letters, fields = job.read(job.dead_letters), {}
    for part, letter in enumerate(letters, 1):
        headers = dict(letter.headers())
        assert (int(headers["panewise.part"]), int(headers["panewise.parts"])) == (part, len(letters))
        assert (letter.key(), headers.get("trace")) == ((key, trace) if envelope == 10 else (None, None))
        fields[headers["panewise.field"]] = fields.get(headers["panewise.field"], b"") + letter.value()
    assert fields == {b"value": value} | ({} if envelope == 10 else {b"key": key, b"header 0": b"trace:" + trace})


@both_scopes
def test_aborted_input_is_left_out_and_the_lag_reaches_zero(new_job, scope):
    job = new_job(2, scope=scope)
    producer = job.producer(**{"transactional.id": job.group})
    producer.init_transactions()
    for turn in range(8):
        producer.begin_transaction()
        for index, value in enumerate(job.events(22, bad=0.1)):
            producer.produce(job.input, value, partition=index % 2)
        producer.flush()
        (producer.abort_transaction if turn % 2 else producer.commit_transaction)()
        if turn in (3, 7):
            worker = job.start()
            job.wait_for_no_lag()
            worker.stop()
    assert job.check()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_commits_and_leaves_the_group(new_job, fleet, number):
    job = new_job()
    job.send(22)
    worker = job.spawn(fleet, client={"session.timeout.ms": "60000"})
    job.wait_for_no_lag()
    assert worker.stop(number) == 0
    assert job.admin.describe_consumer_groups([job.group])[job.group].result().members == []
    assert len(job.check()) == 2


def test_the_input_is_never_created(new_job):
    job = new_job()
    with pytest.raises(InputError, match="'absent-topic' does not exist"):
        job.drain(input="absent-topic")
    assert Cluster(job.brokers).topic("absent-topic") is Cluster(job.brokers).topic(job.output) is None


@pytest.mark.parametrize(
    "setting",
    ["isolation.level=read_uncommitted", "enable.auto.commit=true", "auto.offset.reset=earliest", "group.id=g"],
)
def test_settings_that_would_break_the_guarantee_are_refused(new_job, setting):
    key, value = setting.split("=")
    with pytest.raises(InputError, match=f"-X {key} cannot be set"):
        new_job().drain(client={key: value})


@pytest.mark.parametrize("names", [("a", "a", None), ("a.dlq", "a", None), ("a", "b", "b"), ("a", "b", "a")])
def test_no_topic_serves_twice(names):
    with pytest.raises(InputError, match="named twice"):
        WorkerOptions(Cluster("127.0.0.1:1"), names[0], names[1], "group", changes_topic=names[2])


def test_secrets_are_in_no_text():
    cluster = Cluster("127.0.0.1:1", {"sasl.password": "hunter2", "compression.codec": "hunter2"})
    with pytest.raises(InputError, match=r"compression\.codec") as refusal:
        cluster.producer()
    assert "hunter2" not in f"{cluster!r} {refusal.value} {cluster.redact('said hunter2')}"


def test_a_worker_leaves_no_thread_behind(new_job):
    job, before = new_job(), set(threading.enumerate())
    job.send(50)
    job.drain()
    own = {"mining", "lookup", "commit", "survey", "transaction"}
    wait_until(lambda: not any(each.name in own for each in set(threading.enumerate()) - before), "them to end", 10)
