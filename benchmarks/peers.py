"""The batch miners that Panewise is compared with. Each mines a ready window and takes its cheapest way to JSON."""

import os
from collections.abc import Callable
from functools import partial
from itertools import chain, pairwise
from typing import Any, NamedTuple

import fim
import numpy as np
import orjson
from rusket import _rusket

from benchmarks.cases import Rows
from panewise.arrays import starts_of
from panewise.miners.query import Query

os.environ["RAYON_NUM_THREADS"] = "1"

Counts = dict[tuple[Any, ...], int]
"""By the sorted items of an itemset. For a rule, its consequent comes before those of its antecedent."""


class Peer(NamedTuple):
    """`mine` is timed. `read` turns what it returns into counts."""

    mine: Callable[[Rows, int], bytes]
    read: Callable[[bytes], Counts]


def _pyfim(algorithm: Any, query: Query, window: Rows, min_count: int) -> bytes:
    # PyFIM leaves out itemsets of items that are in every transaction, unless one transaction is empty.
    window.append([])
    if query.rules:
        confidence = float(100 * query.min_confidence)
        found = algorithm(window, target="r", supp=-min_count, conf=confidence, zmin=2, report="acl", mode="o")
    else:
        found = algorithm(window, target=query.kind[0], supp=-min_count, report="a")
    window.pop()
    return orjson.dumps(found)


def _read_pyfim(text: bytes) -> Counts:
    found = orjson.loads(text)
    if found and len(found[0]) > 2:
        return {(consequent, *sorted(items)): count for consequent, items, count, *_ in found}
    return {tuple(sorted(items)): count for items, count in found}


def _rusket_flat(algorithm: Any, window: Rows, min_count: int) -> bytes:
    """Call rusket's compiled core directly and dump its flat arrays, which spares it data frames and Python objects."""
    starts = starts_of(np.fromiter(map(len, window), np.int32, len(window))).astype(np.int32)
    items = np.fromiter(chain.from_iterable(window), np.int32, starts[-1])
    return orjson.dumps(algorithm(starts, items, int(items.max()) + 1, min_count), option=orjson.OPT_SERIALIZE_NUMPY)


def _read_rusket(text: bytes) -> Counts:
    counts, starts, items = orjson.loads(text)
    return {tuple(sorted(items[a:b])): count for (a, b), count in zip(pairwise(starts), counts, strict=True)}


def peers(query: Query) -> dict[str, Peer]:
    """Return the peers that can answer `query`."""
    found = {f"PyFIM {a.__name__}": Peer(partial(_pyfim, a, query), _read_pyfim) for a in (fim.fpgrowth, fim.eclat)}
    if query.kind == "all" and not query.rules:
        for name in "fpgrowth", "eclat":
            found[f"rusket {name}"] = Peer(partial(_rusket_flat, getattr(_rusket, f"{name}_from_csr")), _read_rusket)
    return found
