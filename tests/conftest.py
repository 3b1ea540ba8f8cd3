"""Fixtures that give tests a Kafka cluster and the public data sets.

A test that cannot have real Kafka skips with the reason, or fails where PANEWISE_REQUIRE_KAFKA is set.
"""

import os
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from deploy.kafka import LaunchError, LocalKafka
from tests.support.brokers import BROKERS_VARIABLE, any_broker
from tests.support.workers import Fleet


def pytest_configure(config):
    """Start one broker for all of pytest-xdist's processes, which would each start their own."""
    if config.getoption("numprocesses", None) and not hasattr(config, "workerinput"):
        stack = ExitStack()
        config.add_cleanup(stack.close)
        # The `brokers` fixture meets the same error, and reports it for each test.
        with suppress(LaunchError):
            os.environ[BROKERS_VARIABLE] = stack.enter_context(any_broker())


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"brokers", "start_kafka"} & set(item.fixturenames):
            item.add_marker(pytest.mark.kafka)


def without_kafka(error):
    (pytest.fail if os.environ.get("PANEWISE_REQUIRE_KAFKA") else pytest.skip)(f"needs real Kafka: {error}")


@pytest.fixture(scope="session")
def brokers():
    """The address of a real broker that all tests share. Use topic and group names of your own."""
    with ExitStack() as stack:
        try:
            address = stack.enter_context(any_broker())
        except LaunchError as error:
            without_kafka(error)
        yield address


@pytest.fixture(scope="module")
def start_kafka():
    """A function that takes `LocalKafka`'s arguments and starts a cluster, which lasts until the module ends."""
    with ExitStack() as stack:

        def start(*arguments, **options):
            try:
                return stack.enter_context(LocalKafka(*arguments, **options))
            except LaunchError as error:
                without_kafka(error)

        yield start


@pytest.fixture
def own_kafka(start_kafka):
    """A broker that this test alone uses, and may stop."""
    kafka = start_kafka()
    yield kafka
    kafka.stop(kill=True)


@pytest.fixture
def fleet(tmp_path):
    """Starts worker processes, and kills those that outlive the test. A failing test shows their logs."""
    with Fleet(tmp_path) as fleet:
        yield fleet
        for worker in fleet.workers:
            print(f"--- {worker.log_file.name}\n{worker.log[-4000:]}")


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    folder = os.environ.get("PANEWISE_DATA")
    if not folder:
        pytest.skip("set PANEWISE_DATA to the folder of public data sets")
    return Path(folder)
