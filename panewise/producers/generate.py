"""A seeded stream of baskets in the manner of IBM's Quest generator (Agrawal and Srikant, VLDB 1994), with drift.

Baskets are filled with patterns. A pattern shares some items with the one before it, is chosen by an exponentially
distributed weight, and loses some of its items each time it is used.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from panewise.arrays import Bytes, Floats, Longs, starts_of
from panewise.baskets import Baskets
from panewise.errors import InputError
from panewise.jit import leaf
from panewise.producers.batches import joined, of_spans

DRIFT_PERIOD = 10_000
"""`drift` is the share of the items that is replaced in this many transactions."""

_BATCH_ITEMS = 100_000
_MAX_PATTERN_ITEMS = 10_000_000
_CORRELATION = 0.5
_ZERO = ord("0")


class _Patterns(NamedTuple):
    items: Longs
    starts: Longs
    weights: Floats
    corruption: Floats


def generate(
    transactions: int,
    items: int = 1000,
    length: float = 10,
    pattern_length: float = 4,
    patterns: int = 2000,
    drift: float = 0.0,
    seed: int = 0,
) -> Iterator[Baskets]:
    """Yield non-empty baskets of about `length` numbered items. A longer stream begins with the shorter one.

    Under drift, items retire one by one, and a number never seen before takes each one's place in the patterns.
    """
    for option, value, lowest, highest in (
        ("the number of transactions", transactions, 0, 10**11),
        ("the number of items", items, 1, 10**9),
        ("the mean length", length, 1, 2000),
        ("the mean pattern length", pattern_length, 1, 2000),
        ("the number of patterns", patterns, 1, min(10**6, _MAX_PATTERN_ITEMS // max(1, pattern_length))),
        ("the drift", drift, 0, 100),
        ("the seed", seed, 0, 2**64 - 1),
    ):
        if not lowest <= value <= highest:
            raise InputError(f"{option} must be from {lowest} to {int(highest):,}, not {value}")
    random = np.random.default_rng(seed)
    pool = _make_patterns(random, items, pattern_length, patterns)
    done = 0
    while done < transactions:
        rows, chosen = _fill(random, pool, length)
        if drift:
            # The phase spreads retirements evenly over time.
            phase = (chosen + 0.5) / items
            chosen += ((done + rows) * (drift / DRIFT_PERIOD) + phase).astype(np.int64) * items
        baskets = _numbered(rows, chosen, transactions - done)
        done += baskets.size
        yield baskets


def fimi_bytes(baskets: Baskets) -> bytes:
    """Return the lines of a FIMI file."""
    return joined(baskets, b" ")


def _make_patterns(random: np.random.Generator, items: int, length: float, count: int) -> _Patterns:
    sizes = np.minimum(1 + random.poisson(length - 1, count), items)
    shares = np.minimum(random.exponential(_CORRELATION, count), 1)
    starts = starts_of(sizes)
    members = random.integers(items, size=starts[-1])
    for pattern in range(1, count):
        shared = min(int(shares[pattern] * sizes[pattern]), sizes[pattern - 1])
        previous = members[starts[pattern - 1] : starts[pattern]]
        members[starts[pattern] : starts[pattern] + shared] = random.permutation(previous)[:shared]
    weights = random.exponential(size=count)
    return _Patterns(members, starts, weights / weights.sum(), random.normal(0.5, 0.1**0.5, count).clip(0, 0.9))


def _fill(random: np.random.Generator, pool: _Patterns, length: float) -> tuple[Longs, Longs]:
    """Draw a batch, and return the row and the item of each of its entries."""
    sizes = np.diff(pool.starts)
    draws = int(_BATCH_ITEMS / (sizes @ pool.weights)) + 100
    drawn = random.permutation(np.repeat(np.arange(len(sizes)), random.multinomial(draws, pool.weights)))
    # As in Quest, a pattern loses one more item for as long as a uniform number falls below its corruption level.
    whole = sizes[drawn]
    kept = np.maximum(whole + 1 - random.geometric(1 - pool.corruption[drawn]), 1)
    bounds = starts_of(kept)
    position = np.arange(bounds[-1]) + np.repeat(random.integers(whole) - bounds[:-1], kept)
    chosen = pool.items[np.repeat(pool.starts[drawn], kept) + position % np.repeat(whole, kept)]
    # A pattern that straddles two baskets goes to the one that holds its middle.
    limits = np.cumsum(1 + random.poisson(length - 1, int(bounds[-1] / length * 1.1) + 10))
    basket = np.searchsorted(limits, bounds[:-1] + kept // 2, side="right")
    rows = np.cumsum(np.diff(basket, prepend=basket[0]) > 0)
    return np.repeat(rows, kept), chosen


def _numbered(rows: Longs, numbers: Longs, most: int) -> Baskets:
    """Return the first `most` rows, each in rising order without repeats."""
    lowest = numbers.min()
    bits = int(numbers.max() - lowest).bit_length()
    keys = np.sort((rows << bits | numbers - lowest)[: np.searchsorted(rows, most)])
    keys = keys[np.diff(keys, prepend=-1) > 0]
    numbers = (keys & (1 << bits) - 1) + lowest
    text = np.empty(len(numbers) * len(str(numbers.max())), np.uint8)
    bounds = np.zeros(len(numbers) + 1, np.int64)
    _spell(numbers, text, bounds)
    return of_spans(text[: bounds[-1]], bounds[:-1], bounds[1:], starts_of(np.bincount(keys >> bits)))


@leaf
def _spell(numbers: Longs, text: Bytes, bounds: Longs) -> None:
    for index in range(len(numbers)):
        number = numbers[index]
        end, power = bounds[index] + 1, 10
        while number >= power:
            end += 1
            power *= 10
        for at in range(end - 1, bounds[index] - 1, -1):
            text[at] = _ZERO + number % 10
            number //= 10
        bounds[index + 1] = end
