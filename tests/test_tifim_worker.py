"""TIFIM in the worker, on real Kafka."""

import random
from operator import itemgetter

from tests.support.topics import create_topic, events, produce, read_results, unique, wait_for_no_lag
from tests.test_miners import drifting_rows

WINDOW = {"pane_size": 50, "window_panes": 4, "min_count": 3, "rules": True}


def test_results_equal_those_of_cofi2_in_window_order_across_a_restart(brokers, fleet):
    topic, values = create_topic(brokers, 2), events(drifting_rows(random.Random(4), 2400))
    outputs = {miner: unique(miner) for miner in ("tifim", "cofi2")}

    def start(miner):
        output = outputs[miner]
        return fleet.start(brokers=brokers, input=topic, output=output, group=output, miner=miner, **WINDOW)

    produce(brokers, topic, values[:1030], (0, 1))  # Both partitions stop in mid-pane.
    first = start("tifim")
    wait_for_no_lag(brokers, outputs["tifim"], topic, timeout=180)
    assert first.stop() == 0
    assert len(read_results(brokers, outputs["tifim"])) == 2 * 7

    produce(brokers, topic, values[1030:], (0, 1))
    for miner in outputs:
        start(miner)
    results = {}
    for miner, output in outputs.items():
        wait_for_no_lag(brokers, output, topic, timeout=180)
        results[miner] = sorted(read_results(brokers, output), key=itemgetter("partition"))
    assert [result["window"] for result in results["tifim"]] == [*range(21)] * 2
    assert all(result["itemsets"] and result["rules"] for result in results["tifim"])
    assert results["tifim"] == results["cofi2"]


def test_a_window_past_the_bound_ends_the_worker_and_cofi2_carries_on(brokers, fleet):
    topic, output = create_topic(brokers), unique("out")
    produce(brokers, topic, events([[1, 2], [1, 2], [1], list(range(10_000))]))
    options = {"brokers": brokers, "input": topic, "output": output, "group": output, "exit_when_idle": 1}
    options |= {"pane_size": 1, "window_panes": 2, "min_count": 2}

    refused = fleet.start(miner="tifim", **options)
    assert refused.wait(180) == 2
    assert "use --miner cofi2" in refused.log and "Traceback" not in refused.log

    assert fleet.start(miner="cofi2", **options).wait(180) == 0
    assert [len(result["itemsets"]) for result in read_results(brokers, output)] == [3, 1, 1]
