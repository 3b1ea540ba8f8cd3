"""The local broker, and the rules by which tests get one."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import brokers as sources
from tests.support.topics import create_topic, produce, read_committed


def test_records_outlive_a_crash_of_the_broker(own_kafka):
    topic = create_topic(own_kafka.brokers, 2)
    produce(own_kafka.brokers, topic, [b"a", b"b", b"c"], range(2))
    own_kafka.restart(kill=True)
    assert [message.value() for message in read_committed(own_kafka.brokers, topic)] == [b"a", b"c", b"b"]


def test_the_users_broker_comes_first(monkeypatch):
    monkeypatch.setenv(sources.BROKERS_VARIABLE, "127.0.0.1:1")
    with sources.any_broker() as address:
        assert address == "127.0.0.1:1"


@pytest.mark.parametrize(("required", "code", "outcome"), [("", 0, "1 skipped"), ("1", 1, "1 error")])
def test_without_java_a_kafka_test_skips_unless_kafka_is_required(required, code, outcome):
    test = f"{__file__}::{test_records_outlive_a_crash_of_the_broker.__name__}"
    env = os.environ | {"PATH": "", "PANEWISE_REQUIRE_KAFKA": required}
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", test]
    done = subprocess.run(command, env=env, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert (done.returncode, outcome in done.stdout) == (code, True), done.stdout
    assert "is not on PATH" in done.stdout
