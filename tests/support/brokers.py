"""Where the tests' shared broker comes from."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from deploy.kafka import HOST, QUICK_SETTINGS, LocalKafka

BROKERS_VARIABLE = "PANEWISE_TEST_BROKERS"
IMAGE = "confluentinc/cp-kafka:8.0.0"


@contextmanager
def any_broker() -> Iterator[str]:
    """Yield the address of the first to be had: the user's broker, a container, or the Maven launcher's."""
    if address := os.environ.get(BROKERS_VARIABLE):
        yield address
    elif docker_runs():
        with _container() as container:
            yield container.get_bootstrap_server()
    else:
        with LocalKafka() as kafka:
            yield kafka.brokers


def docker_runs() -> bool:
    import docker

    try:
        return bool(docker.from_env(timeout=5).ping())
    except (docker.errors.DockerException, OSError):
        return False


def _container():
    from testcontainers.community.kafka import KafkaContainer

    container = KafkaContainer(IMAGE).with_kraft()
    container.with_bind_ports(container.port, (HOST, None))
    settings = {
        **QUICK_SETTINGS,
        "auto.create.topics.enable": "false",
        "transaction.state.log.replication.factor": "1",
        "transaction.state.log.min.isr": "1",
    }
    for key, value in settings.items():
        container.with_env("KAFKA_" + key.upper().replace(".", "_"), value)
    return container
