"""The data and settings that the slide and answer benchmarks run on."""

import gzip
import os
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from panewise.producers.generate import DRIFT_PERIOD, generate

Rows = list[list[int]]


class Case(NamedTuple):
    """A stream, how it is cut, and the support in percent."""

    group: str
    data: str
    pane_size: int
    panes: int
    percent: str

    @property
    def size(self) -> int:
        return self.pane_size * self.panes

    @property
    def support(self) -> Fraction:
        return Fraction(self.percent) / 100

    @property
    def label(self) -> str:
        return f"{self.data}, {self.pane_size} x {self.panes}, {self.percent}%"


def _fimi(name: str, columns: int | None = None) -> Rows:
    if "PANEWISE_DATA" not in os.environ:
        raise SystemExit("Set PANEWISE_DATA to the folder that holds fimi/*.dat.gz")
    with gzip.open(Path(os.environ["PANEWISE_DATA"], "fimi", f"{name}.dat.gz")) as lines:
        return [list(dict.fromkeys(map(int, line.split()[:columns]))) for line in lines]


def _generated(transactions: int, items: int = 1000, length: int = 10, drift: float = 0) -> Rows:
    batches = generate(transactions, items=items, length=length, drift=drift, seed=1)
    numbers: dict[str, int] = {}
    rows = chain.from_iterable(batch.rows() for batch in batches)
    return [[numbers.setdefault(name, len(numbers)) for name in dict.fromkeys(row)] for row in rows]


def _switching() -> Rows:
    rows = _fimi("T10I4D100K")
    return rows[:60_000] + [[item + 1000 for item in row] for row in rows[40_000:]]


def _zipf() -> Rows:
    """About a million distinct items in each million transactions, a few of them common."""
    draws = np.random.default_rng(1).zipf(1.15, (1_050_000, 10)) % 3_000_000
    return [list(dict.fromkeys(row)) for row in draws.tolist()]


MILLION = "T10I4 with slow drift"
_DATA: dict[str, Callable[[], Rows]] = {
    "connect": partial(_fimi, "connect"),
    "connect20": partial(_fimi, "connect", 20),
    "chess": partial(_fimi, "chess"),
    "kosarak prefix": partial(_fimi, "kosarak_first69999"),
    "T40I10D100K prefix": partial(_fimi, "T40I10D100K_first10000"),
    "retail": partial(_fimi, "retail"),
    "T10I4D100K": partial(_fimi, "T10I4D100K"),
    MILLION: partial(_generated, 2_000_000, drift=0.001),
    "T10I4, all items replaced in a window": partial(_generated, 120_000, drift=DRIFT_PERIOD / 50_000),
    "T10I4D100K, all items replaced at once": _switching,
    "generated T10I4": partial(_generated, 800_000),
    "baskets of 500": partial(_generated, 8000, items=20_000, length=500),
    "a million distinct items": _zipf,
}

CASES = [
    Case("short", "connect", 3000, 3, "97"),
    Case("short", "connect", 3000, 3, "90"),
    Case("short", "connect20", 3000, 3, "80"),
    Case("short", "kosarak prefix", 3000, 3, "0.3"),
    Case("short", "T40I10D100K prefix", 1000, 3, "2"),
    Case("short", "retail", 3000, 3, "0.1"),
    Case("short", "T10I4D100K", 3000, 3, "0.2"),
    Case("long", "connect", 1000, 50, "90"),
    Case("long", "kosarak prefix", 1000, 50, "0.2"),
    Case("long", "retail", 1000, 50, "0.1"),
    Case("long", "T10I4D100K", 1000, 50, "0.1"),
    Case("growth", MILLION, 1000, 100, "0.1"),
    Case("million", MILLION, 1000, 1000, "0.1"),
    Case("drift", "T10I4, all items replaced in a window", 1000, 50, "0.1"),
    Case("drift", "T10I4D100K, all items replaced at once", 1000, 50, "0.1"),
    Case("other", "retail", 1000, 10, "1"),
    Case("other", "retail", 2000, 20, "0.015"),
    Case("other", "retail", 10, 100, "1"),
    Case("other", "retail", 10, 5000, "0.1"),
    Case("other", "generated T10I4", 100_000, 3, "0.1"),
    Case("other", "T10I4D100K", 10_000, 1, "0.5"),
    Case("other", "chess", 200, 8, "75"),
    Case("other", "baskets of 500", 500, 10, "8"),
    Case("other", "a million distinct items", 10_000, 100, "0.1"),
]


@lru_cache(1)
def rows_of(data: str) -> Rows:
    """Return a whole stream."""
    return _DATA[data]()
