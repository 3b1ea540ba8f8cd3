"""The short chaos runs, and proof that their verifier can fail."""

import sys
from dataclasses import replace
from pathlib import Path

import orjson
import pytest

from tests.chaos.faults import WEIGHTS, WINDOW, Chaos
from tests.chaos.verify import Violation, verify


def tampered(evidence):
    """Yield copies of sound evidence with one thing wrong, each with what the verifier must say of it."""
    outputs, dead = evidence.outputs, evidence.dead_letters
    records = [orjson.loads(value) for value in outputs]
    split = next(at for at, record in enumerate(records) if record["part"] == 2)

    def parts_of(record):
        return [value for value, other in zip(outputs, records, strict=True) if other["id"] == record["id"]]

    for lost in (parts_of(records[split]), parts_of(records[-1])):
        yield replace(evidence, outputs=[value for value in outputs if value not in lost]), "lost"
    yield replace(evidence, outputs=outputs + parts_of(records[split])), "repeated window"
    yield replace(evidence, outputs=outputs[:split] + outputs[split + 1 :]), "partial"
    records[split]["itemsets"][0]["count"] += 1
    changed = [*outputs[:split], orjson.dumps(records[split]), *outputs[split + 1 :]]
    yield replace(evidence, outputs=changed), "another itemsets"
    yield replace(evidence, dead_letters=dead[1:]), "lost dead letters"
    yield replace(evidence, dead_letters=dead + dead[:1]), "repeated dead letters"


@pytest.mark.parametrize(
    ("scope", "protocol", "faults"),
    [
        ("partition", "classic", [*WEIGHTS]),
        ("topic", "consumer", ["kill_merger", "freeze", "crash_broker", "add", "kill_merger", "remove"]),
    ],
)
def test_every_window_comes_once_through_every_kind_of_fault(own_kafka, fleet, scope, protocol, faults):
    evidence = Chaos(own_kafka, fleet, 1, scope, protocol).run(faults)
    totals = verify(evidence, scope, WINDOW)
    assert totals["parts"] > totals["windows"] > 20 and totals["dead letters"] > 20
    for wrong, complaint in tampered(evidence):
        with pytest.raises(Violation, match=complaint):
            verify(wrong, scope, WINDOW)


def test_three_brokers_lose_one(start_kafka, fleet):
    kafka = start_kafka(nodes=3)
    evidence = Chaos(kafka, fleet, 2).run(["lose_broker", "kill"])
    kafka.stop(kill=True)
    assert verify(evidence, "partition", WINDOW)["windows"] > 20


@pytest.mark.parametrize(("forgotten", "complaint"), [("checkpoints", "lost or"), ("offsets", "repeated")])
def test_the_verifier_fails_when_recovery_is_broken(own_kafka, fleet, monkeypatch, forgotten, complaint):
    monkeypatch.chdir(Path(__file__).parents[1])
    program = [sys.executable, "-m", "tests.chaos.sabotage", forgotten]
    evidence = Chaos(own_kafka, fleet, 3, program=program).run(["remove", "remove"])
    with pytest.raises(Violation, match=complaint):
        verify(evidence, "partition", WINDOW)
