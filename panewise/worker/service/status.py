"""Gauges, and the log lines that answer "why is nothing coming out?"."""

import logging
import time
from weakref import WeakKeyDictionary

from panewise.worker.metrics import Metrics
from panewise.worker.service.lanes import Lanes
from panewise.worker.service.survey import Survey
from panewise.worker.service.window import Window

GAUGE_SECONDS = 0.5
FILLING_SECONDS = 10.0
"""How often a window that is still filling may say so."""

log = logging.getLogger(__name__)


class Status:
    """Reports on a worker's lanes."""

    def __init__(self, lanes: Lanes, metrics: Metrics) -> None:
        self._lanes, self._metrics = lanes, metrics
        self._reported = time.monotonic()
        self._said: WeakKeyDictionary[Window, tuple[tuple[int, str], float]] = WeakKeyDictionary()
        """What each window last said that it had, and when it may speak again."""

    def report(self, survey: Survey, final: bool = False) -> None:
        """Bring the gauges up to date, if it is time to."""
        now = time.monotonic()
        if now - self._reported < GAUGE_SECONDS and not final:
            return
        self._reported = now
        for partition, lane in self._lanes.owned.items():
            if standing := survey.standings.get(partition):
                own = lane.stage and lane.stage.committed.get(partition)
                lag = standing.end - own.position.offset if own else standing.lag
                self._metrics.lag.labels(*partition).set(max(0, lag))
            if isinstance(window := lane.stage, Window):
                self._metrics.tree_nodes.labels(*partition).set(window.nodes)
                self._metrics.window_transactions.labels(*partition).set(window.transactions)
                if self._lanes.is_at_end(partition):
                    self._explain(window, now, final)

    def _explain(self, window: Window, now: float, final: bool) -> None:
        held, needed = window.progress()
        left_out = self._left_out()
        said, quiet_until = self._said.get(window, (None, now))
        if held < needed and (held, left_out) != said and (final or now >= quiet_until) and not window.busy:
            # The first events of an empty partition are worth a line at once.
            self._said[window] = (held, left_out), now + FILLING_SECONDS * bool(held or left_out)
            log.info(
                "%s: window still filling: %d of %d transactions%s",
                window.partition,
                held,
                needed,
                left_out,
                extra=window.partition.fields,
            )

    def _left_out(self) -> str:
        filtered = self._metrics.registry.get_sample_value("panewise_filtered_events_total")
        return f" (--where has left out {filtered:.0f} events)" if filtered else ""
