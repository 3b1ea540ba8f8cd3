"""`watch`: joining results, what it picks out of them, the screen, and the command on real Kafka."""

import io
import os
import pty
import select
import termios
from contextlib import closing

import orjson
import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewPartitions
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from panewise.cluster import Cluster
from panewise.worker.view import board as board_module
from panewise.worker.view import watch
from panewise.worker.view.board import Board, Mover, Source
from panewise.worker.view.digest import digest, plain_lines
from panewise.worker.view.screen import frame, sparkline
from tests.commands import run, spawn
from tests.support.topics import client_settings, create_topic, produce, unique, wait_until

SOURCE = Source("orders", 0)
RULE = {"antecedent": ["tea"], "consequent": ["milk"], "count": 100, "confidence": 0.5, "lift": 1.25}
SHOP = {"milk": 400, "tea": 200, "jam,milk": 150, "milk,tea": 100}


def record(counts, window=0, **fields):
    header = {"v": 1, "topic": "orders", "partition": 0, "window": window, "transactions": 1000, "min_count": 10}
    flags = {"end_time": 1798761660000, "limited": False, "gap": False, "part": 1, "parts": 1}
    itemsets = [{"items": items.split(","), "count": count} for items, count in counts.items()]
    return orjson.dumps({**header, **flags, "itemsets": itemsets, **fields})


def board_of(*records, **options):
    board = Board(**options)
    for value in records:
        board.add(value)
    return board


def drawn(board, width=100, height=30):
    console = Console(file=io.StringIO(), width=width)
    console.print(frame(board, board.sources()[0], Text("footer"), width, height, None))
    return console.file.getvalue()


def test_parts_are_joined_and_a_result_without_its_start_is_skipped():
    board = Board()
    assert board.add(record({"old": 20}, 0, part=2, parts=2)) is None
    assert board.add(record({"a": 30}, 1, part=1, parts=2)) is None
    assert board.add(record({"z": 50}, 1, partition=1)).counts == {("z",): 50}
    window = board.add(record({"b": 20}, 1, part=2, parts=2, rules=[RULE]))
    assert (window.counts, window.size, len(window.rules)) == ({("a",): 30, ("b",): 20}, 2, 1)


def test_plain_lines():
    board = board_of(record({"milk": 400, "tea": 200, "milk,tea": 50}), record(SHOP, 1, rules=[RULE], limited=True))
    assert [" ".join(line.split()) for line in plain_lines(board, SOURCE, 10)] == [
        "window 1 of orders/0: 1,000 transactions, min count 10, 4 itemsets, limited by --max-itemsets",
        "item 400 40.00% milk",
        "item 200 20.00% tea",
        "itemset 150 15.00% jam + milk",
        "itemset 100 10.00% milk + tea",
        "new 150 15.00% jam + milk",
        "rising 100 10.00% milk + tea (+100%)",
        "rule 100 10.00% tea => milk (confidence 50%, lift 1.25)",
    ]


def test_noise_is_not_rising_and_a_first_window_has_nothing_new():
    assert board_of(record(SHOP)).movers(SOURCE) == []
    assert board_of(record({"a": 20, "b": 20}), record({"b": 40, "a": 25}, 1)).movers(SOURCE) == [Mover(("b",), 1.0)]


def test_what_flickers_at_the_threshold_is_not_new():
    windows = [{"a": 10}, {}, {}, {}, {}, {}, {"b": 11, "a": 10}]
    assert board_of(*map(record, windows, range(7))).movers(SOURCE) == [Mover(("b",), None)]


def test_what_was_only_untracked_is_not_new(monkeypatch):
    monkeypatch.setattr(board_module, "TRACKED", 2)
    board = board_of(record({"a": 90, "b": 80, "c": 70}), record({"d": 95, "c": 70, "a": 20}, 1))
    assert board.movers(SOURCE) == [Mover(("d",), None)]
    assert len(board.windows[SOURCE][-1].counts) == 2


def test_a_rule_with_a_passenger_or_a_stronger_twin_is_hidden():
    def rule(antecedent, consequent, lift):
        return {**RULE, "antecedent": antecedent.split(), "consequent": [consequent], "lift": lift}

    rules = [rule("a z", "b", 5.2), rule("a", "b", 5), rule("b", "a", 5), rule("a y", "b", 9)]
    shown = digest(board_of(record(SHOP, rules=rules)), SOURCE, 10).rules
    assert [(rule.antecedent, rule.consequent) for rule in shown] == [(("a", "y"), ("b",)), (("b",), ("a",))]


def test_sparkline():
    assert sparkline([None, 0.1, 0.2, 0.8]) == "·▁▂▇"
    assert sparkline([0.500, 0.501, 0.499]) == "▄▄▄"


def test_goes_with():
    screen = drawn(board_of(record(SHOP, rules=[RULE]), item="tea"))
    lines = [line.split() for line in screen.splitlines()]
    assert "Goes with tea" in screen and "jam" not in screen
    assert ["milk", "50%", "100", "10.00%"] in [line[:4] for line in lines]


def test_topic_scope():
    ranges = [{"partition": partition, "first_offset": 0, "last_offset": 9} for partition in range(3)]
    screen = drawn(board_of(record(SHOP, partition=None, ranges=ranges)))
    assert "whole topic" in screen and "1,000 transactions from 3 partitions" in screen


def test_names_stay_text():
    names = {"[bold]x[/nothing],:smile:": 50, "\x1b]0;title\x07,\u202eevil\n": 40}
    board = board_of(record(names, topic="[red]\x1b[2J"))
    for text in (drawn(board), "\n".join(plain_lines(board, board.sources()[0], 10))):
        assert "[bold]x[/nothing] + :smile:" in text and "\\x1b]0;title\\x07 + \\u202eevil\\n" in text
        assert text.replace("\n", "").isprintable()


@pytest.mark.parametrize("rules", [None, 0, 50])
@pytest.mark.parametrize(("width", "height"), [(40, 15), (80, 24), (200, 60)])
def test_a_frame_fits_its_terminal(width, height, rules):
    many = {f"{'長' * number},item {number}": 900 - number for number in range(1, 90)}
    listed = {} if rules is None else {"rules": [{**RULE, "antecedent": [f"a{number}"]} for number in range(rules)]}
    lines = drawn(board_of(record({}), record(many, 1, **listed)), width, height).splitlines()
    assert len(lines) == height and lines[-1] == "footer"
    assert max(map(cell_len, lines)) <= width


@pytest.mark.parametrize(
    "value",
    [b"\xff", b"[]", b"7", b'{"items": ["a"]}', record(SHOP, v=2), record({}, itemsets=[1]), record({}, parts="1")],
)
def test_other_records_are_skipped(value):
    board = board_of(value, record(SHOP))
    assert (board.strangers, board.results) == (1, 1)


def test_watch_shows_committed_results_and_commits_nothing(brokers):
    topic, group = create_topic(brokers), unique("watcher")
    produce(
        brokers, topic, [record({"too old": 30}), record({"a": 30}, 1, parts=2), record({"b": 20}, 1, part=2, parts=2)]
    )
    producer = Producer(client_settings(brokers) | {"transactional.id": unique("aborting")})
    producer.init_transactions(30)
    producer.begin_transaction()
    producer.produce(topic, record({"aborted": 99}, 2))
    producer.flush(30)
    producer.abort_transaction(30)
    producer.begin_transaction()
    producer.abort_transaction(30)
    options = ("--history", 4, "--exit-when-idle", 0, "-X", f"group.id={group}")
    outcome = run("watch", "--brokers", brokers, "--topic", topic, *options)
    assert (outcome.code, outcome.err) == (0, "")
    assert [line.split()[-1] for line in outcome.out.splitlines()] == ["itemsets", "a", "b"]
    admin = AdminClient(client_settings(brokers))
    assert group not in [found.group_id for found in admin.list_consumer_groups().result(30).valid]


def test_a_partition_added_later_is_read_from_its_beginning(brokers, monkeypatch):
    monkeypatch.setattr(watch, "LOOK_SECONDS", 0.1)
    topic, seen = create_topic(brokers), []
    produce(brokers, topic, [b"old"])
    with closing(watch.Follower(Cluster(brokers), topic, history=0)) as follower:
        wait_until(lambda: seen.extend(follower.poll()) or follower.idle_seconds, "the end of the topic")
        admin = AdminClient(client_settings(brokers))
        admin.create_partitions([NewPartitions(topic, 3)])[topic].result(30)
        wait_until(lambda: len(admin.list_topics(topic, 30).topics[topic].partitions) == 3, "the new partitions")
        produce(brokers, topic, [b"0", b"1", b"2"], partitions=(0, 1, 2))
        wait_until(lambda: seen.extend(follower.poll()) or (len(seen) > 2 and follower.idle_seconds > 0.3), "all three")
    assert sorted(seen) == [b"0", b"1", b"2"]


def test_watch_ends_when_its_reader_does(brokers):
    topic = create_topic(brokers)
    produce(brokers, topic, [record(SHOP)])
    with spawn("watch", "--brokers", brokers, "--topic", topic) as process:
        try:
            assert process.stdout.readline().startswith(b"window 0 of orders/0")
            process.stdout.close()
            assert (process.wait(30), process.stderr.read()) == (0, b"")
        finally:
            process.kill()


def test_watch_on_a_terminal(brokers):
    topic = create_topic(brokers)
    produce(brokers, topic, [record(SHOP), record({"second": 70}, partition=1)])
    ours, theirs = pty.openpty()
    modes, seen = termios.tcgetattr(theirs), bytearray()

    def shown(text):
        while select.select([ours], [], [], 0)[0]:
            seen.extend(os.read(ours, 1 << 16))
        return text in seen

    terminal = {"stdin": theirs, "stdout": theirs, "env": {**os.environ, "TERM": "xterm", "PYTHONUTF8": "1"}}
    with spawn("watch", "--brokers", brokers, "--topic", topic, **terminal) as process:
        try:
            wait_until(lambda: shown(b"2 partitions") and shown(b"jam + milk"), "the first partition")
            os.write(ours, b"\x1b[C")
            wait_until(lambda: shown(b"second"), "the second partition")
            os.write(ours, b"q")
            wait_until(lambda: shown(b"\x1b[?1049l") and process.poll() == 0, "the screen to be given back")
        finally:
            process.kill()
    assert termios.tcgetattr(theirs) == modes
    os.close(ours)
    os.close(theirs)
