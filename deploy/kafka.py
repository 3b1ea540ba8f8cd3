"""Real Apache Kafka on loopback, from its Maven artifacts. It needs Java 17 and Maven, and no Docker.

`python -m deploy.kafka` runs one broker in the foreground. Tests and benchmarks use `LocalKafka`.
"""

import argparse
import base64
import fcntl
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

VERSION = "4.1.2"
"""4.3.2 and 4.4.0 can tear a transaction when a broker restarts: see the limits in docs/operations.md."""
HOST = "127.0.0.1"
START_SECONDS = 120

QUICK_SETTINGS = {
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.num.partitions": "1",
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "500",
    "group.consumer.min.session.timeout.ms": "500",
    "group.consumer.session.timeout.ms": "4000",
    "group.consumer.min.heartbeat.interval.ms": "100",
    "group.consumer.heartbeat.interval.ms": "200",
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": "300",
    "broker.heartbeat.interval.ms": "300",
    "broker.session.timeout.ms": "4000",
}
"""Broker settings under which groups and transactions time out in seconds. They suit tests only."""

_POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>local</groupId><artifactId>broker</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""
_STORE_PASSWORD = "loopback"


class LaunchError(Exception):
    """Kafka could not be fetched or started."""


def free_ports(count: int) -> list[int]:
    """Return loopback ports that nothing listens on."""
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def fetch_jars() -> Path:
    """Return the folder that holds the broker's jars. The first call has Maven download them."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "panewise-kafka")
    cache.mkdir(parents=True, exist_ok=True)
    jars = cache / VERSION
    with open(cache / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not jars.exists():
            print(f"Fetching Apache Kafka {VERSION} with Maven, once.", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=cache) as work:
                Path(work, "pom.xml").write_text(_POM)
                _run("mvn", "-B", "-q", "-f", work, "dependency:copy-dependencies", "-DincludeScope=runtime")
                Path(work, "target", "dependency").rename(jars)
    return jars


class LocalKafka:
    """A cluster with its data in a temporary folder. As a context manager it starts, and at the end is removed.

    `quick` applies `QUICK_SETTINGS` and tunes Java for a fast start; without it the broker's defaults hold.
    `secure` adds a TLS and SASL/SCRAM listener, `secure_brokers`, whose users have only what ACLs give them.
    Clients of the plain listener, `brokers`, may do anything.
    """

    def __init__(
        self,
        nodes: int = 1,
        *,
        port: int | None = None,
        quick: bool = True,
        secure: bool = False,
        settings: Mapping[str, str] | None = None,
    ) -> None:
        self._jars = fetch_jars()
        self._quick = quick
        self._secure = secure
        self._settings = dict(settings or {})
        self._processes: dict[int, subprocess.Popen[bytes]] = {}
        self.nodes = range(nodes)
        self.folder = Path(tempfile.mkdtemp(prefix="panewise-kafka-"))
        self.ca_file = self.folder / "ca.pem"
        ports = free_ports(3 * nodes)
        self._plain, self._controller, self._tls = ports[0::3], ports[1::3], ports[2::3]
        if port is not None:
            self._plain = [port + node for node in self.nodes]
        self.brokers = ",".join(f"{HOST}:{port}" for port in self._plain)
        self.secure_brokers = ",".join(f"{HOST}:{port}" for port in self._tls)

    def __enter__(self) -> Self:
        try:
            self._format()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(kill=True)
        shutil.rmtree(self.folder)

    def start(self, node: int | None = None) -> None:
        """Start one stopped node, or all of them, and wait until they serve clients."""
        chosen = [each for each in self._chosen(node) if each not in self._processes]
        for each in chosen:
            with open(self.folder / f"{each}.log", "ab") as log:
                command = [*self._java(), "kafka.Kafka", str(self.folder / f"{each}.properties")]
                self._processes[each] = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        for each in chosen:
            self._await_serving(each)

    def stop(self, node: int | None = None, *, kill: bool = False) -> None:
        """Stop one node or all of them: in good order, or with `kill` as a crash would."""
        stopping = [self._processes.pop(each) for each in self._chosen(node) if each in self._processes]
        for process in stopping:
            process.send_signal(signal.SIGKILL if kill else signal.SIGTERM)
        for process in stopping:
            # The last nodes of a cluster have no quorum left to hand their partitions to.
            with suppress(subprocess.TimeoutExpired):
                process.wait(20)
            process.kill()
            process.wait()

    def restart(self, node: int | None = None, *, kill: bool = False) -> None:
        """Stop and start one node or all of them, on the same ports and data."""
        self.stop(node, kill=kill)
        self.start(node)

    def wait(self) -> None:
        """Block while the first node runs."""
        self._processes[0].wait()
        raise self._failure(0, "stopped")

    def _chosen(self, node: int | None) -> list[int]:
        return list(self.nodes) if node is None else [node]

    def _java(self) -> list[str]:
        tuning = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"] if self._quick else []
        level = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
        return ["java", "-Xmx1g", "-Djava.net.preferIPv4Stack=true", *tuning, level, "-cp", f"{self._jars}/*"]

    def _format(self) -> None:
        if self._secure:
            store = ["-keystore", str(self.folder / "broker.p12"), "-storepass", _STORE_PASSWORD, "-alias", "broker"]
            _run("keytool", "-genkeypair", "-keyalg", "EC", "-dname", f"CN={HOST}", "-ext", f"san=ip:{HOST}", *store)
            _run("keytool", "-exportcert", "-rfc", "-file", str(self.ca_file), *store)
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        for node in self.nodes:
            file = self.folder / f"{node}.properties"
            file.write_text("".join(f"{key}={value}\n" for key, value in self._properties(node).items()))
            _run(*self._java(), "kafka.tools.StorageTool", "format", f"--cluster-id={cluster_id}", f"--config={file}")

    def _properties(self, node: int) -> dict[str, object]:
        replicas = min(3, len(self.nodes))
        in_sync = replicas // 2 + 1
        listeners = f"PLAINTEXT://{HOST}:{self._plain[node]},CONTROLLER://{HOST}:{self._controller[node]}"
        properties: dict[str, object] = {
            "process.roles": "broker,controller",
            "node.id": node,
            "log.dirs": self.folder / f"data-{node}",
            "listeners": listeners,
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": ",".join(f"{each}@{HOST}:{self._controller[each]}" for each in self.nodes),
            "auto.create.topics.enable": "false",
            "default.replication.factor": replicas,
            "min.insync.replicas": in_sync,
            "offsets.topic.replication.factor": replicas,
            "transaction.state.log.replication.factor": replicas,
            "transaction.state.log.min.isr": in_sync,
        }
        if self._secure:
            scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
            properties |= {
                "listeners": f"{listeners},SASL_SSL://{HOST}:{self._tls[node]}",
                "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
                "ssl.keystore.type": "PKCS12",
                "ssl.keystore.location": self.folder / "broker.p12",
                "ssl.keystore.password": _STORE_PASSWORD,
                "sasl.enabled.mechanisms": "SCRAM-SHA-512",
                "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": scram,
                "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
                "super.users": "User:ANONYMOUS",
            }
        return {**properties, **(QUICK_SETTINGS if self._quick else {}), **self._settings}

    def _await_serving(self, node: int) -> None:
        address = f"{HOST}:{self._plain[node]}"
        client = AdminClient({"bootstrap.servers": address, "log_level": 0, "reconnect.backoff.max.ms": 200})
        deadline = time.monotonic() + START_SECONDS
        while self._processes[node].poll() is None:
            if time.monotonic() > deadline:
                raise self._failure(node, f"did not start within {START_SECONDS} s")
            with suppress(KafkaException):
                if node in client.list_topics(timeout=1).brokers:
                    return
            time.sleep(0.1)
        raise self._failure(node, "stopped while starting")

    def _failure(self, node: int, what: str) -> LaunchError:
        log = (self.folder / f"{node}.log").read_text()
        return LaunchError(f"Kafka on {HOST}:{self._plain[node]} {what}. Its log ends:\n{log[-3000:]}")


def _run(*command: str) -> None:
    if shutil.which(command[0]) is None:
        raise LaunchError(f"{command[0]} is not on PATH: a local Kafka needs Java 17 or later and Maven")
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise LaunchError(f"{command[0]} failed:\n{(done.stdout + done.stderr)[-3000:]}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Run Apache Kafka on loopback until Ctrl-C. Its data is then removed.")
    parser.add_argument("--port", type=int, default=9092, help="the client port (default: 9092)")
    parser.add_argument("--quick", action="store_true", help="short timeouts, as the tests need")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        socket.create_server((HOST, arguments.port)).close()
        with suppress(KeyboardInterrupt), LocalKafka(port=arguments.port, quick=arguments.quick) as kafka:
            print(f"Apache Kafka {VERSION} is ready on {kafka.brokers}. Ctrl-C stops it.", flush=True)
            kafka.wait()
    except (LaunchError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
