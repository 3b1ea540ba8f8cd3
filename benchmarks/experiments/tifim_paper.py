"""The TIFIM paper's figures 3 to 6: time and memory against coverage and stream size, with precision and recall."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import fim

from benchmarks.cases import Rows
from benchmarks.experiments.report import Panel, figure, rounded, table
from benchmarks.experiments.runs import pane_of, pipeline_feed
from benchmarks.race import timed
from benchmarks.rivals.two_matrices import TwoMatrices
from panewise.baskets import Baskets
from panewise.miners.query import Query
from panewise.miners.tifim_bushes import Bushes
from panewise.producers.generate import generate
from panewise.worker.encode import Result
from panewise.worker.pipeline import Pipeline
from panewise.worker.settings import Settings
from tests.reference import brute_force

TRANSACTIONS, ITEMS, LENGTH = 9999, 999, 4
COVERAGES = 10, 8, 6, 4, 2
SIZES = 1500, 3000, 4500, 6000, 7500, 9000
TIFIM, MATRICES, PYFIM, COFI2 = "TIFIM", "Two matrices", "PyFIM", "Panewise's COFI2"
_REPEATS = 9

Counts = dict[frozenset[int], int]


class Point(NamedTuple):
    """Every miner on one stream at one coverage."""

    itemsets: int
    milliseconds: dict[str, float]
    megabytes: dict[str, float]
    kept: int
    precision: float
    recall: float


def _product(miner: str, baskets: Baskets, coverage: int, kind: str = "all") -> Result:
    pipeline = Pipeline(Settings(None, miner=miner, query=Query(min_count=coverage, kind=kind)), "bench", 0)
    pipeline_feed(pipeline, baskets)
    pipeline.slide()
    return pipeline.result(0)


def _counts(result: Result) -> Counts:
    items = [int(result.names[item]) for item in result.itemsets.items.tolist()]
    spans = zip(pairwise(result.itemsets.starts.tolist()), result.itemsets.counts.tolist(), strict=True)
    return {frozenset(items[start:end]): count for (start, end), count in spans}


def _fastest(work: Callable[[], object]) -> float:
    return 1000 * min(timed(work)[0] for _ in range(_REPEATS))


def _measure(rows: Rows, coverage: int) -> Point:
    pane, baskets = pane_of(rows), Baskets.of([list(map(str, row)) for row in rows])
    matrices, bushes = TwoMatrices(ITEMS + 1, 1, len(rows)), Bushes()
    bushes.add(pane)

    def by_matrices() -> object:
        matrices.slide(*pane)
        return matrices.mine(coverage)

    milliseconds = {
        TIFIM: _fastest(partial(_product, "tifim", baskets, coverage)),
        MATRICES: _fastest(by_matrices),
        PYFIM: min(_fastest(partial(each, rows, supp=-coverage, report="a")) for each in (fim.fpgrowth, fim.eclat)),
        COFI2: _fastest(partial(_product, "cofi2", baskets, coverage)),
    }
    actual, traced = brute_force(rows, coverage), _counts(_product("tifim", baskets, coverage))
    if matrices.found.itemsets() != actual:
        raise SystemExit(f"the two-matrix miner is wrong on {len(rows)} transactions at coverage {coverage}")
    right = len(actual.items() & traced.items())
    megabytes = {TIFIM: bushes.bytes / 1e6, MATRICES: matrices.bytes / 1e6}
    kept = _product("tifim", baskets, coverage, "closed").size
    return Point(len(actual), milliseconds, megabytes, kept, right / len(traced), right / len(actual))


def _table(title: str, note: str, label: str, points: dict[int, Point]) -> str:
    rows = (
        (
            x,
            point.itemsets,
            point.kept,
            *map(rounded, point.milliseconds.values()),
            f"{point.milliseconds[PYFIM] / point.milliseconds[TIFIM]:.2f}x",
            *map(rounded, point.megabytes.values()),
            f"{point.precision:g}",
            f"{point.recall:g}",
        )
        for x, point in points.items()
    )
    times = (f"{name}, ms" for name in (TIFIM, MATRICES, PYFIM, COFI2))
    memory = "Bushes, MB", "Matrices, MB"
    columns = label, "Itemsets", "Kept", *times, "PyFIM / TIFIM (target: 1x)", *memory, "Precision", "Recall"
    return table(title, note, columns, rows)


def _panels(label: str, points: dict[int, Point]) -> Iterator[Panel]:
    for title, unit in ("Time", "milliseconds"), ("Memory", "megabytes"):
        values = {x: getattr(point, unit) for x, point in points.items()}
        names = next(iter(values.values()))
        yield Panel(title, label, unit, {name: [(x, each[name]) for x, each in values.items()] for name in names})


def sections(folder: Path) -> Iterator[str]:
    """Yield the tables, and a figure that is saved in `folder`."""
    batches = generate(TRANSACTIONS, items=ITEMS, length=LENGTH, seed=1)
    rows = [list(dict.fromkeys(map(int, row))) for batch in batches for row in batch.rows()]
    by_coverage = {coverage: _measure(rows, coverage) for coverage in COVERAGES}
    by_size = {size: _measure(rows[:size], COVERAGES[-1]) for size in SIZES}
    note = (
        f"{len(rows):,} generated transactions over {ITEMS} items, {sum(map(len, rows)) / len(rows):.1f} a "
        f"transaction, as one window. Times are the fastest of {_REPEATS}; PyFIM's is the faster of `fpgrowth` and "
        '`eclat`. "Kept" is the bushes that survive pruning. Memory is what stores the window. Precision and recall '
        "are TIFIM's against brute force, and an itemset is right only if its count is."
    )
    yield _table("TIFIM against coverage", note, "Coverage", by_coverage)
    note = f"The start of the same stream, at coverage {COVERAGES[-1]}."
    yield _table("TIFIM against stream size", note, "Transactions", by_size)
    panels = [*_panels("coverage", by_coverage), *_panels("transactions", by_size)]
    yield figure(
        folder / "algorithms-tifim.png", "Time and memory against coverage and stream size", [panels], logarithmic=False
    )
