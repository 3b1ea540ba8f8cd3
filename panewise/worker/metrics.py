"""Every Prometheus metric of a worker. The table in docs/operations.md is made from these definitions."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

STAGES = ("decode", "slide", "mine", "encode", "commit", "rebuild")
_STAGE_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics:
    """One worker's metrics, in a registry of their own so that several workers can share a process."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)

        self.events = self._counter("events", "Input records read, without those re-read to rebuild a window")
        self.filtered = self._counter("filtered_events", "Events that `--where` left out")
        self.bad_records = self._counter("bad_records", "Records sent to the dead-letter topic")
        self.windows = self._counter("windows", "Results published")
        self.itemsets = self._counter("itemsets", "Itemsets in published results")
        self.limited = self._counter("limited_windows", "Results cut to fit `--max-itemsets`")
        self.gaps = self._counter("gaps", "Times that records which a window needed were gone from the topic")
        self.rebuilds = self._counter("rebuilds", "Windows rebuilt from a checkpoint")
        self.commits = self._counter("commits", "Kafka transactions committed")
        self.aborts = self._counter("aborts", "Kafka transactions aborted, or of unknown outcome")

        self.lag = self._partition_gauge("lag_records", "Offsets between the committed position and the end")
        self.tree_nodes = self._partition_gauge("tree_nodes", "Nodes in the window's tree")
        self.window_transactions = self._partition_gauge("window_transactions", "Transactions in the window")

        seconds = Histogram(
            "panewise_stage_seconds",
            f"Time for one step of a stage: {', '.join(STAGES)}",
            ["stage"],
            registry=self.registry,
            buckets=_STAGE_BUCKETS,
        )
        self.stage = {stage: seconds.labels(stage) for stage in STAGES}

    def forget(self, topic: str, partition: int) -> None:
        """Drop the series of a partition that has moved to another worker."""
        for gauge in (self.lag, self.tree_nodes, self.window_transactions):
            gauge.remove(topic, str(partition))

    def _counter(self, name: str, meaning: str) -> Counter:
        return Counter(f"panewise_{name}", meaning, registry=self.registry)

    def _partition_gauge(self, name: str, meaning: str) -> Gauge:
        return Gauge(f"panewise_{name}", meaning, ["topic", "partition"], registry=self.registry)
