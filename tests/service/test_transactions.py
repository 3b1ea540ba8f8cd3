"""Errors at each call of a transaction, and a broker that goes away."""

import threading

import pytest
from confluent_kafka import KafkaError, KafkaException

from panewise.cluster import Cluster
from panewise.errors import ServiceError
from panewise.worker.pipeline import Pipeline
from panewise.worker.service import mining, transactions
from tests.service.rig import both_scopes
from tests.support.topics import delete_topics, lag, unique, wait_until

CALLS = ["init_transactions", "begin_transaction", "produce", "send_offsets_to_transaction", "commit_transaction"]
ERRORS = {
    "retriable": KafkaError(KafkaError._TIMED_OUT, retriable=True),
    "abortable": KafkaError(KafkaError.ILLEGAL_GENERATION, txn_requires_abort=True),
    "fatal": KafkaError(KafkaError._FENCED, fatal=True),
    "unflagged": KafkaError(KafkaError._STATE),
}


@pytest.fixture
def script(monkeypatch):
    """What producers meet, in order: (call, an exception, an event to hang on or None, whether the call is made)."""
    faults, build = [], Cluster.producer

    class Faulty:
        def __init__(self, producer):
            self.producer = producer

        def __getattr__(self, name):
            def call(*arguments, **options):
                real = getattr(self.producer, name)
                if not faults or faults[0][0] != name:
                    return real(*arguments, **options)
                _, error, after = faults.pop(0)
                if error is None:
                    return real(*arguments, **options)
                if after:
                    real(*arguments, **options)
                if isinstance(error, threading.Event):
                    return error.wait()
                raise error

            return call

    monkeypatch.setattr(Cluster, "producer", lambda *arguments: Faulty(build(*arguments)))
    monkeypatch.setattr(transactions, "BACKOFF_SECONDS", 0)
    return faults


@pytest.mark.parametrize("kind", ERRORS)
@pytest.mark.parametrize("call", CALLS)
def test_each_class_of_error_at_each_call(new_job, script, call, kind):
    job = new_job(2)
    job.send(60, bad=0.1)
    script += [(call, KafkaException(ERRORS[kind]), False)] * 2
    job.drain()
    assert not script and job.check()


@pytest.mark.parametrize("kind", ERRORS)
def test_each_class_of_error_while_aborting(new_job, script, kind):
    job = new_job(2)
    job.send(60, bad=0.1)
    script.append(("send_offsets_to_transaction", KafkaException(ERRORS["abortable"]), True))
    script.append(("abort_transaction", KafkaException(ERRORS[kind]), False))
    assert job.drain().total("aborts") == 1
    assert not script and job.check()


@both_scopes
@pytest.mark.parametrize("kind", ERRORS)
def test_a_commit_that_succeeded_but_said_otherwise(new_job, script, kind, scope):
    job = new_job(2, scope=scope, changes_topic=unique("changes"))
    job.send(60, bad=0.1)
    script += [("produce", None, True), ("commit_transaction", KafkaException(ERRORS[kind]), True)] * 3
    worker = job.start()
    with job.live():
        wait_until(lambda: not script, "the faults")
    job.wait_for_no_lag()
    assert worker.total("aborts") and job.check()


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("call", CALLS[-2:])
def test_a_call_that_never_returns(new_job, script, monkeypatch, call, after):
    monkeypatch.setattr(transactions, "REQUEST_SECONDS", 1.0)
    job, release = new_job(2), threading.Event()
    job.send(60, bad=0.1)
    script.append((call, release, after))
    job.drain(client={"transaction.timeout.ms": "3000"})
    release.set()
    assert not script and job.check()


def test_a_transaction_too_large_to_be_in_time_is_followed_by_smaller_ones(new_job, monkeypatch):
    commit = transactions.Transactions.commit

    def slow(self, records, *arguments):
        return transactions.Outcome.ABORTED if len(records) > 30 else commit(self, records, *arguments)

    monkeypatch.setattr(transactions.Transactions, "commit", slow)
    job = new_job(2)
    job.send(1000, bad=0.01)
    assert job.drain().total("aborts") and job.check()


def test_a_full_queue_is_waited_for(new_job):
    job = new_job()
    job.send(300, bad=0.1)
    assert job.drain(client={"queue.buffering.max.messages": "3"}).total("aborts") == 0
    assert job.check()


@pytest.mark.parametrize("call", CALLS)
def test_a_refusal_ends_the_worker_at_once(new_job, script, call):
    job = new_job()
    job.send(20)
    script.append((call, KafkaException(KafkaError(KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED)), False))
    with pytest.raises(ServiceError, match=r"authorization failed.*grant this user the ACLs"):
        job.drain()
    assert not job.results()


def test_an_unknown_error_that_never_clears_ends_the_worker(new_job, script):
    job = new_job()
    job.send(20)
    script += [("produce", KafkaException(KafkaError(KafkaError.UNKNOWN)), False)] * 100
    with pytest.raises(ServiceError, match="10 times in a row"):
        job.drain()
    assert len(script) == 90 and lag(job.brokers, job.group, job.input) > 0


def test_two_workers_with_one_transactional_id(new_job):
    job = new_job(2)
    client = {"transactional.id": job.group}
    with job.live():
        first = job.start(client=client)
        first.wait_for("windows")
        job.start(client=client)
        with pytest.raises(ServiceError, match=r"a transactional\.id of its own"):
            first.wait()
    job.wait_for_no_lag()
    job.check()


def test_a_deleted_output_topic_ends_the_worker(new_job, monkeypatch):
    monkeypatch.setattr(transactions, "BACKOFF_SECONDS", 0)
    job = new_job()
    with job.live():
        worker = job.start(client={"transaction.timeout.ms": "2000"})
        worker.wait_for("windows")
        delete_topics(job.brokers, job.output)
        with pytest.raises(ServiceError, match=f"{job.output}.*check that the output topics exist"):
            worker.wait()


def test_a_failure_on_the_mining_thread_ends_the_worker(new_job, monkeypatch):
    job = new_job()
    job.start().wait_for("commits")
    monkeypatch.setattr(Pipeline, "slide", lambda _: 1 / 0)
    job.send(20)
    with pytest.raises(ZeroDivisionError):
        job.workers[0].wait()
    assert lag(job.brokers, job.group, job.input) == 20


def test_an_outage_is_waited_out_with_bounded_output(own_kafka, new_job, monkeypatch, caplog):
    monkeypatch.setattr(mining, "MAX_UNSENT_BYTES", 50_000)
    job = new_job(2, brokers=own_kafka.brokers)
    job.send(8000, bad=0.01)
    worker, leaving = job.start(), job.start(group="another", output="another")
    worker.wait_for("windows")
    leaving.wait_for("commits")
    own_kafka.stop(kill=True)
    leaving.stop()
    wait_until(lambda: "no broker at" in caplog.text and f"lost {job.input}" in caplog.text, "the outage to show")
    mined = worker.metrics.registry.get_sample_value("panewise_stage_seconds_count", {"stage": "mine"})
    assert mined - worker.total("windows") < 100 < 1500 - mined
    own_kafka.start()
    job.wait_for_no_lag()
    job.check()
