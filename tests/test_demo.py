"""`demo`, on the embedded broker and on a real one."""

import os
import re

import pytest
from confluent_kafka.admin import AdminClient

from panewise.producers.options import FileOptions
from panewise.worker.demo.plan import DemoOptions, plan
from panewise.worker.demo.run import UNREAD_BYTES, Pacer
from panewise.worker.events import EventOptions
from panewise.worker.settings import Settings
from panewise.worker.view.board import Board
from tests.commands import run, save
from tests.support.topics import client_settings, read_committed, unique, wait_until

QUICK = ("--duration", 1)


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """A busy machine must not cut these demos short."""
    monkeypatch.setattr("panewise.worker.demo.run.GRACE_SECONDS", 120)


def windows(outcome):
    """Return the lines of each window that a demo printed, by its source and number."""
    assert outcome.code == 0, outcome.err
    blocks = re.findall(r"^window (\d+) of (\S+): .*\n((?:  .*\n)*)", outcome.out, re.MULTILINE)
    return {(source, int(number)): body.splitlines() for number, source, body in blocks}


def listed(lines, kind):
    return [line.split(maxsplit=3)[3] for line in lines if line.split()[0] == kind]


def test_the_shop_drifts():
    outcome = run("demo", *QUICK)
    shown = windows(outcome)
    assert list(shown) == [("shop/0", number) for number in range(61)]
    assert outcome.err == "panewise: 70,000 events went in, and 61 results came off the output topic\n"
    winter, summer = shown["shop/0", 0], shown["shop/0", 33]
    assert "honey + tea" in listed(winter, "itemset") and "honey + tea" not in listed(summer, "itemset")
    assert "buns + burgers" in listed(summer, "itemset") and "buns + burgers" not in listed(winter, "itemset")
    assert listed(summer, "rule") and listed(summer, "rising")


def test_topic_scope_merges_partitions():
    outcome = run("demo", *QUICK, "--scope", "topic", "--pane-size", 100, "--item", "coffee")
    shown = windows(outcome)
    assert list(shown) == [("shop/all", number) for number in range(61)]
    assert "1,000 transactions from 4 partitions" in outcome.out
    assert "coffee + croissants" in listed(shown["shop/all", 60], "itemset")
    assert all("coffee" in line for lines in shown.values() for line in lines)


def test_a_file_larger_than_the_embedded_broker_gives_what_mine_gives(tmp_path):
    lines = (f'{{"skus": ["s{row % 7}", "t{row % 3}"], "pad": "{os.urandom(1000).hex()}"}}' for row in range(9000))
    options = (save(tmp_path, "orders.jsonl", lines), "--items", "skus", "--pane-size", 2000, "--window-panes", 4)
    (shown,) = windows(run("demo", *options, *QUICK, "--top", 50, "--miner", "tifim")).values()
    mined = run("mine", *options).out.replace(",", "").splitlines()[3:]
    assert [line.split()[1:] for line in shown] == [line.split() for line in mined]


def test_on_a_real_cluster_it_leaves_only_the_changes_topic(brokers, tmp_path):
    changes = unique("changes")
    path = save(tmp_path, "rows.dat", ["a b", "c"] * 40)
    outcome = run(
        "demo", path, *QUICK, "--brokers", brokers, "--partitions", 2, "--partition", 1, "--changes-topic", changes
    )
    shown = windows(outcome)
    assert [number for _, number in shown] == list(range(11))
    assert all(listed(lines, "item") == ["c"] for lines in shown.values())
    assert read_committed(brokers, changes)
    (name,) = {source.removesuffix("/1") for source, _ in shown}
    admin = AdminClient(client_settings(brokers))
    wait_until(lambda: not any(name in topic for topic in admin.list_topics(timeout=30).topics), "the topics to go")


def test_a_demo_that_falls_behind_ends_and_says_so(monkeypatch):
    monkeypatch.setattr("panewise.worker.demo.run.GRACE_SECONDS", -100)
    outcome = run("demo", "--duration", 100, "--pane-size", 100)
    assert len(windows(outcome)) < 61 and "--duration" in outcome.err


def test_the_pacer_waits_for_the_worker_and_the_view(tmp_path):
    path = save(tmp_path, "wide.jsonl", [f'["{"x" * 1000}"]'] * 5000)
    options = DemoOptions(str(path), FileOptions(), EventOptions(), None, 1, 1, "partition", None, None, None, None)
    board, consumed = Board(), [0]
    pacer = Pacer(plan(options, Settings(pane_size=400), print), board, lambda: consumed[0])
    assert UNREAD_BYTES // 1100 < pacer.room() < UNREAD_BYTES // 1000
    pacer.sent = consumed[0] = 4000
    assert pacer.room() == 4399
    board.results, board.largest = 1, UNREAD_BYTES
    assert pacer.room() == 4799
    board.largest = 100
    assert pacer.room() == 5000


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--partitions 5", "--brokers"),
        ("--changes-topic changes", "--brokers"),
        ("-X linger.ms=5", "--brokers"),
        ("--partition 1", "1 partition"),
        ("--separator ;", "FILE"),
        ("--pane-size 10 --items nowhere", "nowhere"),
        ("--pane-size 10 --where items=nothing", "--where"),
        ("absent.dat", "absent.dat"),
        ("rows.dat --pane-size 5", "needs 50 transactions"),
    ],
)
def test_refusals(tmp_path, monkeypatch, options, words):
    monkeypatch.chdir(tmp_path)
    save(tmp_path, "rows.dat", "a | b")
    assert words in run("demo", *options.split()).refusal()
