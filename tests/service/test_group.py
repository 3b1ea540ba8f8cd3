"""Rebalances, crashes and freezes on real Kafka, under both group protocols."""

import signal
import sys
import threading
import time

import pytest

from panewise.cluster import Partition
from panewise.errors import ServiceError
from panewise.worker.events_decoder import Decoder
from panewise.worker.pipeline import Pipeline
from panewise.worker.service import lanes, loop
from panewise.worker.service.reader import Reader
from tests.service.rig import both_protocols, both_scopes
from tests.support.topics import TIMEOUT, lag, unique, wait_until

# Runs the worker with one change: once it has a result to commit, it sends itself a signal around a producer call.
_SIGNALLED = """
import os, sys
from panewise.cluster import Cluster
from panewise.worker.cli import main

class Signalled:
    done = False
    def __init__(self, producer):
        self.producer, self.calls = producer, set()
    def __getattr__(self, name):
        self.calls.add(name)
        if name == "{call}" and "produce" in self.calls and not Signalled.done:
            Signalled.done = True
            self.producer.flush()
            print("signalled", flush=True)
            os.kill(os.getpid(), {number})
        return getattr(self.producer, name)

build = Cluster.producer
Cluster.producer = lambda *arguments: Signalled(build(*arguments))
sys.exit(main())
"""


def signalled_before(call, number):
    return sys.executable, "-c", _SIGNALLED.format(call=call, number=int(number))


def slow_down(monkeypatch, owner, name, seconds):
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: time.sleep(seconds) or original(*arguments))


def wait_for_shares(workers, shares):
    wait_until(lambda: sorted(len(worker.partitions) for worker in workers) == shares, f"shares of {shares}")


def wait_for_more_windows(*workers):
    for worker in workers:
        worker.wait_for("windows", worker.total("windows") + 1)


@pytest.fixture
def stuck(monkeypatch):
    """Makes mining wait until the returned event is set."""
    release, original = threading.Event(), Pipeline.result

    def result(pipeline, *arguments):
        if len(arguments) > 1:  # The warm-up passes no `gap`.
            release.wait(TIMEOUT)
        return original(pipeline, *arguments)

    monkeypatch.setattr(Pipeline, "result", result)
    yield release
    release.set()


@pytest.fixture
def paused(monkeypatch):
    """Makes a small backlog enough to pause a partition, and returns the numbers of those that were."""
    numbers, original = set(), Reader.pause
    monkeypatch.setattr(lanes, "PAUSE_BYTES", 20_000)
    monkeypatch.setattr(Reader, "pause", lambda reader, number: numbers.add(number) or original(reader, number))
    return numbers


@both_protocols
def test_a_worker_joins_during_a_large_slow_batch(new_job, protocol, monkeypatch):
    job = new_job(4, protocol)
    job.send(2000, bad=0.02)
    slow_down(monkeypatch, Decoder, "decode", 0.4)
    first = job.start()
    first.wait_for("events")
    wait_for_shares([first, job.start()], [2, 2])
    job.send(100)
    job.wait_for_no_lag()
    job.check()


@both_protocols
def test_one_partition_is_rewound_while_others_flow(new_job, protocol, monkeypatch):
    job = new_job(3, protocol)
    regulate = lanes.Lanes.regulate

    def rewinding(self):
        stage = getattr(self.owned.get(Partition(job.input, 1)), "stage", None)
        if stage and stage.committed and stage.outbox:
            self.reset(Partition(job.input, 1))
        regulate(self)

    with monkeypatch.context() as patch, job.live():
        patch.setattr(lanes.Lanes, "regulate", rewinding)
        job.start().wait_for("rebuilds", 5)
    job.wait_for_no_lag()
    job.check()


@both_protocols
@both_scopes
def test_rapid_commits_while_scaling_up_and_down(new_job, protocol, scope, monkeypatch):
    monkeypatch.setattr(loop, "COMMIT_SECONDS", 0)
    monkeypatch.setattr(loop, "OFFSET_SECONDS", 0)
    job = new_job(6, protocol, scope=scope)
    with job.live():
        first = job.start()
        first.wait_for("windows")
        for worker in [job.start(), job.start()]:
            worker.wait_for("events", 50)
        for worker in job.workers[1:]:
            worker.stop()
        wait_for_more_windows(first)
    job.wait_for_no_lag()
    job.check()


@both_protocols
def test_a_partition_moves_away_and_back(new_job, protocol):
    job = new_job(2, protocol)
    with job.live():
        first = job.start()
        first.wait_for("windows", 4)
        second = job.start()
        second.wait_for("windows", 3)
        second.stop()
        first.wait_for("rebuilds")
    job.wait_for_no_lag()
    job.check()


@both_protocols
def test_workers_start_one_by_one_during_a_long_reread(new_job, protocol, monkeypatch, caplog):
    job = new_job(6, protocol)
    job.send(6 * 24, bad=0.05)
    job.drain()
    job.send(6 * 20, bad=0.05)
    release, slide = threading.Event(), Pipeline.slide

    def held(pipeline):
        if threading.current_thread().name == "mining":
            release.wait(TIMEOUT)
        slide(pipeline)

    monkeypatch.setattr(Pipeline, "slide", held)
    for shares in [6], [3, 3], [2, 2, 2]:
        job.start()
        wait_for_shares(job.workers[1:], shares)
    assert "rebuilt the window" not in caplog.text
    release.set()
    job.wait_for_no_lag()
    job.check()


@both_protocols
def test_a_rebalance_under_back_pressure(new_job, protocol, stuck, paused):
    job = new_job(4, protocol)
    job.send(1200, bad=0.02)
    first = job.start()
    wait_until(lambda: len(paused) == 4, "all partitions to be paused")
    job.send(400)
    wait_for_shares([first, job.start()], [2, 2])
    assert first.total("events") <= 1200
    stuck.set()
    job.wait_for_no_lag()
    job.check()


@both_protocols
def test_a_slow_window_keeps_its_place_in_the_group(new_job, protocol, stuck, paused, caplog):
    job = new_job(1, protocol)
    job.send(300)
    session = {"session.timeout.ms": "2000"} if protocol == "classic" else {}
    job.start(client={"max.poll.interval.ms": "2000", **session})
    wait_until(lambda: paused, "a pause")
    time.sleep(3)
    stuck.set()
    job.wait_for_no_lag()
    assert caplog.text.count(f"assigned {job.input}") == 1 and f"lost {job.input}" not in caplog.text
    job.check()


def test_a_busy_partition_does_not_starve_another(new_job, monkeypatch):
    monkeypatch.setattr(lanes, "PAUSE_BYTES", 1 << 20)
    slow_down(monkeypatch, Pipeline, "result", 0.02)
    job = new_job(2)
    job.send(100_000, [0])
    worker = job.start()
    worker.wait_for("windows")
    job.send(100, [1])
    wait_until(lambda: sum(result["partition"] for result in job.results()) == 18, "the quiet partition's windows")
    assert worker.total("events") < 50_000


@both_protocols
@both_scopes
def test_a_kill_after_the_offsets_are_sent(new_job, fleet, protocol, scope):
    job = new_job(2, protocol, scope=scope, changes_topic=unique("changes"))
    job.send(50, bad=0.05)
    job.drain()
    job.send(60, bad=0.1)
    killed = job.spawn(fleet, program=signalled_before("commit_transaction", signal.SIGKILL))
    assert killed.wait() == -signal.SIGKILL
    job.start()
    job.wait_for_no_lag()
    job.check()


def test_the_next_owner_waits_for_an_open_transaction_that_then_commits(new_job, fleet, caplog):
    job = new_job()
    job.send(40, bad=0.1)
    program = signalled_before("commit_transaction", signal.SIGSTOP)
    frozen = job.spawn(fleet, client={"transaction.timeout.ms": "50000"}, program=program)
    frozen.wait_for_log("signalled")
    job.start()
    wait_until(lambda: "waiting for its last owner's transaction" in caplog.text, "the new owner to wait")
    frozen.thaw()
    job.send(20)
    job.wait_for_no_lag()
    job.check()


@both_protocols
@pytest.mark.parametrize(
    ("call", "timeout"),
    [("send_offsets_to_transaction", "2000"), ("commit_transaction", "2000"), ("begin_transaction", "50000")],
)
def test_a_frozen_worker_thaws_after_its_partitions_have_moved(new_job, fleet, protocol, call, timeout):
    job = new_job(2, protocol)
    with job.live(rate=50):
        frozen = job.spawn(fleet, {"transaction.timeout.ms": timeout}, program=signalled_before(call, signal.SIGSTOP))
        frozen.wait_for_log("signalled")
        other = job.start()
        wait_for_shares([other], [2])
        wait_for_more_windows(other)
        frozen.thaw()
        frozen.wait_for_log("lost")
        wait_for_shares([other], [1])
    job.wait_for_no_lag()
    assert frozen.stop() == 0
    job.check()


@both_protocols
def test_a_member_with_no_partitions_ends_when_the_group_is_done(new_job, protocol, stuck):
    job = new_job(1, protocol)
    job.send(20)
    wait_for_shares([job.start()], [1])
    spare = job.start(exit_when_idle=0)
    threading.Timer(2, stuck.set).start()
    spare.wait()
    assert lag(job.brokers, job.group, job.input) == 0


@both_protocols
def test_two_workers_with_one_instance_id(new_job, protocol):
    job = new_job(1, protocol)
    job.send(20)
    first = job.start(client={"group.instance.id": "twin"})
    first.wait_for("windows")
    second = job.start(client={"group.instance.id": "twin"})
    with pytest.raises(ServiceError, match=r"a group\.instance\.id of its own"):
        (first if protocol == "classic" else second).wait()
