"""TLS, SASL/SCRAM and ACLs on a real broker. The ACLs are read from the operations page, so the page is tested."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from confluent_kafka import KafkaException, admin

from tests.support.topics import (
    TIMEOUT,
    client_settings,
    create_topic,
    events,
    produce,
    read_results,
    unique,
    wait_until,
)
from tests.support.workers import PANEWISE, flags

PASSWORD = "s3cret pass=word"
ACLS = re.findall(
    r"^\| (\w+) \| `(\S+)` \| (literal|prefixed) \| (.+) \|$",
    (Path(__file__).parents[1] / "docs/operations.md").read_text(),
    re.MULTILINE,
)


def constant(name):
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).upper()


@pytest.fixture(scope="module")
def kafka(start_kafka):
    return start_kafka(secure=True)


def login(kafka, user):
    return {
        "security.protocol": "SASL_SSL",
        "ssl.ca.location": str(kafka.ca_file),
        "sasl.mechanism": "SCRAM-SHA-512",
        "sasl.username": user,
    }


def tenant(kafka, without=None, **overrides):
    """Make a user with the documented ACLs but for one, and a filled input. Return the options of its worker."""
    user = unique("user")
    names = {"INPUT": create_topic(kafka.brokers), "OUTPUT": f"{user}-out", "GROUP": f"{user}-group"}
    produce(kafka.brokers, names["INPUT"], events([["tea", "milk"]] * 4))
    client = admin.AdminClient(client_settings(kafka.brokers))
    bindings = [
        admin.AclBinding(
            admin.ResourceType[constant(resource)],
            re.sub("[A-Z]+", lambda word: names[word[0]], name),
            admin.ResourcePatternType[constant(pattern)],
            f"User:{user}",
            "*",
            admin.AclOperation[constant(operation)],
            admin.AclPermissionType.ALLOW,
        )
        for resource, name, pattern, operations in ACLS
        for operation in operations.split(", ")
        if (name, operation) != without
    ]
    scram = admin.ScramCredentialInfo(admin.ScramMechanism.SCRAM_SHA_512, 4096)
    credential = admin.UserScramCredentialUpsertion(user, scram, PASSWORD.encode())
    for future in client.create_acls(bindings).values():
        future.result(TIMEOUT)
    client.alter_user_scram_credentials([credential])[user].result(TIMEOUT)
    probe = admin.AdminClient(client_settings(kafka.secure_brokers) | login(kafka, user) | {"sasl.password": PASSWORD})

    def admitted():
        try:
            return probe.list_topics(timeout=1)
        except KafkaException:
            return None

    wait_until(admitted, "the broker to know the user")
    return {
        "brokers": kafka.secure_brokers,
        **{option.lower(): name for option, name in names.items()},
        "X": [f"{key}={value}" for key, value in (login(kafka, user) | overrides).items() if value],
        "pane_size": 2,
        "window_panes": 2,
    }


def test_the_documented_acls_suffice_with_the_password_in_a_variable(kafka, fleet):
    options = tenant(kafka, debug="security,broker,conf")
    env = {"PANEWISE_X_SASL_PASSWORD": PASSWORD}
    worker = fleet.start(**options, env=env, exit_when_idle=0.5, log_level="debug")
    assert worker.wait() == 0
    assert [len(result["itemsets"]) for result in read_results(kafka.brokers, options["output"])] == [3]
    assert "SCRAM" in worker.log and "s3cret" not in worker.log


def test_they_suffice_for_topic_scope_and_changes_with_the_password_in_a_file(kafka, fleet, tmp_path):
    options = tenant(kafka)
    (tmp_path / "password").write_text(PASSWORD + "\n")
    more = {"scope": "topic", "changes_topic": options["output"] + ".changes", "exit_when_idle": 0.5}
    worker = fleet.start(**options, **more, kafka_file=f"sasl.password={tmp_path / 'password'}")
    assert worker.wait() == 0
    assert [len(result["itemsets"]) for result in read_results(kafka.brokers, options["output"])] == [3]
    assert "s3cret" not in worker.log


@pytest.mark.parametrize(
    "without", [("INPUT", "Read"), ("OUTPUT", "Write"), ("GROUP", "Read"), ("GROUP-panewise-", "Write")], ids="-".join
)
def test_a_missing_acl_ends_the_worker_with_the_remedy(kafka, fleet, without):
    options = tenant(kafka, without)
    worker = fleet.start(**options, env={"PANEWISE_X_SASL_PASSWORD": PASSWORD})
    assert worker.wait() == 1
    assert "ACLs" in worker.log.splitlines()[-1] and "Traceback" not in worker.log and "s3cret" not in worker.log
    assert read_results(kafka.brokers, options["output"]) == []


@pytest.mark.parametrize(
    ("password", "overrides", "cause"),
    [
        ("wrong s3cret", {}, "sasl.password"),
        (PASSWORD, {"ssl.ca.location": None}, "certificate"),
    ],
    ids=["wrong password", "unknown certificate"],
)
def test_a_refused_connection_gets_one_line_without_the_secret(kafka, fleet, password, overrides, cause):
    worker = fleet.start(**tenant(kafka, **overrides), env={"PANEWISE_X_SASL_PASSWORD": password})
    assert worker.wait() == 1
    (line,) = worker.log.splitlines()
    assert cause in line and "s3cret" not in line


def test_help_shows_no_secret():
    command = [*PANEWISE, "worker", *flags({"X": f"ssl.key.password={PASSWORD}", "help": True})]
    env = os.environ | {"PANEWISE_X_SASL_PASSWORD": PASSWORD, "PANEWISE_KAFKA": f"sasl.password={PASSWORD}"}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert "--kafka-file" in done.stdout and "s3cret" not in done.stdout + done.stderr
