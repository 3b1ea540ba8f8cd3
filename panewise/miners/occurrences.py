"""The window as lists, for the frequent items that the index does not track.

A root's transactions are copied end to end first. Counting and projecting are then flat loops, with no short inner loop
whose exit would be mispredicted.
"""

from typing import NamedTuple

import numpy as np

from panewise.arrays import Bytes, Ints, Longs, Words
from panewise.jit import inner, leaf
from panewise.miners.pairs import cell, toggle
from panewise.miners.runs import copy_run, fill_run, pair_run
from panewise.miners.tpt_tree import TptTree
from panewise.vectors import ONE, prefetch, take_flags

MOST_LINKED = 4096
"""Partners that `link_partners` can take."""
_AHEAD = 16


class Occurrences(NamedTuple):
    """The frequent items of each transaction, and the transactions that hold each of those items."""

    ranks: Ints
    """Each transaction from its start, as the rising places of its items among the roots."""
    starts: Longs
    holders: Ints
    """An item's transactions end at its entry of `ends`, and there are as many as its count."""
    sizes: Ints
    """For each of `holders`: how many of that transaction's ranks the item's search looks at."""
    ends: Ints


class Gathering(NamedTuple):
    """Scratch space for one root."""

    ranks: Ints
    """The root's transactions, end to end."""
    lanes: Ints
    """For each of `ranks`: its transaction's bit within a word."""
    word_ends: Ints
    """Where the ranks of each 64 transactions end."""
    tally: Ints
    """By rank. All 0 between roots."""
    flags: Bytes
    """64 for each partner and for all other items. Those of the partners are 0 between roots."""
    cells: Ints


_NONE = np.zeros(0, np.int32)
NO_OCCURRENCES = Occurrences(_NONE, np.zeros(1, np.int64), _NONE, _NONE, _NONE)
NO_GATHERING = Gathering(_NONE, _NONE, _NONE, _NONE, np.zeros(0, np.uint8), _NONE)


def list_occurrences(tree: TptTree, roots: Ints, whole: bool) -> tuple[Occurrences, Gathering]:
    """Read the whole window. A root's search looks at the roots before it or, if `whole`, at all."""
    size = int(tree.counts.take(roots).sum())
    holders, sizes, ranks, lanes = (np.empty(size + 1, np.int32) for _ in range(4))
    lists = Occurrences(*tree.read(tree.table), holders, sizes, np.full_like(tree.counts, size))
    _transpose(lists, roots, tree.counts, whole, np.zeros(len(tree.table), np.int32))
    word_ends, tally = np.empty(len(tree.table) // 64 + 1, np.int32), np.zeros(len(roots), np.int32)
    flags, cells = np.zeros(64 * len(roots) + 64, np.uint8), np.empty(2 * MOST_LINKED, np.int32)
    return lists, Gathering(ranks, lanes, word_ends, tally, flags, cells)


@leaf
def _transpose(lists: Occurrences, roots: Ints, counts: Ints, whole: bool, filled: Ints) -> None:
    """List each root's transactions. Then append each root in turn to them, which leaves them sorted."""
    items, starts, holders, sizes, ends = lists
    size = 0
    for root in roots:
        ends[root] = size
        size += counts[root]
    for t in range(len(filled)):
        i = starts[t]
        while i < starts[t + 1]:
            at = ends[items[i]]
            holders[at], ends[items[i]] = t, at + (at < size)
            prefetch(holders, at + 16)
            i += 1
    at = 0
    for rank in range(len(roots)):
        while at < ends[roots[rank]]:
            prefetch(starts, holders[min(at + 4 * _AHEAD, size - 1)])
            prefetch(filled, holders[min(at + 4 * _AHEAD, size - 1)])
            prefetch(items, starts[holders[min(at + 2 * _AHEAD, size - 1)]])
            t = holders[at]
            sizes[at] = before = filled[t]
            items[starts[t] + before], filled[t] = rank, before + 1
            at += 1
    for at in range(size if whole else 0):
        sizes[at] = filled[holders[at]]


@inner
def gather(lists: Occurrences, into: Gathering, root: int, count: int, frequent: int, partners: Ints) -> int:
    """Store the ranks that are frequent with a root, and return their number. `into.tally` has their counts."""
    holders, sizes = lists.holders[lists.ends[root] - count :], lists.sizes[lists.ends[root] - count :]
    ranks, lanes, word_ends, tally, _, _ = into
    size = found = 0
    last = len(holders) - 2
    for position in range(count):
        prefetch(lists.starts, holders[min(position + 2 * _AHEAD, last)])
        prefetch(lists.ranks, lists.starts[holders[min(position + _AHEAD, last)]])
        copy_run(ranks, size, lists.ranks, lists.starts[holders[position]], sizes[position])
        fill_run(lanes, size, position & 63, sizes[position])
        word_ends[position >> 6] = size = size + sizes[position]
    for i in range(size):
        rank = ranks[i]
        tally[rank] = joint = tally[rank] + 1
        partners[found] = rank
        found += joint == frequent
    return found


@inner
def forget(gathered: Gathering, count: int, ranks: int) -> None:
    """Clear the tally of a root with so many transactions, which hold only the first so many `ranks`."""
    size, tally = gathered.word_ends[count - 1 >> 6], gathered.tally
    if ranks < 16 * size:
        for rank in range(ranks):
            tally[rank] = 0
    else:
        for i in range(size):
            tally[gathered.ranks[i]] = 0


@inner
def project(gathered: Gathering, count: int, ranks: Ints, rows: Words) -> None:
    """Make a bit row over a root's transactions for each of some `ranks`, the root's own among them."""
    _, lanes, word_ends, tally, flags, _ = gathered
    for p in range(len(ranks)):
        tally[ranks[p]] = 64 * p + 64
    begin = 0
    for w in range(count + 63 >> 6):
        some, own = gathered.ranks[begin : word_ends[w]], lanes[begin:]
        for i in range(len(some)):
            flags[tally[some[i]] + own[i]] = 1
        for p in range(len(ranks)):
            rows[p, w] = take_flags(flags, 64 * p + 64)
        begin = word_ends[w]
    for p in range(len(ranks)):
        tally[ranks[p]] = 0


@inner
def link_partners(gathered: Gathering, count: int, ranks: Ints, frequent: int, pairs: Words, links: Words) -> None:
    """Link the `ranks` that are frequent together in a root's transactions, which are used up.

    `pairs` is a triangle over them, and `links` has a bit row for each. Both start as zeros.
    """
    places, begins, word_ends, tally, _, cells = gathered
    for p in range(len(ranks)):
        tally[ranks[p]] = p + 1
    i = kept = 0
    for w in range(count + 63 >> 6):
        begin, lane = kept, -1
        while i < word_ends[w]:
            place = tally[places[i]]
            begin, lane = begin + (kept - begin) * (begins[i] != lane), begins[i]
            places[kept], begins[kept] = place - 1, begin
            i, kept = i + 1, kept + (place > 0)
    i = 0
    while i < kept:
        size = 0
        while i < kept and size < MOST_LINKED:
            pair_run(cells, size, places, begins[i], i - begins[i], places[i])
            i, size = i + 1, size + i - begins[i]
        for c in range(size):
            pairs[cells[c]] += ONE
    for a in range(len(ranks)):
        tally[ranks[a]] = 0
        for b in range(a):
            if pairs[cell(a, b)] >= np.uint64(frequent):
                toggle(links, a, b)
