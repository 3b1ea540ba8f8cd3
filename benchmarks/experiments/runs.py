"""One system on one stream, window by window, within a time limit. Times are CPU seconds."""

from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import accumulate, chain
from threading import Event, Thread
from time import process_time
from typing import NamedTuple

import numpy as np

from benchmarks.cases import Case, Rows, rows_of
from benchmarks.experiments.report import rounded
from benchmarks.race import NO_BOUND, panes_of, timed
from benchmarks.rivals.cofi import Cofi
from benchmarks.rivals.found import COUNT
from benchmarks.rivals.systems import SYSTEMS, System
from panewise.arrays import starts_of
from panewise.baskets import Baskets
from panewise.miners.miner import Pane
from panewise.miners.query import Query
from panewise.worker.pipeline import Pipeline
from panewise.worker.settings import Settings
from panewise.worker.warmup import warm_up

TUNED = "Panewise"
NAMES = (*SYSTEMS, TUNED)
REPEATS = 3
QUICK_SECONDS = 2
"""A run is repeated, and the fastest is kept, until it has been made `REPEATS` times or has taken this long in all."""


class Stream(NamedTuple):
    """The whole panes of a case, with item numbers for the rivals and with item names for the product."""

    case: Case
    items: int
    panes: list[Pane]
    baskets: list[Baskets]

    @property
    def query(self) -> Query:
        return Query(min_support=self.case.support, max_itemsets=NO_BOUND)

    @property
    def min_count(self) -> int:
        return self.query.threshold(self.case.size)


class Run(NamedTuple):
    """What a run had done when it ended. `stopped` says why, if that was before the stream's end."""

    seconds: list[float]
    """From the start to the end of each window."""
    answers: list[tuple[int, int]]
    """For each window, the number of itemsets and the sum of their counts."""
    stopped: str

    @property
    def total(self) -> float:
        return float("inf") if self.stopped else self.seconds[-1]

    def __str__(self) -> str:
        return self.stopped or rounded(self.total)


def pane_of(rows: Rows) -> Pane:
    """Return some transactions as arrays."""
    return Pane(np.fromiter(chain.from_iterable(rows), np.int32), starts_of(np.fromiter(map(len, rows), np.int64)))


def pipeline_feed(pipeline: Pipeline, baskets: Baskets) -> None:
    """Queue transactions that have no origin."""
    pipeline.feed(baskets, np.zeros((baskets.size, 3), np.int64))


@lru_cache(1)
def _cut(data: str, pane_size: int) -> tuple[int, list[Pane], list[Baskets]]:
    rows, baskets = rows_of(data), list(panes_of(Case("", data, pane_size, 1, "")))
    panes = [pane_of(rows[index * pane_size :][:pane_size]) for index in range(len(baskets))]
    return max(int(pane.items.max()) for pane in panes) + 1, panes, baskets


class Runner:
    """Runs cases, each once, on at most `most_windows` windows and for at most `limit` seconds a system."""

    def __init__(self, limit: float, most_windows: int) -> None:
        self.limit, self.most_windows = limit, most_windows
        self._runs: dict[Case, dict[str, Run]] = {}

    def stream(self, case: Case) -> Stream:
        """Return the panes that are run."""
        items, panes, baskets = _cut(case.data, case.pane_size)
        end = case.panes - 1 + self.most_windows
        return Stream(case, items, panes[:end], baskets[:end])

    def runs(self, case: Case) -> dict[str, Run]:
        """Return every system's run, having checked that they agree on every window that they reached."""
        if case not in self._runs:
            runs = self._runs[case] = {name: self._fastest(name, self.stream(case)) for name in NAMES}
            furthest = max((run.answers for run in runs.values()), key=len)
            for name, run in runs.items():
                if run.answers != furthest[: len(run.answers)]:
                    raise SystemExit(f"{case.label}: {name} has another answer")
        return self._runs[case]

    def warm_up(self, case: Case) -> None:
        """Compile or load every system's kernels."""
        warm_up(Settings())
        for name in NAMES:
            list(self._windows(name, self.stream(case), limit=3600))

    def _fastest(self, name: str, stream: Stream) -> Run:
        runs = [self._run(name, stream)]
        while len(runs) < REPEATS and sum(run.total for run in runs) < QUICK_SECONDS:
            runs.append(self._run(name, stream))
        return min(runs, key=lambda run: run.total)

    def _run(self, name: str, stream: Stream) -> Run:
        seconds, answers, stopped = [], [], ""
        try:
            for spent, answer in self._windows(name, stream, self.limit):
                seconds.append(spent)
                answers.append(answer)
                if sum(seconds) > self.limit:
                    raise TimeoutError
        except TimeoutError:
            stopped = f"over {self.limit:g} s"
        except MemoryError:
            stopped = "out of room"
        return Run(list(accumulate(seconds)), answers, stopped)

    def _windows(self, name: str, stream: Stream, limit: float) -> Iterator[tuple[float, tuple[int, int]]]:
        """Yield each window's time and answer. The first one's time includes filling the window."""
        spent = 0.0
        slides = _tuned_slides(stream) if name == TUNED else _rival_slides(name, stream, limit)
        for index, (seconds, counts) in enumerate(slides, 1):
            spent += seconds
            if index >= stream.case.panes:
                yield spent, (len(counts), int(counts.sum(dtype=np.int64)))
                spent = 0.0


Slides = Iterator[tuple[float, np.ndarray]]
"""For each pane: the time to slide and mine, and the counts. Only a full window is mined."""
_NOT_MINED = 0.0, np.zeros(0)


def _tuned_slides(stream: Stream) -> Slides:
    pipeline = Pipeline(Settings(stream.case.pane_size, stream.case.panes, query=stream.query), "bench", 0)
    for baskets in stream.baskets:
        pipeline_feed(pipeline, baskets)
        sliding, _ = timed(pipeline.slide)
        mining, counts = timed(lambda: pipeline.result(0).itemsets.counts) if pipeline.full else _NOT_MINED
        yield sliding + mining, counts


def _rival_slides(name: str, stream: Stream, limit: float) -> Slides:
    system = System(name, stream.items, stream.case.panes)

    def mine() -> np.ndarray:
        found = system.mine(stream.min_count)
        return found.rows[: found.size[0], COUNT]

    def watch(miner: Cofi, deadline: float) -> None:
        while not finished.wait(0.25):
            if process_time() > deadline:
                miner.interrupt()

    finished = Event()
    if isinstance(system.miner, Cofi):  # The others finish a window soon, or run out of room.
        Thread(target=watch, args=(system.miner, process_time() + limit)).start()
    try:
        for index, pane in enumerate(stream.panes, 1):
            sliding, _ = timed(partial(system.slide, *pane))
            mining, counts = timed(mine) if index >= stream.case.panes else _NOT_MINED
            yield sliding + mining, counts
    finally:
        finished.set()
