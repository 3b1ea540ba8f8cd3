"""One case, slide by slide, for Panewise and for the fastest peer. Times are CPU seconds of one thread."""

import gc
import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from statistics import mean
from time import process_time
from typing import Any, NamedTuple, TypeVar

import numpy as np
import orjson

from benchmarks.cases import Case, Rows, rows_of
from benchmarks.peers import Counts, Peer, peers
from panewise.arrays import Bytes
from panewise.baskets import Baskets
from panewise.miners.query import Query
from panewise.worker.pipeline import Pipeline
from panewise.worker.settings import Settings

MOST_SLIDES = 1000
NO_BOUND = 100_000_000
_ROUNDS = 5
_SLOW_PASS_SECONDS = 6
_PEER_SECONDS = 3
_COMPARED_ITEMSETS = 200_000
_HOPELESS = 4
_FORK = multiprocessing.get_context("fork")

Value = TypeVar("Value")


class Race(NamedTuple):
    """Seconds for each slide. The first window, which is built and not slid, is apart."""

    first: float
    ours: list[float]
    theirs: list[float]
    peer: str
    itemsets: list[int]

    @property
    def ratio(self) -> float:
        return mean(self.theirs) / mean(self.ours)


def timed(work: Callable[[], Value]) -> tuple[float, Value]:
    start = process_time()
    value = work()
    return process_time() - start, value


def panes_of(case: Case) -> Iterator[Baskets]:
    rows = rows_of(case.data)
    for start in range(
        0, min(len(rows) - case.pane_size + 1, case.size + MOST_SLIDES * case.pane_size), case.pane_size
    ):
        yield Baskets.of([list(map(str, row)) for row in rows[start : start + case.pane_size]])


def slides(case: Case, query: Query, panes: list[Baskets]) -> Iterator[tuple[float, int, list[Bytes]]]:
    """Yield each window's time from its decoded pane to its records, its number of itemsets, and the records."""
    pipeline = Pipeline(Settings(case.pane_size, case.panes, query=query), "bench", 0)
    for pane in panes:
        pipeline.feed(pane, np.zeros((pane.size, 3), np.int64))
        start = process_time()
        pipeline.slide()
        if pipeline.full:
            result = pipeline.result(0)
            records = result.parts()
            yield process_time() - start, result.size, records


def race(case: Case, query: Query) -> Race:
    """Run one case in a process of its own: once rusket has started its threads, it hangs in a forked trial."""
    with ProcessPoolExecutor(1, _FORK) as process:
        return process.submit(_race, case, query).result()


def _race(case: Case, query: Query) -> Race:
    """Time the two sides in turn, some rounds over, and keep each side's middle round.

    Panewise makes every slide. The peer mines every window or, where that is slow, evenly spread ones. Answers are
    compared on those windows, up to a bound on the work of comparing.
    """
    rows, panes, min_count = rows_of(case.data), list(panes_of(case)), query.threshold(case.size)
    gc.collect()
    gc.disable()
    windows = len(panes) - case.panes + 1
    name, peer, seconds = _fastest(peers(query), _window(rows, case, windows // 2), min_count)
    rounds = _ROUNDS if seconds * windows < _SLOW_PASS_SECONDS else 1
    samples = windows if rounds > 1 else max(3, int(_PEER_SECONDS / seconds))
    sampled = set(np.linspace(1, windows - 1, samples).round().astype(int).tolist())
    mines = {window: partial(peer.mine, _window(rows, case, window), min_count) for window in sorted(sampled)}
    itemsets, compared = [], 0
    for window, (_, size, records) in enumerate(slides(case, query, panes)):
        itemsets.append(size)
        if window in mines and compared < _COMPARED_ITEMSETS:
            answer = peer.read(mines[window]())
            compared += len(answer)
            _compare(_read(records), answer, f"{case.label}: window {window} differs from {name}'s")
    ours, theirs = [], []
    for _ in range(rounds):
        ours.append([seconds for seconds, _, _ in slides(case, query, panes)])
        theirs.append([timed(mine)[0] for mine in mines.values()])
    gc.enable()
    first, *slid = sorted(ours, key=sum)[rounds // 2]
    return Race(first, slid, sorted(theirs, key=sum)[rounds // 2], name, itemsets)


def _window(rows: Rows, case: Case, window: int) -> Rows:
    return rows[window * case.pane_size :][: case.size]


def _fastest(candidates: dict[str, Peer], window: Rows, min_count: int) -> tuple[str, Peer, float]:
    """Try each peer on one window, in a child that is stopped if it is far behind the best so far."""
    best: dict[str, float] = {}
    for name, peer in candidates.items():
        seconds = _FORK.Value("d", float("inf"), lock=False)
        child = _FORK.Process(target=_trial, args=(peer, window, min_count, seconds))
        child.start()
        child.join(0.3 + _HOPELESS * min(best.values(), default=60))
        child.kill()
        child.join()
        best[name] = seconds.value
    name = min(best, key=best.__getitem__)
    return name, candidates[name], best[name]


def _trial(peer: Peer, window: Rows, min_count: int, seconds: Any) -> None:
    for _ in range(3):
        seconds.value = min(seconds.value, timed(partial(peer.mine, window, min_count))[0])


def _read(records: list[Bytes]) -> Counts:
    counts: Counts = {}
    for record in (orjson.loads(text.data) for text in records):
        if "rules" in record:
            for rule in record["rules"]:
                counts[int(*rule["consequent"]), *sorted(map(int, rule["antecedent"]))] = rule["count"]
        else:
            counts.update((tuple(sorted(map(int, each["items"]))), each["count"]) for each in record["itemsets"])
    return counts


def _compare(ours: Counts, theirs: Counts, message: str) -> None:
    if ours != theirs:
        raise SystemExit(f"{message}: {len(ours)} against {len(theirs)}, as {[*ours.items() ^ theirs.items()][:3]}")
