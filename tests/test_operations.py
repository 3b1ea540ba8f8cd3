"""What an operator sees of a live worker: probes, metrics, and logs that say why nothing comes out."""

import json
import re
from pathlib import Path

import pytest

from deploy.kafka import HOST, free_ports
from panewise.worker.metrics import STAGES
from tests.support.http import get, scrape
from tests.support.topics import create_topic, events, produce, read_results, unique, wait_for_no_lag, wait_until

DEPLOY = Path(__file__).parents[1] / "deploy"


@pytest.fixture
def place(brokers):
    return {"brokers": brokers, "input": create_topic(brokers), "output": unique("out"), "group": unique("group")}


def test_metrics_count_what_happened_and_hold_every_name_that_deploy_uses(brokers, place, fleet):
    (port,) = free_ports(1)
    options = {**place, "pane_size": 2, "window_panes": 2, "min_count": 2, "max_itemsets": 3, "where": "shop=a"}

    def send(*rows):
        produce(brokers, place["input"], [json.dumps({"shop": "a", "items": list(row)}).encode() for row in rows])

    send("ab", "ab", "c", "d")
    first = fleet.start(**options)
    wait_for_no_lag(brokers, place["group"], place["input"])
    assert first.stop() == 0

    fleet.start(**options, http=f"{HOST}:{port}")
    produce(brokers, place["input"], [b"not json", b'{"shop": "b", "items": []}'])
    send("cxy", "cxy", "z", "z")
    wait_until(lambda: get(port, "/readyz")[0] == 200, "readiness")
    assert get(port, "/healthz")[0] == 200
    published = wait_until(lambda: (found := read_results(brokers, place["output"])[1:])[1:] and found, "two results")
    expected = {
        "events_total": 6,
        "filtered_events_total": 1,
        "bad_records_total": 1,
        "windows_total": 2,
        "itemsets_total": sum(len(result["itemsets"]) for result in published),
        "limited_windows_total": 2,
        "gaps_total": 0,
        "rebuilds_total": 1,
        "lag_records": 0,
        "window_transactions": 4,
    }

    def current():
        return {name: scrape(port).get(f"panewise_{name}") for name in expected}

    try:
        wait_until(lambda: current() == expected, "the gauges to settle", 15)
    finally:
        assert current() == expected
    samples = scrape(port)
    assert samples["panewise_tree_nodes"] > 0 and samples["panewise_commits_total"] > 0
    assert [stage for stage in STAGES if not samples[f"panewise_stage_seconds_count/{stage}"]] == []
    queries = (DEPLOY / "grafana/dashboard.json").read_text() + (DEPLOY / "prometheus/alerts.yml").read_text()
    used = set(re.findall(r"\b(?:panewise|process)_\w+", queries))
    assert len(used) > 10 and used <= samples.keys()


def test_a_worker_that_cannot_join_is_healthy_but_not_ready(start_kafka, fleet):
    kafka = start_kafka(settings={"group.initial.rebalance.delay.ms": "60000"})
    (port,) = free_ports(1)
    topic = create_topic(kafka.brokers)
    worker = fleet.start(brokers=kafka.brokers, input=topic, output="out", group="group", http=f"{HOST}:{port}")
    worker.wait_for_log("joining group")
    assert [get(port, path)[0] for path in ("/healthz", "/readyz")] == [200, 503]
    kafka.stop(kill=True)
    worker.wait_for_log("no broker at")
    assert [get(port, path)[0] for path in ("/healthz", "/readyz")] == [200, 503]


def test_json_logs_say_why_nothing_comes_out(brokers, place, fleet):
    produce(brokers, place["input"], events([["tea"]] * 7) + [b'{"sku": 1, "basket\\u001b[2J": []}'] * 5000)
    worker = fleet.start(**place, log_format="json", exit_when_idle=0.5)
    assert worker.wait() == 0
    lines = [json.loads(line) for line in worker.log.splitlines()]
    assert len(lines) < 50 and all(line["message"].isprintable() for line in lines)
    assert any("7 of 10000 transactions" in line["message"] and line["partition"] == 0 for line in lines)
    bad = next(line for line in lines if "--items" in line["message"])
    assert "sku" in bad["message"] and "basket" in bad["message"]
    assert (bad["level"], bad["topic"], bad["offset"]) == ("warning", place["input"], 7)
